/*
 * Which node answers an SA request. Reads are answered where they arrive, if the
 * replica there is good. Writes are relayed to the master, and its answer leaves by the port that
 * was asked, so the host sees nothing unusual.
 */
#pragma once

#include "base/log.h"
#include "smd/manager/access.h"
#include "smd/sa/sa.h"

struct sa_relay {
    struct waiting_write *waiting; /* for a master to take them, oldest first */
    size_t waiting_count;
    usec_t reads_until;  /* our replica is good enough to answer from until then */
    usec_t former_until; /* hosts may still take this node for the master until then */
    usec_t last_request_at;
    struct log_limit complaints;
};

void sa_relay_clear(struct sa_relay *relay);

/* A request from the fabric; a write or its answer from a member; the answer of this node's SA. */
void sa_relay_on_request(struct manager *manager, const struct mad_in *mad);
void sa_relay_on_message(struct manager *manager, enum channel channel, struct bytes content);
void sa_relay_reply(void *context, const struct sa_origin *to, const uint8_t *mad, size_t size);

void sa_relay_on_step_down(struct manager *manager, bool orderly);

/* Returns whether it gave the SA new work. */
bool sa_relay_step(struct manager *manager);

/* Whether hosts may still send requests here that nobody else would answer. */
bool sa_relay_is_needed(const struct manager *manager);
