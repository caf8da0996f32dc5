/* Which ports want which notices. */
#pragma once

#include "base/sorted.h"
#include "smd/core/fabric.h"
#include "smd/features/reports/sa_records.h"

#define SUBSCRIPTION_INFO 8
#define SUBSCRIPTION_KEY_SIZE (SUBSCRIPTION_INFO + INFORM_INFO_SIZE)

struct subscription {
    /* The port's GUID, then the InformInfo with the QPN to report to and no RespTimeValue. */
    uint8_t key[SUBSCRIPTION_KEY_SIZE];
    uint8_t response_time;
    uint8_t sl;
    bool trusted; /* it was made with the SA_Key */
    bool has_grh;
    uint8_t gid[GID_SIZE];
};

enum {
    SUBSCRIPTION_PORT = IB_FIELD(0, 64)
};

/* struct subscription, in order of key. */
const struct sorted *subscriptions_all(const struct fabric *fabric);

/* The port's first subscription, or NULL. */
const struct subscription *subscriptions_first(const struct fabric *fabric, uint64_t port_guid);

/* False only if no subscription covers this trap number. In constant time. */
bool subscriptions_may_want(const struct fabric *fabric, uint16_t number);

/* Traps of bad keys carry keys, and go only to those who know the SA_Key. */
static inline bool trap_is_secret(uint16_t number)
{
    return number >= TRAP_BAD_M_KEY && number <= TRAP_BAD_SWITCH_P_KEY;
}

/* On the master. */
void subscriptions_put(struct fabric *fabric, const struct subscription *subscription);

#define TABLE_SUBSCRIPTIONS 51
extern const struct table subscriptions_table;
