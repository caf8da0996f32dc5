/*
 * Registered services. They outlast their port's absence, so that a master on a cut-off island
 * erases none. A lease travels as time remaining, and each node counts it down on its own clock.
 */
#pragma once

#include "base/sorted.h"
#include "smd/core/fabric.h"
#include "smd/features/services/sa_records.h"

/* ServiceID, ServiceGID and ServiceP_Key, with which a ServiceRecord starts. */
#define SERVICE_KEY_SIZE (IB_FIELD_END(SR_PKEY) / 8)

struct service {
    uint8_t record[SERVICE_RECORD_SIZE];
    uint64_t owner;   /* the port that registered it */
    usec_t remaining; /* of the lease, when the record was written; or NEVER */
    uint32_t renewals;

    /* This node's own. */
    bool counting;
    usec_t expires; /* once it is counting */
};

/* struct service, in order of key. */
const struct sorted *services_all(const struct fabric *fabric);
const struct service *services_find(const struct fabric *fabric, const uint8_t *key);
size_t services_owned_by(const struct fabric *fabric, uint64_t port_guid);

/* Starts to count the leases that arrived since the last call. Returns the first of their ends. */
usec_t services_count_leases(struct fabric *fabric, usec_t now);

/* On the master. */
void services_put(struct fabric *fabric, const struct service *service);

#define TABLE_SERVICES 50
extern const struct table services_table;
