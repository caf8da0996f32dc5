#include "smd/features/tenants/outcome.h"

#include <stdarg.h>

#include "smd/features/history/recorder.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/partitions/progress.h"
#include "smd/features/partitions/settings.h"
#include "smd/features/partitions/whole.h"
#include "smd/features/tenants/state.h"
#include "smd/sa/access.h"

#define GUIDS_IN_EVENT 4

bool outcome_refuse(struct call *call, enum change_failure failure, const char *format, ...)
{
    struct outcome *outcome = call->state;
    va_list args;

    va_start(args, format);
    vsnprintf(outcome->error.text, sizeof(outcome->error.text), format, args);
    va_end(args);
    outcome->failure = failure;
    return false;
}

void outcome_release(void *state)
{
    free(((struct outcome *)state)->effect.touched.guids);
}

static struct phrase author_of(const struct call *call)
{
    const char *claimed = call_text(call, "by");
    struct phrase user =
        call->uid == NO_USER ? phrase_of("an unknown user") : phrase_of("uid %" PRIu32, call->uid);
    struct phrase author = !claimed ? phrase_of("%s on %s", user.text, call->asked)
                           : call->uid == NO_USER
                               ? phrase_of("%.64s on %s", claimed, call->asked)
                               : phrase_of("%.64s (%s) on %s", claimed, user.text, call->asked);

    make_printable(author.text);
    return author;
}

static void describe_members(struct reader *text, const struct tenant_change *change, bool removed,
                             size_t count)
{
    size_t shown = 0;

    if (count == 0)
        return;
    reader_emit(text, "; %s %zu", removed ? "removed" : "added", count);
    for (size_t i = 0; i < change->count && shown <= GUIDS_IN_EVENT; i++) {
        const struct member_change *member = &change->members[i];

        if (member->remove != removed || (i > 0 && member->host && member->host == member[-1].host))
            continue;
        reader_emit(text, shown++ ? ", " : ": ");
        if (shown > GUIDS_IN_EVENT)
            reader_emit(text, "...");
        else if (member->host)
            reader_emit(text, "%.64s", member->host);
        else
            reader_emit(text, GUID_FORMAT, member->guid);
        if (shown <= GUIDS_IN_EVENT)
            reader_emit(text, "%s%s", member->limited ? " limited" : "",
                        member->index0 ? " at index 0" : "");
    }
}

static char *describe(const struct tenant *tenant, const struct tenant_change *change,
                      const struct change_effect *effect)
{
    const struct partition *partition = &tenant->partition;
    struct reader text = {0};

    reader_emit(&text, "partition %s (0x%04x) %s by %s", partition->name, partition->pkey,
                !tenant_exists(tenant) ? "deleted"
                : effect->existed      ? "changed"
                                       : "created",
                change->by);
    if (effect->configured)
        reader_emit(&text, "; ipoib %s, mtu %u, rate %s, sl %u", partition->ipoib ? "on" : "off",
                    mtu_bytes(partition->mtu ? partition->mtu : GROUP_DEFAULT_MTU),
                    rate_name(partition->rate ? partition->rate : GROUP_DEFAULT_RATE),
                    partition->sl);
    describe_members(&text, change, false, effect->added);
    describe_members(&text, change, true, effect->removed);
    return make_printable(reader_finish(&text));
}

static json_t *json_member(const struct fabric *fabric, uint64_t guid)
{
    return json_pack("{so so}", "guid", json_hex(guid), "name",
                     json_name_at(fabric, guid_owner(fabric, guid).port_guid));
}

static json_t *start_result(const struct fabric *fabric, const struct tenant_change *change,
                            const struct change_effect *effect)
{
    const struct tenant *tenant = tenant_find(fabric, change->pkey);
    bool exists = tenant_exists(tenant);
    json_t *ports = json_array();

    for (size_t i = 0; i < change->count; i++)
        if (change->members[i].host && !change->members[i].remove)
            json_array_append_new(ports, json_member(fabric, change->members[i].guid));
    return json_pack(
        "{so so sb sb sb sI so s[] s[]}", "name",
        json_text(tenant && tenant->record ? tenant->partition.name : NULL), "pkey",
        json_hex16(change->pkey), "existed", effect->existed, "exists", exists, "changed",
        exists != effect->existed || effect->configured || effect->added || effect->removed,
        "members", (json_int_t)(tenant ? tenant->member_count : 0), "ports", ports, "unreachable",
        "warnings");
}

static void begin(struct call *call, struct tenant_change *change)
{
    struct outcome *outcome = call->state;
    struct follow *follow = &tenants_state(call->sm)->follow;
    struct phrase author = author_of(call);

    change->by = author.text;
    change->time_ms = call->env->wall_clock_ms ? (uint64_t)MAX(call->env->wall_clock_ms(), 0) : 0;
    outcome->pkey = change->pkey;
    outcome->failure = tenant_change_make(call->fabric, change, &outcome->effect, &outcome->error);
    if (!outcome->failure)
        call->result = start_result(call->fabric, change, &outcome->effect);
    if (flag_of(call->result, "changed")) {
        char *text = describe(tenant_find(call->fabric, change->pkey), change, &outcome->effect);

        /* The event is in the change's own commit, so no failover keeps one without the other. */
        history_write(call->control, (int64_t)change->time_ms, text);
        log_info("%s", text);
        free(text);
    }
    change->by = NULL;
    /* As a rule, the groups and services then change in the same commit. */
    outcome->followed = follow_goal(follow);
    follow_step(follow, call->sm);
}

static struct phrase member_phrase(const struct fabric *fabric, uint64_t guid)
{
    const struct port *port = topology_port(fabric->topology, guid);

    return port ? phrase_of("%.200s (" GUID_FORMAT ")", port_name(fabric->policy, port).text, guid)
                : phrase_of(GUID_FORMAT, guid);
}

static bool is_unenforced(const struct policy *policy, const struct port *port)
{
    return port && port->peer && !port_is_end(port->peer) && port->peer->pkey_count &&
           partitions_settings(policy)->part_enforce &&
           !ib_get(port->peer->info, PI_ENFORCE_INBOUND) &&
           !ib_get(port->peer->info, PI_ENFORCE_OUTBOUND);
}

static void judge_isolation(struct call *call, uint64_t guid)
{
    struct outcome *outcome = call->state;
    const struct fabric *fabric = call->fabric;
    struct policy_port who = policy_port_of(fabric, guid);

    if (!tenant_member_counts(tenant_member_find(fabric, outcome->pkey, guid)))
        return;
    if (policy_membership(fabric->policy, &who, PKEY_DEFAULT) > MEMBER_LIMITED && !outcome->open++)
        outcome->first_open = guid;
    if (is_unenforced(fabric->policy, topology_port(call->sm->sweep->view->topology, guid)) &&
        !outcome->unenforced++)
        outcome->first_unenforced = guid;
}

static void judge(struct call *call, uint64_t guid, enum pkey_progress progress)
{
    struct outcome *outcome = call->state;
    const struct fabric *fabric = call->fabric;

    if (progress == PKEY_ABSENT || progress == PKEY_UNREACHABLE) {
        json_t *row = json_member(fabric, guid);

        put_text(row, "why",
                 progress == PKEY_UNREACHABLE            ? "it or its switch does not answer"
                 : topology_node(fabric->topology, guid) ? "that is a node's GUID, and no port's"
                                                         : "it is not on the fabric");
        json_array_append_new(json_object_get(call->result, "unreachable"), row);
    } else if (progress != PKEY_IN_FORCE && outcome->failed++ < GUIDS_IN_EVENT) {
        size_t length = strlen(outcome->error.text);

        snprintf(outcome->error.text + length, sizeof(outcome->error.text) - length, "; %s %s",
                 member_phrase(fabric, guid).text,
                 progress == PKEY_NO_ROOM ? "has no room in its P_Key table"
                                          : "or its switch port does not take it");
    }
    judge_isolation(call, guid);
}

static void add_warnings(struct call *call)
{
    const struct outcome *outcome = call->state;
    const struct fabric *fabric = call->fabric;
    const struct partition *partition = partition_find(fabric, outcome->pkey);
    json_t *warnings = json_object_get(call->result, "warnings");
    struct policy_group group;

    if (outcome->open)
        append_text(warnings,
                    "not isolated: %zu of these ports, such as %s, can reach every other as full "
                    "members of the default partition. To prevent that, apply a partitions file "
                    "with 'Default=0x7fff, ipoib : ALL=limited ;'",
                    outcome->open, member_phrase(fabric, outcome->first_open).text);
    if (outcome->unenforced)
        append_text(warnings,
                    "no switch enforces the partitions of %zu of these ports, such as %s: its "
                    "switch port cannot, or has too small a P_Key table",
                    outcome->unenforced, member_phrase(fabric, outcome->first_unenforced).text);
    if (partition && partition_sl(fabric->policy, partition) != partition->sl)
        append_text(warnings, "partition %s uses SL 0: its sl needs 'qos TRUE'", partition->name);
    if (tenant_broadcast_group(fabric, outcome->pkey, &group) && !groups_find(fabric, group.mgid))
        append_text(warnings, "IPoIB does not work in partition %s: %s", partition->name,
                    partitions_settings(fabric->policy)->groups_apply ? "no MLID is free"
                                                                      : "disable_multicast is set");
}

static bool await(struct call *call)
{
    struct outcome *outcome = call->state;
    const struct guid_list *touched = &outcome->effect.touched;
    struct slice slice = {0};

    if (tenants_state(call->sm)->follow.passes < outcome->followed || !call_is_committed(call))
        return false;
    for (; outcome->checked < touched->count; outcome->checked++) {
        uint64_t guid = touched->guids[outcome->checked];
        enum pkey_progress progress = pkeys_progress(call->sm->sweep, guid, outcome->pkey);

        if (progress == PKEY_PENDING && call->now - call->began > SECOND)
            call_progress(call, "committed; writing to " GUID_FORMAT, guid);
        if (progress == PKEY_PENDING || !slice_has_time(&slice))
            return false;
        judge(call, guid, progress);
    }
    add_warnings(call);
    if (outcome->failed) {
        struct error ports = outcome->error;

        outcome_refuse(call, CHANGE_NOT_IN_FORCE,
                       "the change is committed, but not in force in %zu port%s%s", outcome->failed,
                       outcome->failed == 1 ? "" : "s", ports.text);
    }
    return true;
}

bool outcome_step(struct call *call, change_reader *read)
{
    const struct outcome *outcome = call->state;
    struct tenant_change change = TENANT_CHANGE_INIT;

    /* Before that, no host can be found by its name, and each change would set the sweep back. */
    if (!call->result && !subnet_is_up(call->sm->sweep)) {
        call_progress(call, "waiting for the subnet to come up");
        return false;
    }
    if (!call->result && read(call, &change))
        begin(call, &change);
    free(change.members);
    return outcome->failure || await(call);
}
