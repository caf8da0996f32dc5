#include "store/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/database.h"

/* Damage can also send LMDB round a loop. A sound store needs far less than this. */
#define CPU_SECONDS_MAX 30

/* How damage can end a reader. Other signals say nothing of the file. */
static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGXCPU};

/* Shared with the child. */
struct finding {
    int code;
    uint32_t format;
};

#define TRIAL_PAGES 64

#define VOLATILE ", which a reboot empties"
#define REMOTE ", where LMDB is not safe and which may need the fabric"

/* LMDB maps as many pages as the file claims, so a damaged claim looks like a want of memory. */
static bool claims_too_many_pages(const char *path, off_t size)
{
    /* The head of each of the first two pages, as in LMDB's mdb.c. */
    struct {
        size_t page_number;
        uint16_t page_header[4];
        uint32_t magic, version;
        size_t address, map_size;
        struct {
            uint32_t page_size;
            uint16_t flags, depth;
            size_t counts_and_root[5];
        } trees[2];
        size_t last_page;
    } root;
    int fd = open(path, O_RDONLY);

    for (off_t page = 0, offset = 0; page < 2; page++, offset += root.trees[0].page_size) {
        if (pread(fd, &root, sizeof(root), offset) != sizeof(root))
            return false;
        if (!root.trees[0].page_size || root.last_page / 2 > (size_t)size / root.trees[0].page_size)
            return true;
    }
    return false;
}

/* In the child, whose exit releases everything. */
static void examine(const char *path, uint32_t newest, struct finding *finding)
{
    struct database database = {.newest = newest};
    struct stat file;
    int code = stat(path, &file) < 0 ? errno : file.st_size ? 0 : MDB_INVALID;

    if (!code && (code = database_open(&database, path, MDB_RDONLY | MDB_NOLOCK)) == ENOMEM &&
        claims_too_many_pages(path, file.st_size))
        code = MDB_CORRUPTED;
    if (!code)
        code = database_visit(&database, NULL, NULL);
    finding->format = database.format;
    finding->code = code;
}

static bool is_crash(int signal)
{
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        if (signal == crashes[i])
            return true;
    return false;
}

static bool means_damage(int code)
{
    switch (code) {
    case DATABASE_BAD_CHECKSUM:
    case EIO:    /* a sector that cannot be read */
    case EINVAL: /* a page size or an offset that cannot be */
    case MDB_BAD_TXN:
    case MDB_BAD_VALSIZE:
    case MDB_CORRUPTED:
    case MDB_CURSOR_FULL:
    case MDB_INCOMPATIBLE:
    case MDB_INVALID:
    case MDB_MAP_RESIZED:
    case MDB_NOTFOUND:
    case MDB_PAGE_NOTFOUND:
    case MDB_PANIC:
        return true;
    default:
        return false;
    }
}

static enum verdict judge(int status, const struct finding *finding, uint32_t newest,
                          struct error *why)
{
    int code = finding->code;

    if (WIFSIGNALED(status)) {
        fail_with(why, "reading it ended in: %s", strsignal(WTERMSIG(status)));
        return is_crash(WTERMSIG(status)) ? STORE_DAMAGED : STORE_UNUSABLE;
    }
    if (!code)
        return STORE_SOUND;
    if (code == DATABASE_NEWER) {
        fail_with(why, "it has format %u, from a newer smd; this release reads up to %u",
                  finding->format, newest);
        return STORE_UNUSABLE;
    }
    fail_with(why, "%s", database_strerror(code));
    return means_damage(code) ? STORE_DAMAGED : STORE_UNUSABLE;
}

enum verdict store_inspect(const char *path, uint32_t newest, struct error *why)
{
    struct finding *finding =
        mmap(NULL, sizeof(*finding), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    enum verdict verdict = STORE_UNUSABLE;
    pid_t child = finding == MAP_FAILED ? -1 : fork();
    int status;

    if (child == 0) {
        for (size_t i = 0; i < COUNT_OF(crashes); i++)
            signal(crashes[i], SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS_MAX, CPU_SECONDS_MAX + 1});
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* it shares the parent's lock on the directory */
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO); /* LMDB's assertions print there */
        finding->code = MDB_PANIC; /* stands if the examination never returns */
        examine(path, newest, finding);
        _exit(0);
    }
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        fail_with(why, "it could not be checked: %s", strerror(errno));
    else
        verdict = judge(status, finding, newest, why);
    if (finding != MAP_FAILED)
        munmap(finding, sizeof(*finding));
    return verdict;
}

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
