#include "store/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

static bool cannot_write(const struct draft *draft, struct error *error)
{
    return fail_with(error, "cannot write %s: %s", draft->path, strerror(errno));
}

static bool write_all(int fd, struct bytes rest)
{
    for (ssize_t done = 0; rest.size; rest.data += done, rest.size -= (size_t)done)
        if ((done = TEMP_FAILURE_RETRY(write(fd, rest.data, rest.size))) < 0)
            return false;
    return true;
}

bool draft_write(struct draft *draft, const char *path, struct bytes content,
                 const struct stat *like, struct error *error)
{
    char *temporary = xasprintf("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);

    draft->path = xstrdup(path);
    bool ready = fd >= 0 && (!like || (fchown(fd, like->st_uid, like->st_gid) == 0 &&
                                       fchmod(fd, like->st_mode & 0777) == 0));
    bool written =
        (ready && write_all(fd, content) && fsync(fd) == 0) || cannot_write(draft, error);
    if (fd < 0) {
        free(temporary);
    } else {
        draft->temporary = temporary;
        close(fd);
    }
    return written;
}

bool draft_install(struct draft *draft, struct error *error)
{
    if (rename(draft->temporary, draft->path) < 0)
        return cannot_write(draft, error);

    int directory = open(dirname(draft->temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = (directory >= 0 && fsync(directory) == 0) || cannot_write(draft, error);
    if (directory >= 0)
        close(directory);
    free(draft->temporary);
    draft->temporary = NULL;
    return synced;
}

void draft_close(struct draft *draft)
{
    if (draft->temporary)
        unlink(draft->temporary);
    free(draft->temporary);
    free(draft->path);
    *draft = (struct draft){0};
}
