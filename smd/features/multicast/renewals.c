#include "smd/features/multicast/renewals.h"

#include <uthash.h>

#include "smd/features/multicast/group_life.h"
#include "smd/features/multicast/state.h"
#include "smd/program/sweep.h"
#include "smd/sa/access.h"

/* Ports that have finished are passed on together, so that the sweep needs few rounds for them. */
#define REVIEW_INTERVAL SECOND

struct membership_key {
    uint8_t mgid[GID_SIZE];
    uint8_t guid[8];
};

/* What one port has yet to renew. */
struct renewal {
    uint64_t port_guid;
    usec_t due; /* NEVER until it has heard */
    struct membership_key *keys;
    size_t count;
    UT_hash_handle hh;
};

static void free_renewal(struct renewal *renewal)
{
    free(renewal->keys);
    free(renewal);
}

void renewals_forget(struct sm *sm)
{
    struct renewals *renewals = &multicast_state(sm)->renewals;
    struct renewal *renewal = renewals->ports;

    HASH_CLEAR(hh, renewals->ports);
    while (renewal) {
        struct renewal *next = renewal->hh.next;

        free_renewal(renewal);
        renewal = next;
    }
    *renewals = (struct renewals){0};
}

static struct renewal *find(const struct sm *sm, uint64_t port_guid)
{
    struct renewal *renewal;

    HASH_FIND(hh, multicast_state(sm)->renewals.ports, &port_guid, sizeof(port_guid), renewal);
    return renewal;
}

static struct renewal *need(struct sm *sm, uint64_t port_guid)
{
    struct renewal *renewal = find(sm, port_guid);

    if (!renewal) {
        renewal = xcalloc(1, sizeof(*renewal));
        renewal->port_guid = port_guid;
        HASH_ADD(hh, multicast_state(sm)->renewals.ports, port_guid, sizeof(port_guid), renewal);
    }
    return renewal;
}

static struct membership_key key_of(const uint8_t *mgid, const uint8_t *guid)
{
    struct membership_key key;

    memcpy(key.mgid, mgid, sizeof(key.mgid));
    memcpy(key.guid, guid, sizeof(key.guid));
    return key;
}

void renewals_expect(struct sm *sm, uint64_t port_guid)
{
    const struct fabric *fabric = sm->fabric;
    struct renewal *renewal = need(sm, port_guid);

    renewal->due = NEVER;
    renewal->count = 0;
    renewal->keys = xreallocarray(renewal->keys, groups_joined_by(fabric, port_guid) + 1,
                                  sizeof(*renewal->keys));
    for (const struct member *member = groups_of_port(fabric, port_guid); member;
         member = member->next)
        if (!member->proxy)
            renewal->keys[renewal->count++] = key_of(member->group->mgid, member->guid);
}

void renewals_start(struct sm *sm, uint64_t port_guid)
{
    struct renewals *renewals = &multicast_state(sm)->renewals;

    need(sm, port_guid)->due = sm->now + RENEWAL_TIME;
    renewals->review_at = MIN(renewals->review_at, sm->now + REVIEW_INTERVAL);
}

/* Any join renews every join state: Linux adopts those in the answer, and leaves what it lacks. */
void renewals_note_join(struct sm *sm, uint64_t port_guid, const uint8_t *mgid, const uint8_t *guid)
{
    struct renewal *renewal = find(sm, port_guid);
    struct membership_key key = key_of(mgid, guid);

    for (size_t i = 0; renewal && i < renewal->count; i++)
        if (memcmp(&renewal->keys[i], &key, sizeof(key)) == 0) {
            renewal->keys[i] = renewal->keys[--renewal->count];
            return;
        }
}

bool renewals_are_awaited(const struct sm *sm, uint64_t port_guid)
{
    const struct renewal *renewal = find(sm, port_guid);

    return renewal && renewal->count > 0;
}

static void end_one(struct sm *sm, usec_t now, struct renewal *renewal)
{
    struct fabric *fabric = sm->fabric;
    const struct membership_key *key = &renewal->keys[--renewal->count];
    const struct group *group = groups_find(fabric, key->mgid);
    const struct member *member = group ? group_member(group, key->guid) : NULL;

    /* An alias may have gone to another port since. */
    if (!member || member->port_guid != renewal->port_guid)
        return;
    log_limited(&multicast_state(sm)->renewals.log, now, LEVEL_INFO,
                "port " GUID_FORMAT " has not rejoined group %s, and so leaves it",
                renewal->port_guid, gid_text(key->mgid).text);
    multicast_leave(sm, member, member->join_state);
    journal_mark(&fabric->journal);
    sm->needs_step = true;
}

static void review_one(struct sm *sm, usec_t now)
{
    struct renewals *renewals = &multicast_state(sm)->renewals;
    struct renewal *renewal = renewals->cursor;

    if (renewal->count > 0 && renewal->due <= now) {
        end_one(sm, now, renewal);
        return;
    }
    renewals->cursor = renewal->hh.next;
    if (renewal->count > 0) {
        if (renewal->due != NEVER)
            renewals->review_at = MIN(renewals->review_at, now + REVIEW_INTERVAL);
        return;
    }
    HASH_DEL(renewals->ports, renewal);
    sweep_port_renewed(sm->sweep, renewal->port_guid);
    sm->needs_step = true;
    free_renewal(renewal);
}

usec_t renewals_step(struct sm *sm, usec_t now)
{
    struct renewals *renewals = &multicast_state(sm)->renewals;

    if (!renewals->cursor && now >= renewals->review_at) {
        renewals->cursor = renewals->ports;
        renewals->review_at = NEVER;
    }
    for (struct slice slice = {0}; renewals->cursor && slice_has_time(&slice);)
        review_one(sm, now);
    return renewals->cursor ? now : renewals->review_at;
}
