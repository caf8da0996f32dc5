#include "store/medium.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/base.h"

#define TRIAL_PAGES 64

#define VOLATILE ", which a reboot empties"
#define REMOTE ", where LMDB is not safe and which may need the fabric"

const char *medium_hazard(int fd)
{
    static const struct {
        uint32_t magic;
        const char *hazard;
    } media[] = {
        {TMPFS_MAGIC, "tmpfs" VOLATILE}, {RAMFS_MAGIC, "ramfs" VOLATILE},
        {NFS_SUPER_MAGIC, "NFS" REMOTE}, {0xff534d42, "CIFS" REMOTE},
        {0xfe534d42, "SMB" REMOTE},      {0x00c36400, "CephFS" REMOTE},
        {0x0bd00bd0, "Lustre" REMOTE},   {0x47504653, "GPFS" REMOTE},
        {0x19830326, "BeeGFS" REMOTE},
    };
    struct statfs disk;

    if (fstatfs(fd, &disk) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(media); i++)
        if (media[i].magic == (uint32_t)disk.f_type)
            return media[i].hazard;
    return NULL;
}

int medium_write_fault(const char *scratch, off_t size)
{
    static const uint8_t page[4096];
    int fd = open(scratch, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool failed = fd < 0;

    for (off_t i = 0; i < TRIAL_PAGES && !failed; i++)
        failed = pwrite(fd, page, sizeof(page), size + i * (off_t)sizeof(page)) < 0;

    int cause = failed ? errno : EIO;
    if (fd >= 0)
        close(fd);
    unlink(scratch);
    return cause;
}
