#include "smd/io/config_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAIN_FILE_SIZE_MAX MEBIBYTE

bool read_text_file(const char *path, size_t limit, char **text, struct error *error)
{
    /* Without O_NONBLOCK, a named pipe that nobody writes would hang a reload. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    size_t size = 0, capacity = 0;
    ssize_t got;

    *text = NULL;
    if (fd < 0)
        return errno == ENOENT || fail_with(error, "%s: %s", path, strerror(errno));
    do {
        *text = grow(*text, &capacity, size + BUFSIZ, 1);
        got = TEMP_FAILURE_RETRY(read(fd, *text + size, capacity - size - 1));
        size += (size_t)MAX(got, 0);
    } while (got > 0 && size <= limit);
    (*text)[size] = '\0';

    int cause = errno;
    close(fd);
    if (got < 0)
        fail_with(error, "%s: %s", path, strerror(cause));
    else if (size > limit)
        fail_with(error, "%s: the file is over the limit of %zu MiB", path, limit / MEBIBYTE);
    else if (strlen(*text) != size)
        fail_with(error, "%s: the file is not plain text: save it as UTF-8", path);
    else
        return true;
    free(*text);
    *text = NULL;
    return false;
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
