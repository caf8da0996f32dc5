/*
 * A bad disk. While the file that $SYNCS_FAIL_WHILE names exists, fdatasync gives EIO. While that
 * of $SYNCS_SLOW_WHILE does, it takes 4 s, and while that of $SYNCS_HANG_WHILE does, it waits.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SLOW_SYNC_S 4

static bool is_set(const char *variable)
{
    const char *flag = getenv(variable);

    return flag && access(flag, F_OK) == 0;
}

int fdatasync(int fd) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    if (is_set("SYNCS_SLOW_WHILE"))
        sleep(SLOW_SYNC_S);
    while (is_set("SYNCS_HANG_WHILE"))
        usleep(10000);
    if (!is_set("SYNCS_FAIL_WHILE"))
        return (int)syscall(SYS_fdatasync, fd);
    errno = EIO;
    return -1;
}
