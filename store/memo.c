#include "store/memo.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "store/draft.h"

#define MEMO_SIZE_MAX ((off_t)64 << 20)

static char *path_of(const char *directory, enum memo memo)
{
    static const char *const names[] = {
        [MEMO_BASE] = "base",
        [MEMO_CONFIG] = "last-good.conf",
        [MEMO_PORT] = "port",
        [MEMO_WAITING_LIDS] = "waiting-lids",
    };

    return xasprintf("%s/%s", directory, names[memo]);
}

struct bytes memo_read(const char *directory, enum memo memo)
{
    char *path = path_of(directory, memo);
    FILE *file = fopen(path, "rbe");
    struct bytes content = {0};
    struct stat status;

    free(path);
    if (!file)
        return content;
    if (fstat(fileno(file), &status) == 0 && status.st_size <= MEMO_SIZE_MAX) {
        size_t size = (size_t)status.st_size;
        uint8_t *data = xcalloc(size + 1, 1);

        if (fread(data, 1, size, file) == size)
            content = (struct bytes){data, size};
        else
            free(data);
    }
    fclose(file);
    return content;
}

bool memo_write(const char *directory, enum memo memo, struct bytes content, struct error *error)
{
    char *path = path_of(directory, memo);
    struct draft draft = {0};
    bool done;

    if (content.size)
        done = draft_write(&draft, path, content, NULL, error) && draft_install(&draft, error);
    else
        done = unlink(path) == 0 || errno == ENOENT ||
               fail_with(error, "cannot remove %s: %s", path, strerror(errno));
    draft_close(&draft);
    free(path);
    return done;
}
