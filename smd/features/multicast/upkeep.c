#include "smd/features/multicast/upkeep.h"

#include <uthash.h>

#include "base/slice.h"
#include "smd/features/multicast/group_life.h"
#include "smd/features/multicast/group_values.h"
#include "smd/features/multicast/settings.h"
#include "smd/features/reports/subscriptions.h"
#include "smd/features/services/services.h"
#include "smd/sa/access.h"

/* Leases are whole seconds, and finding those that have ended takes a pass over all services. */
#define LEASE_GRAIN (100 * MSEC)
#define ALL_JOIN_STATES 0xf

static const struct alarm_kind mlids_exhausted_alarm = {.name = "mlids-exhausted",
                                                        .of_tenure = true};

struct departure {
    uint64_t port_guid;
    UT_hash_handle hh;
};

/* A pass over a sorted list, which may change between its steps. */
struct pass {
    bool running, midway;
    uint8_t key[SUBSCRIPTION_KEY_SIZE];
};
static_assert(SUBSCRIPTION_KEY_SIZE >= SERVICE_KEY_SIZE, "a pass holds any key");

struct upkeep {
    struct sa *sa;
    struct fabric *fabric;
    usec_t now;
    struct slice slice;
    bool hurried; /* a request waits, so the work must not pause */

    const struct policy *policy; /* that the groups follow; NULL if they may not */
    bool lacks_mlids;            /* for some of its groups */
    bool following;              /* it has yet to finish with them */
    size_t groups_done, groups_left_out;
    struct departure *departures;
    struct pass unnamed, ip_groups, members, subscriptions, leases;
    bool group_midway;
    uint8_t group_mgid[GID_SIZE], member_guid[8]; /* the member last looked at */

    bool restating; /* the pass over the leases also rewrites them */
    usec_t leases_due;
};

struct upkeep *upkeep_new(struct sa *sa)
{
    return xmemdup(&(struct upkeep){.sa = sa, .fabric = sa->env.fabric}, sizeof(struct upkeep));
}

static void forget_departures(struct upkeep *upkeep)
{
    struct departure *departure = upkeep->departures;

    HASH_CLEAR(hh, upkeep->departures);
    while (departure) {
        struct departure *next = departure->hh.next;

        free(departure);
        departure = next;
    }
}

void upkeep_free(struct upkeep *upkeep)
{
    forget_departures(upkeep);
    free(upkeep);
}

void upkeep_policy_changed(struct upkeep *upkeep)
{
    upkeep->policy = NULL;
}

void upkeep_restate_leases(struct upkeep *upkeep)
{
    upkeep->restating = true;
    upkeep->leases = (struct pass){.running = true};
}

void upkeep_start(struct upkeep *upkeep)
{
    forget_departures(upkeep);
    upkeep_policy_changed(upkeep);
    upkeep_restate_leases(upkeep);
    upkeep->subscriptions = (struct pass){.running = true};
}

static struct departure *find_departure(const struct upkeep *upkeep, uint64_t port_guid)
{
    struct departure *departure;

    HASH_FIND(hh, upkeep->departures, &port_guid, sizeof(port_guid), departure);
    return departure;
}

void upkeep_port_left(struct upkeep *upkeep, uint64_t port_guid)
{
    if (find_departure(upkeep, port_guid))
        return;

    struct departure *departure = xcalloc(1, sizeof(*departure));
    departure->port_guid = port_guid;
    HASH_ADD(hh, upkeep->departures, port_guid, sizeof(port_guid), departure);
}

static void wrote(struct upkeep *upkeep)
{
    journal_mark(&upkeep->fabric->journal);
}

static void finish_departure(struct upkeep *upkeep, struct departure *departure)
{
    const struct subscription *subscription;
    const struct member *member;

    while ((subscription = subscriptions_first(upkeep->fabric, departure->port_guid))) {
        subscriptions_erase(upkeep->fabric, subscription->key);
        wrote(upkeep);
    }
    while ((member = groups_of_port(upkeep->fabric, departure->port_guid))) {
        multicast_leave(upkeep->sa, member, ALL_JOIN_STATES);
        wrote(upkeep);
    }
    HASH_DEL(upkeep->departures, departure);
    free(departure);
}

static bool has_awaited_mlid(const struct upkeep *upkeep)
{
    return upkeep->lacks_mlids &&
           groups_free_mlid(upkeep->fabric) < LID_MULTICAST_MIN + multicast_mlid_count(upkeep->sa);
}

static bool has_time(struct upkeep *upkeep)
{
    return upkeep->hurried || slice_has_time(&upkeep->slice);
}

/* `visit` gets the item and a copy of its key. It returns false to be given the item again. */
static void run_pass(struct upkeep *upkeep, struct pass *pass, const struct sorted *list,
                     size_t key_size,
                     bool (*visit)(struct upkeep *, const void *item, const uint8_t *key))
{
    while (pass->running && has_time(upkeep)) {
        const void *item = pass->midway  ? sorted_after(list, pass->key, key_size)
                           : list->count ? list->items[0]
                                         : NULL;
        uint8_t key[sizeof(pass->key)];

        pass->running = item != NULL;
        if (item && visit(upkeep, item, memcpy(key, item, key_size))) {
            memcpy(pass->key, key, key_size);
            pass->midway = true;
        }
    }
}

static bool check_group(struct upkeep *upkeep, const void *item, const uint8_t *mgid UNUSED)
{
    multicast_release_unnamed(upkeep->sa, item);
    wrote(upkeep);
    return true;
}

static bool check_ip_group(struct upkeep *upkeep, const void *item, const uint8_t *mgid UNUSED)
{
    group_follow_broadcast(upkeep->fabric, item);
    wrote(upkeep);
    return true;
}

static void begin_following(struct upkeep *upkeep)
{
    upkeep->policy = upkeep->fabric->policy;
    upkeep->following = true;
    upkeep->lacks_mlids = false;
    upkeep->groups_done = upkeep->groups_left_out = 0;
    upkeep->unnamed = (struct pass){.running = true};
    upkeep->ip_groups = upkeep->members = (struct pass){0};
}

static void end_following(struct upkeep *upkeep)
{
    upkeep->following = false;
    upkeep->lacks_mlids = upkeep->groups_left_out > 0;
    upkeep->ip_groups = upkeep->members = (struct pass){.running = true};
    upkeep->group_midway = false;
    if (upkeep->lacks_mlids)
        alarm_raise(&upkeep->fabric->alarms, &mlids_exhausted_alarm, 0,
                    "%zu of the partitions' groups have no MLID: the switches hold only %u",
                    upkeep->groups_left_out, multicast_mlid_count(upkeep->sa));
    else
        alarm_clear_kind(&upkeep->fabric->alarms, &mlids_exhausted_alarm);
}

/* Makes the permanent groups those that the policy names. Those that go free their MLIDs first. */
static void follow_policy(struct upkeep *upkeep)
{
    if (upkeep->policy != upkeep->fabric->policy || has_awaited_mlid(upkeep))
        begin_following(upkeep);
    if (!upkeep->following)
        return;

    const struct partitions *partitions = policy_partitions(upkeep->policy);
    size_t count =
        multicast_settings(upkeep->policy)->disable_multicast ? 0 : partitions->group_count;
    run_pass(upkeep, &upkeep->unnamed, groups_all(upkeep->fabric), GID_SIZE, check_group);
    while (upkeep->groups_done < count && has_time(upkeep)) {
        upkeep->groups_left_out +=
            !multicast_keep_named(upkeep->sa, &partitions->groups[upkeep->groups_done++]);
        wrote(upkeep);
    }
    if (!upkeep->unnamed.running && upkeep->groups_done == count)
        end_following(upkeep);
}

void upkeep_settle(struct upkeep *upkeep, uint64_t port_guid)
{
    struct departure *departure = find_departure(upkeep, port_guid);

    upkeep->hurried = true;
    follow_policy(upkeep);
    upkeep->hurried = false;
    if (departure)
        finish_departure(upkeep, departure);
}

static bool may_stay(struct upkeep *upkeep, const struct member *member)
{
    return topology_port(upkeep->fabric->topology, member->port_guid) &&
           !multicast_settings(upkeep->policy)->disable_multicast &&
           port_is_granted(upkeep->fabric, member->port_guid, member->group->settings.pkey);
}

/* Takes one member a call, since a group may be as large as the fabric. */
static bool check_member(struct upkeep *upkeep, const void *item, const uint8_t *mgid)
{
    const struct group *group = item;
    const struct member *member;

    if (upkeep->group_midway && memcmp(upkeep->group_mgid, mgid, GID_SIZE) == 0)
        member = sorted_after(&group->members, upkeep->member_guid, sizeof(upkeep->member_guid));
    else
        member = group->members.count ? group_member_at(group, 0) : NULL;
    upkeep->group_midway = member != NULL;
    if (!member)
        return true;

    memcpy(upkeep->group_mgid, mgid, GID_SIZE);
    memcpy(upkeep->member_guid, member->guid, sizeof(upkeep->member_guid));
    if (!may_stay(upkeep, member)) {
        multicast_leave(upkeep->sa, member, ALL_JOIN_STATES);
        wrote(upkeep);
    }
    return false;
}

static bool check_subscription(struct upkeep *upkeep, const void *item UNUSED, const uint8_t *key)
{
    if (!topology_port(upkeep->fabric->topology, ib_get(key, SUBSCRIPTION_PORT))) {
        subscriptions_erase(upkeep->fabric, key);
        wrote(upkeep);
    }
    return true;
}

static bool check_lease(struct upkeep *upkeep, const void *item, const uint8_t *key)
{
    struct service service = *(const struct service *)item;

    if (service.expires <= upkeep->now) {
        services_erase(upkeep->fabric, key);
        wrote(upkeep);
        return true;
    }
    upkeep->leases_due = MIN(upkeep->leases_due, MAX(service.expires, upkeep->now + LEASE_GRAIN));
    if (upkeep->restating && service.expires != NEVER) {
        service.remaining = service.expires - upkeep->now;
        services_put(upkeep->fabric, &service);
        wrote(upkeep);
    }
    return true;
}

static void count_new_leases(struct upkeep *upkeep)
{
    usec_t first = services_count_leases(upkeep->fabric, upkeep->now);

    upkeep->leases_due = MIN(upkeep->leases_due, first);
}

static void keep_leases(struct upkeep *upkeep)
{
    if (!upkeep->leases.running && upkeep->now >= upkeep->leases_due)
        upkeep->leases = (struct pass){.running = true};
    if (upkeep->leases.running && !upkeep->leases.midway)
        upkeep->leases_due = NEVER;
    run_pass(upkeep, &upkeep->leases, services_all(upkeep->fabric), SERVICE_KEY_SIZE, check_lease);
    upkeep->restating &= upkeep->leases.running;
    count_new_leases(upkeep);
}

usec_t upkeep_step(struct upkeep *upkeep, usec_t now)
{
    upkeep->now = now;
    upkeep->slice = (struct slice){0};
    count_new_leases(upkeep);
    if (!upkeep->sa->leading)
        return NEVER;

    follow_policy(upkeep);
    run_pass(upkeep, &upkeep->ip_groups, groups_all(upkeep->fabric), GID_SIZE, check_ip_group);
    while (upkeep->departures && has_time(upkeep)) {
        assert(!upkeep->departures->hh.prev);
        finish_departure(upkeep, upkeep->departures);
    }
    keep_leases(upkeep);
    run_pass(upkeep, &upkeep->members, groups_all(upkeep->fabric), GID_SIZE, check_member);
    run_pass(upkeep, &upkeep->subscriptions, subscriptions_all(upkeep->fabric),
             SUBSCRIPTION_KEY_SIZE, check_subscription);
    return upkeep->slice.over ? now : upkeep->leases_due;
}
