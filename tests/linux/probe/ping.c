/* Pings by an ICMP datagram socket, for which the kernel makes the checksum and sorts the answers.
 */
#include <err.h>
#include <netinet/ip_icmp.h>

#include "tests/linux/probe/probe.h"

#define INTERVAL (20 * MSEC)

void probe_ping(struct sockaddr_in to, bool once)
{
    int icmp = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, IPPROTO_ICMP);
    uint16_t number = 0;

    if (icmp < 0)
        err(1, "an ICMP socket");
    for (usec_t due = clock_now();;) {
        struct icmphdr echo = {.type = ICMP_ECHO};

        if (wait_for(icmp, due)) {
            echo.un.echo.sequence = htons(++number);
            report("asked", number, 0);
            sendto(icmp, &echo, sizeof(echo), 0, (struct sockaddr *)&to, sizeof(to));
            due = clock_now() + INTERVAL;
        }
        while (recv(icmp, &echo, sizeof(echo), 0) > 0) {
            report("answered", ntohs(echo.un.echo.sequence), 0);
            if (once)
                return;
        }
    }
}
