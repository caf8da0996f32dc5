/*
 * The values that a group should have: the policy's if that names it, and for an IP group its
 * broadcast group's, since hosts copy those into every other join.
 */
#pragma once

#include "smd/config/policy.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/partitions/partitions.h"

/* Without an MLID. */
struct group_settings group_values_named(const struct policy *policy,
                                         const struct policy_group *named);

/* The broadcast group that hosts take this group's values from, or NULL. */
const struct group *group_broadcast(const struct fabric *fabric, const uint8_t *mgid);

/* Gives a group these values. If they are news to its members, it is marked as altered. */
void group_alter(struct fabric *fabric, const struct group *group, struct group_settings values);

/* Alters an IP group that the policy does not name, if it differs from its broadcast group. */
void group_follow_broadcast(struct fabric *fabric, const struct group *group);

/* Whether that would happen to a new group with these settings. */
bool group_would_be_altered(const struct fabric *fabric, const uint8_t *mgid,
                            const struct group_settings *settings);

/* Whether this policy would alter a group that the port has joined by itself. */
bool port_would_rejoin(const struct fabric *fabric, const struct policy *policy,
                       uint64_t port_guid);
