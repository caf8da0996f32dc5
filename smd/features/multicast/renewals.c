#include "smd/features/multicast/renewals.h"

#include <uthash.h>

#include "smd/features/multicast/group_life.h"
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

struct renewals {
    struct sa *sa;
    struct renewal *ports;
    struct renewal *cursor; /* of the review that is under way, which alone removes ports */
    usec_t review_at;
    struct log_limit log;
};

struct renewals *renewals_new(struct sa *sa)
{
    return xmemdup(&(struct renewals){.sa = sa, .review_at = NEVER}, sizeof(struct renewals));
}

static void free_renewal(struct renewal *renewal)
{
    free(renewal->keys);
    free(renewal);
}

void renewals_forget(struct renewals *renewals)
{
    struct renewal *renewal = renewals->ports;

    HASH_CLEAR(hh, renewals->ports);
    while (renewal) {
        struct renewal *next = renewal->hh.next;

        free_renewal(renewal);
        renewal = next;
    }
    renewals->cursor = NULL;
    renewals->review_at = NEVER;
}

void renewals_free(struct renewals *renewals)
{
    renewals_forget(renewals);
    free(renewals);
}

static struct renewal *find(const struct renewals *renewals, uint64_t port_guid)
{
    struct renewal *renewal;

    HASH_FIND(hh, renewals->ports, &port_guid, sizeof(port_guid), renewal);
    return renewal;
}

static struct renewal *need(struct renewals *renewals, uint64_t port_guid)
{
    struct renewal *renewal = find(renewals, port_guid);

    if (!renewal) {
        renewal = xcalloc(1, sizeof(*renewal));
        renewal->port_guid = port_guid;
        HASH_ADD(hh, renewals->ports, port_guid, sizeof(port_guid), renewal);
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

void renewals_expect(struct renewals *renewals, uint64_t port_guid)
{
    const struct fabric *fabric = renewals->sa->env.fabric;
    struct renewal *renewal = need(renewals, port_guid);

    renewal->due = NEVER;
    renewal->count = 0;
    renewal->keys = xreallocarray(renewal->keys, groups_joined_by(fabric, port_guid) + 1,
                                  sizeof(*renewal->keys));
    for (const struct member *member = groups_of_port(fabric, port_guid); member;
         member = member->next)
        if (!member->proxy)
            renewal->keys[renewal->count++] = key_of(member->group->mgid, member->guid);
}

void renewals_start(struct renewals *renewals, usec_t now, uint64_t port_guid)
{
    need(renewals, port_guid)->due = now + RENEWAL_TIME;
    renewals->review_at = MIN(renewals->review_at, now + REVIEW_INTERVAL);
}

/* Any join renews every join state: Linux adopts those in the answer, and leaves what it lacks. */
void renewals_note_join(struct renewals *renewals, uint64_t port_guid, const uint8_t *mgid,
                        const uint8_t *guid)
{
    struct renewal *renewal = find(renewals, port_guid);
    struct membership_key key = key_of(mgid, guid);

    for (size_t i = 0; renewal && i < renewal->count; i++)
        if (memcmp(&renewal->keys[i], &key, sizeof(key)) == 0) {
            renewal->keys[i] = renewal->keys[--renewal->count];
            return;
        }
}

bool renewals_are_awaited(const struct renewals *renewals, uint64_t port_guid)
{
    const struct renewal *renewal = find(renewals, port_guid);

    return renewal && renewal->count > 0;
}

static void end_one(struct renewals *renewals, usec_t now, struct renewal *renewal)
{
    struct fabric *fabric = renewals->sa->env.fabric;
    const struct membership_key *key = &renewal->keys[--renewal->count];
    const struct group *group = groups_find(fabric, key->mgid);
    const struct member *member = group ? group_member(group, key->guid) : NULL;

    /* An alias may have gone to another port since. */
    if (!member || member->port_guid != renewal->port_guid)
        return;
    log_limited(&renewals->log, now, LEVEL_INFO,
                "port " GUID_FORMAT " has not rejoined group %s, and so leaves it",
                renewal->port_guid, gid_text(key->mgid).text);
    multicast_leave(renewals->sa, member, member->join_state);
    journal_mark(&fabric->journal);
}

static void review_one(struct renewals *renewals, usec_t now)
{
    struct renewal *renewal = renewals->cursor;
    const struct sa_env *env = &renewals->sa->env;

    if (renewal->count > 0 && renewal->due <= now) {
        end_one(renewals, now, renewal);
        return;
    }
    renewals->cursor = renewal->hh.next;
    if (renewal->count > 0) {
        if (renewal->due != NEVER)
            renewals->review_at = MIN(renewals->review_at, now + REVIEW_INTERVAL);
        return;
    }
    HASH_DEL(renewals->ports, renewal);
    env->port_renewed(env->context, renewal->port_guid);
    free_renewal(renewal);
}

usec_t renewals_step(struct renewals *renewals, usec_t now)
{
    if (!renewals->cursor && now >= renewals->review_at) {
        renewals->cursor = renewals->ports;
        renewals->review_at = NEVER;
    }
    for (struct slice slice = {0}; renewals->cursor && slice_has_time(&slice);)
        review_one(renewals, now);
    return renewals->cursor ? now : renewals->review_at;
}
