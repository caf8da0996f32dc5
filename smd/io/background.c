#include "smd/io/background.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int background_enter(struct error *error)
{
    int ends[2], status;
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    char ready;

    if (child < 0) {
        fail_with(error, "cannot go into the background: %s", strerror(errno));
        return -1;
    }
    if (child == 0) {
        close(ends[0]);
        setsid();
        return ends[1];
    }
    close(ends[1]);
    if (read(ends[0], &ready, 1) == 1)
        _exit(EXIT_SUCCESS);
    _exit(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status)
                                                                   : EXIT_FAILURE);
}

void background_ready(int parent)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close(null);
    dprintf(parent, "\n");
    close(parent);
}

bool pid_file_write(const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    bool written = fd >= 0 && dprintf(fd, "%d\n", getpid()) > 0;

    if (!written)
        fail_with(error, "cannot write the pid file %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return written;
}
