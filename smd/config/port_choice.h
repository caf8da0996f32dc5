/* Which of this host's ports to manage the fabric through. */
#pragma once

#include "base/base.h"

struct host_port {
    char device[32];
    uint8_t number;
    uint64_t guid;
    bool infiniband;
    bool sm_disabled; /* no QP0: a virtual function, or the data side of a multi-plane adapter */
    bool link_up;
};

#define OTHER_PORTS_MAX 64

/* The port that a node used last, and the others that its host has had. Starts as zeros. */
struct port_memory {
    uint64_t guid;
    char device[32]; /* empty if only the GUID is known */
    uint8_t number;
    uint64_t others[OTHER_PORTS_MAX];
    size_t other_count;
};

/* What the operator asked for. Zero or NULL means any. */
struct port_wish {
    uint64_t guid;
    const char *device;
    uint8_t number;
    const struct port_memory *memory;
};

/* The two differ only on a multi-plane adapter. */
struct port_choice {
    struct host_port smp;
    struct host_port sa;
};

/*
 * Of the ports that fit and can run an SM: the one that was used last, with a link or not; else the
 * only one, or the only one with a link. It never guesses, since two ports may be on two fabrics.
 */
bool host_ports_choose(const struct host_port *ports, size_t count, const struct port_wish *wish,
                       struct port_choice *choice, struct error *error);

/* Of those that can run an SM. Otherwise the error lists them. */
bool host_ports_at_most_one(const struct host_port *ports, size_t count, struct error *error);

/* Notes that `used` is the node's port from now on. */
void port_memory_note(struct port_memory *memory, const struct host_port *used,
                      const struct host_port *ports, size_t count);

/* As text, for the caller to free. What cannot be read back is forgotten. */
char *port_memory_text(const struct port_memory *memory);
struct port_memory port_memory_parse(const char *text);
