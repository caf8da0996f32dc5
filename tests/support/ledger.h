/*
 * What hosts were promised, and the checks that hold at every moment:
 *  - a new master holds every promise that its predecessors acknowledged, or is in doubt;
 *  - likewise, it knows of every write to a forwarding table;
 *  - two nodes at one log position have one digest;
 *  - while one master has surely followed another, no LID changes and no multicast packet circles.
 */
#pragma once

#include "tests/support/testbed.h"

struct ledger_totals {
    unsigned promises;
    unsigned takeovers;       /* tenures after the first */
    unsigned sure_takeovers;  /* of those, the ones not in doubt */
    unsigned promises_judged; /* over all the sure ones */
};

void ledger_open(struct testbed *bed);
void ledger_close(struct testbed *bed);
void ledger_add_host(struct testbed *bed, struct host *host);
/* After a machine's step, or its death. */
void ledger_observe(struct machine *machine);
/* Whether there are two masters, or lately were. Then what one promises binds no successor. */
bool ledger_is_forked(const struct testbed *bed);
/* When the host was promised what it asked for in this join or registration; NEVER if it is void.
 */
usec_t ledger_promised_at(const struct testbed *bed, const struct host_event *event);
struct ledger_totals ledger_totals(const struct testbed *bed);

/* What a replica holds for a host. An MLID of 0 means that it is no member. */
uint16_t fabric_mlid_of(const struct fabric *fabric, const struct host *host, unsigned group);
bool fabric_has_service(const struct fabric *fabric, const struct host *host, unsigned service);
