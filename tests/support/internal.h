/* What the parts of the testbed share. */
#pragma once

#include "tests/support/testbed.h"

/* Something that waits for a process to look at it. */
struct input {
    enum {
        INPUT_MAD,
        INPUT_SPARE_MAD,
        INPUT_MESSAGE,
        INPUT_LINK,
        INPUT_WRITTEN,
        INPUT_JOB
    } kind;
    usec_t due;
    unsigned path; /* of a message or a link */
    struct input *prev, *next;
    union {
        struct mad_in mad;
        struct {
            const char *peer;
            enum link_event event;
        } link;
        const char *failure;
        struct job *job;
    };
    size_t size;
    uint8_t *data; /* `storage`, or a message that was taken */
    _Alignas(8) uint8_t storage[];
};

/* machine.c */
struct input *input_new(unsigned kind, const void *data, size_t size);
void inputs_free(struct input **list);
void machine_init(struct machine *machine);
void machine_deliver(struct machine *machine, struct input *input);
void machine_receive_mad(void *machine, const struct mad_in *mad);
bool machine_is_off(const struct machine *machine);

/* spare_port.c */
/* Powers the adapters, and opens those ports of a running process that are not open. */
void spare_port_open(struct machine *machine);
/* Moves to the spare if the manager wants that, and says whether it did. */
bool spare_port_follow(struct machine *machine);

/* network.c */
void network_init(struct machine *machine);
void network_send(void *machine, const char *peer, struct bytes message);
/* The machine's process started, ended, or changed its list of members. */
void network_changed(struct machine *machine);

/* Between `least` and twice that, from now. */
usec_t testbed_after(struct testbed *bed, usec_t least);
