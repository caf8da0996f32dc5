/*
 * mad_flood FILE LID WINDOW SECONDS
 *     Sends the file's MADs round and round, WINDOW at a time, and prints the answers a second.
 *     With 0 seconds, it sends each once. One failed request fails the run.
 * mad_flood --echo
 *     Answers every SA request with itself: the fastest SA that ibsim allows.
 */
#include "tests/tools/port.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_REQUESTS 65536
#define TIMEOUT_MS 10000

_Noreturn static void echo(void)
{
    struct port port = port_open(true);
    void *umad = port_buffer();
    uint8_t *mad = umad_get_mad(umad);
    fputs("ready\n", stderr);
    for (;;) {
        int size = port_receive(&port, umad);
        mad[AT_METHOD] |= 0x80;
        if (!is_smp(mad))
            port_send(&port, umad, size, be16toh(umad_get_mad_addr(umad)->lid), 0, 0);
    }
}

static double flood(uint8_t (*requests)[MAD_BYTES], size_t count, int lid, uint32_t window,
                    double seconds)
{
    struct port port = port_open(false);
    void *umad = port_buffer();
    uint8_t *mad = umad_get_mad(umad);
    uint32_t sent = 0, answered = 0;
    int64_t start = now_ns(), end = start + (int64_t)(seconds * 1e9);
    for (;; answered++) {
        while (sent - answered < window && (seconds > 0 ? now_ns() < end : sent < count)) {
            memcpy(mad, requests[sent % count], MAD_BYTES);
            put32(mad + AT_TID_LOW, ++sent);
            if (port_send(&port, umad, MAD_BYTES, lid, TIMEOUT_MS, 0) != 0)
                err(EXIT_FAILURE, "cannot send");
        }
        if (sent == answered)
            break;
        port_receive(&port, umad);
        if (umad_status(umad) || (get16(mad + AT_STATUS) & 0x7fff))
            errx(EXIT_FAILURE, "request %u failed: errno %d, status %#06x", get32(mad + AT_TID_LOW),
                 umad_status(umad), get16(mad + AT_STATUS));
    }
    umad_free(umad);
    return answered * 1e9 / (double)(now_ns() - start);
}

int main(int argc, char **argv)
{
    static uint8_t requests[MOST_REQUESTS][MAD_BYTES];
    if (argc == 2 && strcmp(argv[1], "--echo") == 0)
        echo();
    if (argc != 5)
        errx(EXIT_FAILURE, "usage: mad_flood FILE LID WINDOW SECONDS | --echo");
    FILE *file = fopen(argv[1], "rb");
    size_t count = file ? fread(requests, MAD_BYTES, MOST_REQUESTS, file) : 0;
    if (count == 0)
        errx(EXIT_FAILURE, "no MADs in %s", argv[1]);
    fclose(file);
    printf("%.0f\n", flood(requests, count, atoi(argv[2]), atoi(argv[3]), atof(argv[4])));
    return EXIT_SUCCESS;
}
