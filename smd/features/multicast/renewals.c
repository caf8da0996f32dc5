#include "smd/features/multicast/renewals.h"

#include <utlist.h>

#include "smd/features/multicast/group_life.h"
#include "smd/features/multicast/state.h"
#include "smd/program/ports.h"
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
    struct renewal *prev, *next;
    size_t count;
    struct membership_key keys[];
};

static struct renewals *renewals_of(const struct sm *sm)
{
    return &multicast_state(sm)->renewals;
}

void renewals_forget(struct sm *sm)
{
    guid_table_free_all(&renewals_of(sm)->ports);
    *renewals_of(sm) = (struct renewals){0};
}

static struct renewal *find(const struct sm *sm, uint64_t port_guid)
{
    return guid_table_find(&renewals_of(sm)->ports, port_guid);
}

static void drop(struct renewals *renewals, struct renewal *renewal)
{
    guid_table_remove(&renewals->ports, renewal->port_guid, renewal);
    DL_DELETE(renewals->queue, renewal);
    free(renewal);
}

static struct renewal *replace(struct sm *sm, uint64_t port_guid, size_t room)
{
    struct renewal *renewal = xcalloc(1, sizeof(*renewal) + room * sizeof(*renewal->keys));

    *renewal = (struct renewal){.port_guid = port_guid, .due = NEVER};
    if (find(sm, port_guid))
        drop(renewals_of(sm), find(sm, port_guid));
    guid_table_add(&renewals_of(sm)->ports, port_guid, renewal);
    DL_APPEND(renewals_of(sm)->queue, renewal);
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
    struct renewal *renewal = replace(sm, port_guid, groups_joined_by(sm->fabric, port_guid));

    for (const struct group_member *member = groups_of_port(sm->fabric, port_guid); member;
         member = member->next)
        if (!member->proxy)
            renewal->keys[renewal->count++] = key_of(member->group->mgid, member->guid);
}

void renewals_start(struct sm *sm, uint64_t port_guid)
{
    struct renewals *renewals = renewals_of(sm);
    struct renewal *renewal = find(sm, port_guid);

    if (!renewal)
        renewal = replace(sm, port_guid, 0);
    renewal->due = sm->now + RENEWAL_TIME;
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
    const struct group_member *member = group ? group_member(group, key->guid) : NULL;

    /* An alias may have gone to another port since. */
    if (!member || member->port_guid != renewal->port_guid)
        return;
    log_limited(&renewals_of(sm)->log, now, LEVEL_INFO,
                "port " GUID_FORMAT " has not rejoined group %s, and so leaves it",
                renewal->port_guid, gid_text(key->mgid).text);
    multicast_leave(sm, member, member->join_state);
    journal_mark(&fabric->journal);
}

static void review(struct sm *sm, usec_t now, struct renewal *renewal)
{
    struct renewals *renewals = renewals_of(sm);

    while (renewal->count > 0 && renewal->due <= now)
        end_one(sm, now, renewal);
    if (renewal->count == 0) {
        reregistration_is_done(sm->sweep, renewal->port_guid);
        sm->needs_step = true;
        drop(renewals, renewal);
        return;
    }
    if (renewal->due != NEVER)
        renewals->review_at = MIN(renewals->review_at, now + REVIEW_INTERVAL);
    DL_DELETE(renewals->queue, renewal);
    DL_APPEND(renewals->queue, renewal);
}

usec_t renewals_step(struct sm *sm, usec_t now)
{
    struct renewals *renewals = renewals_of(sm);
    struct slice slice = {0};

    if (renewals->unreviewed == 0 && now >= renewals->review_at) {
        renewals->unreviewed = renewals->ports.count;
        renewals->review_at = NEVER;
    }
    for (; renewals->queue && renewals->unreviewed > 0 && slice_has_time(&slice);
         renewals->unreviewed--)
        review(sm, now, renewals->queue);
    return slice.over ? now : renewals->review_at;
}
