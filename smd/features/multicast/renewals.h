/*
 * At ClientReregister Linux forgets its memberships and sends no leave, so those that a port does
 * not renew are ended for it. This is the master's own knowledge, and lasts for its tenure: a
 * rejoin writes nothing, and a successor ends nothing unless it has told the port again.
 */
#pragma once

#include "smd/core/sm.h"

/* IPoIB retries a join after 2, 4, 8 and then 16 s, so this allows for four that fail. */
#define RENEWAL_TIME (45 * SECOND)

void renewals_forget(struct sm *sm);

/* Before the port can have heard, so that every join from then on counts. */
void renewals_expect(struct sm *sm, uint64_t port_guid);

/* The port has surely heard: its time starts. */
void renewals_start(struct sm *sm, uint64_t port_guid);

/* `guid` is the lower half of the PortGID. */
void renewals_note_join(struct sm *sm, uint64_t port_guid, const uint8_t *mgid,
                        const uint8_t *guid);

bool renewals_are_awaited(const struct sm *sm, uint64_t port_guid);

/* Returns when it next needs a call. */
usec_t renewals_step(struct sm *sm, usec_t now);
