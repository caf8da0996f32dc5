#include "smd/io/control_listener.h"

#include <errno.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* A socket that nobody listens at was left by a daemon that died. */
static enum listening clear_path(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat file;

    if (lstat(path, &file) < 0)
        return LISTENING;
    if (!S_ISSOCK(file.st_mode)) {
        fail_with(error, "the control socket's path, %s, is taken by another file", path);
        return LISTENING_FAILED;
    }

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int cause = connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ? errno : 0;
    close(fd);
    if (!cause || cause == EAGAIN) {
        fail_with(error, "the control socket %s is in use by another smd", path);
        return LISTENING_TAKEN;
    }
    if (cause == ECONNREFUSED)
        unlink(path);
    return LISTENING;
}

/* Nobody can connect before listen, by when the mode is right. */
static bool listen_at(struct control_listener *listener, const struct sockaddr_un *address,
                      struct error *error)
{
    const char *path = address->sun_path;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct stat file;

    if (fd >= 0 && bind(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 &&
        chmod(path, 0660) == 0 && listen(fd, SOMAXCONN) == 0 && lstat(path, &file) == 0) {
        *listener = (struct control_listener){fd, file.st_dev, file.st_ino};
        return true;
    }
    fail_with(error, "cannot create the control socket %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return false;
}

enum listening control_listener_open(struct control_listener *listener, const char *path,
                                     struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path)) {
        fail_with(error, "the control socket's path is over %zu characters: %s",
                  sizeof(address.sun_path) - 1, path);
        return LISTENING_FAILED;
    }
    memcpy(address.sun_path, path, strlen(path));
    mkdir(dirname(strdupa(path)), 0755);

    enum listening outcome = clear_path(&address, error);
    if (outcome != LISTENING)
        return outcome;
    return listen_at(listener, &address, error) ? LISTENING : LISTENING_FAILED;
}

bool control_listener_is_at(const struct control_listener *listener, const char *path)
{
    struct stat file;

    return listener->fd >= 0 && lstat(path, &file) == 0 && file.st_dev == listener->device &&
           file.st_ino == listener->inode;
}
