#include "smd/io/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <time.h>
#include <unistd.h>

#include "smd/core/policy.h"
#include "smd/features/files/apply.h"
#include "smd/features/lids/import.h"
#include "smd/io/duties.h"
#include "smd/io/http_pages.h"
#include "smd/io/local_port.h"
#include "smd/io/spare_port.h"

#define DEAD_FOR "SMD_DRILL_DEAD_USEC"

#define ONCE_CHECK_INTERVAL (10 * MSEC)
#define LOG_REVIEW_INTERVAL (500 * MSEC)
/* One fault alone may only mean that the whole process did not run for a while. */
#define LOG_FAULTS_IN_A_ROW 2
#define DRILL_LOG_PATIENCE (20 * MSEC)
/* Amid a stream of MADs, the other descriptors are polled no more often than this. */
#define STREAM_POLL_INTERVAL 200

static const struct alarm_kind log_stalled_alarm = {.name = "log-stalled"};

enum {
    POLL_WAKE,
    POLL_SIGNALS,
    POLL_TRANSPORT,
    POLL_SECOND_TRANSPORT,
    POLL_CONTROL,
    POLL_HTTP,
    POLL_COUNT,
};

struct notice {
    struct job job;
    const char *state;
};

static struct timespec to_timespec(usec_t length)
{
    return (struct timespec){length / SECOND, length % SECOND * 1000};
}

/* Stops every thread, as SIGSTOP does, and returns when the kernel has continued them. */
static void fault_freeze(usec_t length)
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

/*
 * Loses all threads, memory and descriptors with no goodbye, as SIGKILL does, but starts the
 * program again under the same process id. It returns only if that cannot be done.
 */
static void fault_crash(char **argv, usec_t length)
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

static void send_notice(struct job *job)
{
    sd_notify(0, ((struct notice *)job)->state);
}

static void free_notice(struct job *job)
{
    free(job);
}

/* sd_notify blocks while systemd's queue is full. */
static void tell_systemd(const struct daemon *daemon, const char *state)
{
    struct notice notice = {{send_notice, free_notice}, state};

    worker_start(daemon->workers[WORKER_SYSTEMD], xmemdup(&notice, sizeof(notice)));
}

static void begin_to_stop(struct daemon *daemon, usec_t now)
{
    daemon->state = DAEMON_STOPPING;
    tell_systemd(daemon, "STOPPING=1");
    manager_shut_down(daemon->manager, now);
}

static void on_signal(struct daemon *daemon, usec_t now, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;

    if (number == SIGUSR1) {
        log_writer_reopen();
    } else if (number == SIGHUP) {
        log_info("SIGHUP: reading the configuration again");
        files_on_reload(daemon->control, now, signal->ssi_pid ? signal->ssi_uid : NO_USER);
    } else if (daemon->state != DAEMON_RUNNING) {
        log_warning("told again to stop: not waiting for the handover");
        daemon->state = DAEMON_ABANDONED;
    } else {
        log_info("%s: stopping", number == SIGINT ? "SIGINT" : "SIGTERM");
        begin_to_stop(daemon, now);
    }
}

/* For --once. */
static usec_t stop_when_up(struct daemon *daemon, usec_t now)
{
    struct manager_status status;

    manager_status(daemon->manager, now, &status);
    if (status.master == status.self && status.subnet_up && !status.busy &&
        files_are_settled(daemon->control) && waiting_lids_are_settled(daemon->control))
        begin_to_stop(daemon, now);
    return now + ONCE_CHECK_INTERVAL;
}

/* From this thread, so that systemd restarts a node whose owner is stuck. */
static usec_t feed_watchdog(const struct daemon *daemon, usec_t *due, usec_t interval, usec_t now)
{
    if (now >= *due) {
        if (worker_is_idle(daemon->workers[WORKER_SYSTEMD]))
            tell_systemd(daemon, "WATCHDOG=1");
        *due = now + interval;
    }
    return *due;
}

static usec_t suffer_drill(struct daemon *daemon, usec_t now)
{
    if (now < daemon->fault_at)
        return daemon->fault_at;
    daemon->fault_at = NEVER;
    log_writer_flush(DRILL_LOG_PATIENCE);
    if (daemon->fault != FAULT_CRASH)
        fault_freeze(daemon->fault_length);
    if (daemon->fault != FAULT_FREEZE && daemon->state == DAEMON_RUNNING)
        fault_crash(daemon->flags->argv, daemon->fault == FAULT_CRASH ? daemon->fault_length : 0);
    return now;
}

static usec_t review_log(struct daemon *daemon, usec_t now)
{
    struct error why;

    if (now < daemon->log_review_due)
        return daemon->log_review_due;
    if (log_writer_works(now, &why))
        daemon->log_faults = 0;
    else if (daemon->log_faults < LOG_FAULTS_IN_A_ROW)
        daemon->log_faults++;

    bool stalled = daemon->log_faults == LOG_FAULTS_IN_A_ROW;
    if (stalled)
        alarm_raise(daemon_alarms(daemon), &log_stalled_alarm, 0, "the log does not work: %s",
                    why.text);
    else
        alarm_clear(daemon_alarms(daemon), &log_stalled_alarm, 0);
    manager_set_log_stalled(daemon->manager, stalled);
    return daemon->log_review_due = next_multiple(now, LOG_REVIEW_INTERVAL);
}

static usec_t sooner(usec_t a, usec_t b)
{
    return MIN(a, b);
}

/* Returns when the next turn is due. */
static usec_t take_turn(struct daemon *daemon, const struct pollfd *polled)
{
    struct signalfd_siginfo signal;

    ACTIVITY("taking a worker's result");
    if (polled[POLL_WAKE].revents) {
        eventfd_read(daemon->wake, &(eventfd_t){0});
        for (size_t i = 0; i < WORKER_COUNT; i++)
            worker_collect(daemon->workers[i]);
    }
    ACTIVITY("the upkeep of the process");
    while (polled[POLL_SIGNALS].revents && read(daemon->signals, &signal, sizeof(signal)) > 0)
        on_signal(daemon, clock_now(), &signal);

    usec_t now = clock_now();
    usec_t next = sooner(duties_step(daemon, now), memos_step(&daemon->memos, now));
    next = sooner(next, review_log(daemon, now));

    ACTIVITY("serving the control socket");
    next = sooner(next, control_socket_step(daemon->control_socket, clock_now(),
                                            polled[POLL_CONTROL].revents));
    next = sooner(next, local_port_step(daemon, clock_now()));
    next = sooner(next, spare_port_step(daemon, clock_now()));
    ACTIVITY("receiving from other nodes");
    for (unsigned path = 0; path < CLUSTER_PATHS_MAX; path++)
        if (daemon->transports[path])
            next = sooner(next, transport_step(daemon->transports[path], clock_now(),
                                               polled[POLL_TRANSPORT + path].revents));
    ACTIVITY("serving metrics");
    if (daemon->http)
        next = sooner(next, http_pages_step(daemon, clock_now(), polled[POLL_HTTP].revents));
    if (daemon->flags->once && daemon->state == DAEMON_RUNNING)
        next = sooner(next, stop_when_up(daemon, clock_now()));
    next = sooner(next, control_step(daemon->control, clock_now()));
    next = sooner(next, api_listener_step(daemon->api, daemon->control, clock_now()));
    ACTIVITY("the manager's step");
    next = sooner(next, manager_step(daemon->manager, clock_now()));
    turn_meter_end_turn(&daemon->turns);
    return next;
}

static void wait_for_events(const struct daemon *daemon, struct pollfd *polled, usec_t delay)
{
    const int fds[POLL_COUNT] = {
        [POLL_WAKE] = daemon->wake,
        [POLL_SIGNALS] = daemon->signals,
        [POLL_TRANSPORT] = daemon->transports[0] ? transport_fd(daemon->transports[0]) : -1,
        [POLL_SECOND_TRANSPORT] = daemon->transports[1] ? transport_fd(daemon->transports[1]) : -1,
        [POLL_CONTROL] = control_socket_fd(daemon->control_socket),
        [POLL_HTTP] = daemon->http ? http_server_fd(daemon->http) : -1,
    };
    struct timespec timeout = to_timespec(delay);

    for (size_t i = 0; i < POLL_COUNT; i++)
        polled[i] = (struct pollfd){.fd = fds[i], .events = POLLIN};
    ppoll(polled, POLL_COUNT, &timeout, NULL);
}

void loop_run(struct daemon *daemon)
{
    struct pollfd polled[POLL_COUNT] = {0};
    usec_t polled_at = LONG_AGO;
    uint64_t limit = 0;
    usec_t watchdog_due =
        sd_watchdog_enabled(0, &limit) > 0 ? clock_now() + (usec_t)limit / 4 : NEVER;

    tell_systemd(daemon, "READY=1");
    turn_meter_start(&daemon->turns);
    for (;;) {
        usec_t next = take_turn(daemon, polled);
        usec_t now = clock_now();

        if (daemon->state == DAEMON_ABANDONED ||
            (daemon->state == DAEMON_STOPPING && manager_has_stopped(daemon->manager)))
            break;
        next = sooner(next, suffer_drill(daemon, now));
        next = sooner(next, feed_watchdog(daemon, &watchdog_due, (usec_t)limit / 4, now));
        next = sooner(next, log_output_step(now));
        if (next > now && daemon->spare && sm_port_rest(daemon->spare))
            next = now;

        bool streaming = next > now && daemon->port && sm_port_rest(daemon->port);
        if (streaming && clock_now() - polled_at < STREAM_POLL_INTERVAL) {
            memset(polled, 0, sizeof(polled));
            continue;
        }
        wait_for_events(daemon, polled,
                        next > now && !streaming ? MIN(next - now, 60 * SECOND) : 0);
        polled_at = now;
    }
    log_info("stopped");
}
