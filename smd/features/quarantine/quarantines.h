/*
 * Links that are kept out of use. One that flapped is left in Init and out of routes, unless it is
 * the only way to a switch, until it has been calm for a while. One that an operator named is cut
 * off, with all that lies behind it alone, until it is lifted.
 */
#pragma once

#include "base/sorted.h"
#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

#define QUARANTINES_MAX 4096
#define QUARANTINE_KEY_SIZE 9

struct quarantine {
    uint8_t key[QUARANTINE_KEY_SIZE];
    uint64_t node_guid; /* always a switch */
    uint8_t port;
    bool by_operator;
    char reason[256]; /* printable ASCII */
};

/* In order of GUID and port. The second gives NULL past the last. */
const struct sorted *quarantines_all(const struct fabric *fabric);
const struct quarantine *quarantine_at(const struct fabric *fabric, size_t index);

/* The quarantine on this port or on its peer, or NULL. The port may be of any topology. */
const struct quarantine *quarantine_of(const struct fabric *fabric, const struct port *port);

/*
 * On the master. An adapter's port stands for the switch port that it is cabled to. Refuses, and
 * says why, a port that is no link's end and the link of a cluster member.
 */
bool quarantine_set(struct fabric *fabric, const struct port *port, bool by_operator,
                    const char *reason, struct error *error);

/* On the master. The quarantine is freed. */
void quarantine_lift(struct fabric *fabric, const struct quarantine *quarantine);

#define TABLE_QUARANTINES 19
extern const struct table quarantines_table;
