#include "smd/io/config_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAIN_FILE_SIZE_MAX MEBIBYTE

static char *read_open_file(int fd, const char *path, size_t limit, struct error *error)
{
    char *text = NULL;
    size_t size = 0, capacity = 0;
    ssize_t got;

    do {
        text = grow(text, &capacity, size + BUFSIZ, 1);
        got = read(fd, text + size, capacity - size - 1);
        size += (size_t)MAX(got, 0);
    } while ((got > 0 && size <= limit) || (got < 0 && errno == EINTR));
    text[size] = '\0';

    if (got < 0)
        fail_with(error, "%s: %s", path, strerror(errno));
    else if (size > limit)
        fail_with(error, "%s: the file is over the limit of %zu MiB", path, limit / MEBIBYTE);
    else if (strlen(text) != size)
        fail_with(error, "%s: the file is not plain text: save it as UTF-8", path);
    else
        return text;
    free(text);
    return NULL;
}

bool read_text_file(const char *path, size_t limit, char **text, struct error *error)
{
    /* Without O_NONBLOCK, a named pipe that nobody writes would hang a reload. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    *text = NULL;
    if (fd < 0)
        return errno == ENOENT || fail_with(error, "%s: %s", path, strerror(errno));
    *text = read_open_file(fd, path, limit, error);
    close(fd);
    return *text != NULL;
}

/* NULL, with a reason. */
static char *read_main_file(const struct config_request *request, struct error *error)
{
    const char *path = config_request_path(request);
    char *text;

    if (!read_text_file(path, MAIN_FILE_SIZE_MAX, &text, error) || text)
        return text;
    if (!request->path)
        return xstrdup("");
    fail_with(error, "%s: %s", path, strerror(ENOENT));
    return NULL;
}

struct config *config_load(const struct config_request *request, struct error *error)
{
    char *text = read_main_file(request, error);
    struct stat status;
    bool is_public = stat(config_request_path(request), &status) == 0 && status.st_mode & S_IROTH;
    struct config_files files = {text, is_public, read_text_file};
    struct config *config = text ? config_parse(request, &files, error) : NULL;

    free(text);
    return config;
}

struct config *config_load_node(const struct config_request *request, const char *text,
                                struct error *error)
{
    char *whole = text ? xstrdup(text) : read_main_file(request, error);
    struct config *config = whole ? config_parse_node(request, whole, error) : NULL;

    free(whole);
    return config;
}

char *config_sound_lines(const struct config_request *request)
{
    struct error ignored;
    char *text = read_main_file(request, &ignored), *lines = config_drop_mistakes(text ? text : "");

    free(text);
    return lines;
}
