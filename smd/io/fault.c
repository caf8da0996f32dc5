#include "smd/io/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"

#define DEAD_FOR "SMD_DRILL_DEAD_USEC"

static struct timespec to_timespec(usec_t length)
{
    return (struct timespec){length / SECOND, length % SECOND * 1000};
}

void fault_freeze(usec_t length)
{
    struct sigevent thaw = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    /* The timer repeats, in case the first signal comes before the stop. */
    struct itimerspec schedule = {to_timespec(length), to_timespec(length)};
    timer_t timer;

    if (timer_create(CLOCK_MONOTONIC, &thaw, &timer) < 0) {
        log_error("drill: cannot freeze, for want of a timer: %s", strerror(errno));
        return;
    }
    if (timer_settime(timer, 0, &schedule, NULL) == 0)
        raise(SIGSTOP);
    timer_delete(timer);
}

void fault_crash(char **argv, usec_t length)
{
    char text[24];

    /* libibumad and LMDB leave theirs open across exec. smd never holds as many as this. */
    for (int fd = STDERR_FILENO + 1; fd < FD_SETSIZE; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    snprintf(text, sizeof(text), "%" PRId64, length);
    setenv(DEAD_FOR, text, true);
    execv("/proc/self/exe", argv);
    log_error("drill: cannot crash, as smd could not start again: %s", strerror(errno));
}

void fault_stay_dead(void)
{
    const char *text = getenv(DEAD_FOR);

    if (!text)
        return;

    struct timespec length = to_timespec(strtoll(text, NULL, 10));
    unsetenv(DEAD_FOR);
    prctl(PR_SET_NAME, program_invocation_short_name); /* or ps would show "exe" */
    nanosleep(&length, NULL);
}
