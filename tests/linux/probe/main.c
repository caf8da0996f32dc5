/*
 * bed_probe: what a program on a host sees of the fabric, with times.
 *
 *     ping ADDRESS            an echo request every 20 ms
 *     meet ADDRESS DELAY_MS   the same, from that long after SIGUSR1 until the first answer
 *     routes FROM TO          has rdma_cm resolve a new route every 25 ms
 *     multicast FROM GROUP    holds a membership through rdma_cm
 */
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "tests/linux/probe/probe.h"

void report(const char *what, uint64_t number, int status)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    printf("%lld.%06ld %s %" PRIu64 " %d\n", (long long)now.tv_sec, now.tv_nsec / 1000, what,
           number, status);
}

bool wait_for(int descriptor, usec_t until)
{
    usec_t now = clock_now(), wait = MAX(until - now, 0);

    ppoll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1,
          &(struct timespec){wait / SECOND, wait % SECOND * 1000}, NULL);
    return clock_now() >= until;
}

static struct sockaddr_in address(const char *text)
{
    struct sockaddr_in parsed = {.sin_family = AF_INET};

    if (inet_pton(AF_INET, text, &parsed.sin_addr) != 1)
        errx(2, "%s is no IPv4 address", text);
    return parsed;
}

/* The probe is loaded beforehand, so that starting it takes no time from what it measures. */
static void await_signal(usec_t delay)
{
    sigset_t wanted;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    report("ready", 0, 0);
    sigwaitinfo(&wanted, NULL);
    wait_for(-1, clock_now() + delay);
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    if (argc == 3 && texts_equal(argv[1], "ping")) {
        probe_ping(address(argv[2]), false);
    } else if (argc == 4 && texts_equal(argv[1], "meet")) {
        await_signal(strtol(argv[3], NULL, 10) * MSEC);
        probe_ping(address(argv[2]), true);
    } else if (argc == 4 && texts_equal(argv[1], "routes")) {
        probe_routes(address(argv[2]), address(argv[3]));
    } else if (argc == 4 && texts_equal(argv[1], "multicast")) {
        probe_multicast(address(argv[2]), address(argv[3]));
    } else {
        errx(2, "usage: bed_probe ping|meet|routes|multicast ARGUMENT...");
    }
    return 0;
}
