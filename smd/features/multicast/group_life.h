/* The life of a multicast group: its MLID, its record, and the notices of its start and end. */
#pragma once

#include "smd/core/sm.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/partitions/partitions.h"

/* How many MLIDs every switch has room for. */
unsigned multicast_mlid_count(struct sm *sm);

/* An MLID for a new group, `preferred` if that is free; or 0 if there is none. */
uint16_t multicast_choose_mlid(struct sm *sm, const uint8_t *mgid, uint16_t preferred);

void multicast_create(struct sm *sm, const uint8_t *mgid, const struct group_settings *settings);

/* Takes join states from a member. A group that nothing sustains any more ends. */
void multicast_leave(struct sm *sm, const struct group_member *member, uint8_t states);

/* Makes a group that the policy names, or brings it up to date. False if it gets no MLID. */
bool multicast_keep_named(struct sm *sm, const struct policy_group *named);

/* A permanent group that the policy no longer names becomes an ordinary one, and so may end. */
void multicast_release_unnamed(struct sm *sm, const struct group *group);

/* Fills in an MCMemberRecord of zeros. `member` may be NULL. */
void multicast_record(uint8_t *record, const uint8_t *mgid, const struct group_settings *settings,
                      const struct group_member *member);
