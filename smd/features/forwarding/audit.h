/*
 * Reads tables back at a gentle pace, a little from each switch in turn. It changes nothing itself:
 * a block that differs is marked, and the ordinary passes mend it.
 */
#pragma once

#include "smd/features/forwarding/unicast.h"

struct audit {
    struct transfer_client client;
    struct unicast *unicast;
    bool running;
    size_t next_switch;
    unsigned in_flight;
    usec_t resume_at;
};

void audit_init(struct audit *audit, struct unicast *unicast);

void audit_switch(struct audit *audit, struct switch_state *state);

/* Reads only the multicast blocks that no group uses, in which another SM may have left entries. */
void audit_unused_blocks(struct audit *audit, struct switch_state *state);

usec_t audit_step(struct audit *audit);
