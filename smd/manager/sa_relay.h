/*
 * Which node answers an SA request. Reads are answered where they arrive, if the
 * replica there is good. Writes are relayed to the master, and its answer leaves by the port that
 * was asked, so the host sees nothing unusual. A master that stalled may have been replaced, so it
 * treats reads like writes until it knows.
 *
 * While hosts are pointed at standbys, only a lease makes a replica good enough, since the master
 * may promise anything without a standby that lacks one. Other reads are relayed, and so are traps.
 */
#pragma once

#include "base/log.h"
#include "smd/manager/access.h"
#include "smd/sa/sa.h"

struct sa_relay {
    struct waiting_request *waiting; /* for a master to take them, oldest first */
    size_t waiting_count;
    usec_t reads_until;  /* our replica is good enough to answer from until then */
    usec_t former_until; /* hosts may still take this node for the master until then */
    usec_t last_request_at;
    struct log_limit complaints;

    /* A feature that points hosts at standbys keeps these two up to date. */
    bool is_sharing;
    usec_t had_hosts_at; /* when this node, while stopping, last saw that some point at it */
};

void sa_relay_clear(struct sa_relay *relay);

/* From the fabric; what a member relays, or the answer to that; the answer of this node's SA. */
void sa_relay_on_request(struct manager *manager, const struct mad_in *mad);
void sa_relay_on_trap(struct manager *manager, const struct mad_in *mad);
void sa_relay_on_message(struct manager *manager, const char *from, enum channel channel,
                         struct bytes content);
void sa_relay_reply(void *context, const struct sa_origin *to, const uint8_t *mad, size_t size);

void sa_relay_on_step_down(struct manager *manager, bool orderly);

/* Returns whether it gave the SA new work. */
bool sa_relay_step(struct manager *manager);

/* Whether hosts may still send requests here that nobody else would answer. */
bool sa_relay_is_needed(const struct manager *manager);
