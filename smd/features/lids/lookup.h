/* Finds the port that an operator named, even one that has left the fabric. */
#pragma once

#include "smd/control/command.h"
#include "smd/control/last_seen.h"

/* A LID or a GUID. Other tools print a GUID bare, after "S-", with colons, or within a GID. */
bool parse_address(const char *text, uint64_t *number);

/* The GUID that the text gives, or whose LID it gives, even if that is absent; or 0. */
uint64_t guid_addressed(const struct fabric *fabric, const char *text);

/* A switch's own port, or the first of an adapter's that has a link. */
const struct port *node_main_port(const struct node *node);

/*
 * The port that an argument names: a LID, a GUID or GID, or a node's name or the host name in it,
 * and then perhaps a port number. Returns NULL, having failed the call, if there is not one.
 */
const struct port *call_port(struct call *call, const char *argument);

/* Likewise, but one that has left the fabric is `departed`, and gives the port that it was on. */
const struct port *call_port_or_last_peer(struct call *call, const char *argument,
                                          const struct last_seen_port **departed);

#define HOST_PORTS_MAX 64

struct host_ports {
    size_t count;
    struct host_port {
        const struct port *port; /* NULL if it has left the fabric */
        const struct last_seen_port *departed;
        struct name name;
        uint8_t number;
    } list[HOST_PORTS_MAX];
};

/*
 * All the cabled ports of the host that an argument names, in order of name and number. They
 * include those that have left, unless another has taken their place. There are none unless the
 * argument is just a host's name.
 */
void call_host_ports(const struct call *call, const char *argument, struct host_ports *ports);
