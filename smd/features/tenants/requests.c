#include "smd/features/tenants/requests.h"

#include "smd/control/list.h"
#include "smd/features/partitions/whole.h"
#include "smd/features/tenants/arguments.h"
#include "smd/ib/mgid.h"

static bool read_flag(struct call *call, const json_t *object, const char *name, bool *flag)
{
    const json_t *value = json_object_get(object, name);

    *flag = json_is_true(value);
    return !value || json_is_boolean(value) ||
           outcome_refuse(call, CHANGE_INVALID, "%s must be true or false", name);
}

static bool read_members(struct call *call, struct tenant_change *change, const char *name)
{
    const json_t *list = json_object_get(call->arguments, name);

    if (list && !json_is_array(list))
        return outcome_refuse(call, CHANGE_INVALID, "%s must be an array", name);
    change->members = xreallocarray(change->members, change->count + json_array_size(list) + 1,
                                    sizeof(*change->members));
    FOR_EACH_ITEM (item, list) {
        struct member_change *member = &change->members[change->count++];
        const char *guid = json_is_string(item) ? json_string_value(item) : text_of(item, "guid");

        *member = (struct member_change){.remove = strcmp(name, "remove") == 0};
        if (!parse_guid(guid, &member->guid))
            return outcome_refuse(call, CHANGE_INVALID, "bad GUID '%.64s': use 16 hex digits",
                                  guid);
        if (!read_flag(call, item, "limited", &member->limited) ||
            !read_flag(call, item, "index0", &member->index0))
            return false;
    }
    return true;
}

/* A GUID that is in both lists is removed. */
static bool read_change(struct call *call, struct tenant_change *change)
{
    const json_t *arguments = call->arguments;
    bool ipoib;

    change->name = call_text(call, "name");
    if (!change->name && json_object_get(arguments, "name"))
        return outcome_refuse(call, CHANGE_INVALID, "name must be a text");
    if (!read_flag(call, arguments, "ipoib", &ipoib))
        return false;
    if (json_object_get(arguments, "ipoib"))
        change->ipoib = ipoib;
    return read_pkey_argument(call, "pkey", &change->pkey) && read_value_arguments(call, change) &&
           read_flag(call, arguments, "create", &change->create) &&
           read_flag(call, arguments, "replace", &change->replace) &&
           read_flag(call, arguments, "vanish", &change->vanish) &&
           read_flag(call, arguments, "delete", &change->delete) &&
           read_members(call, change, "add") && read_members(call, change, "remove");
}

static void run_change(struct call *call)
{
    static const char *const kinds[] = {
        [CHANGE_INVALID] = "invalid",           [CHANGE_NOT_FOUND] = "not-found",
        [CHANGE_CONFLICT] = "conflict",         [CHANGE_UNAVAILABLE] = "unavailable",
        [CHANGE_NOT_IN_FORCE] = "not-in-force",
    };
    const struct outcome *outcome = call->state;

    if (!outcome_step(call, read_change))
        return;
    if (outcome->failure)
        call_done(call, json_pack("{s{ss so}}", "error", "kind", kinds[outcome->failure], "text",
                                  json_text(outcome->error.text)));
    else
        call_done_with_result(call);
}

const struct command partition_change_command = {
    .name = "partition change",
    .run = run_change,
    .on_master = true,
    .timeout = CHANGE_TIMEOUT,
    .state_size = sizeof(struct outcome),
    .release = outcome_release,
};

struct reading {
    struct policy *policy;
    uint16_t pkey; /* or 0 for all */
    size_t cursor;
    bool at_members;
    struct member_cursor members;
};

static const char *membership_word(enum membership membership)
{
    return membership == MEMBER_NONE ? NULL : membership == MEMBER_LIMITED ? "limited" : "full";
}

/* The file gives an MTU and a rate only to groups. */
static json_t *json_partition(const struct fabric *fabric, const struct policy *policy,
                              const struct partition *partition)
{
    const struct tenant *tenant = partition_tenant(fabric, partition);
    struct policy_port anyone = {.type = NODE_ADAPTER};
    uint8_t mgid[GID_SIZE];

    mgid_broadcast_in(partition->pkey, mgid);

    const struct policy_group *group = tenant ? NULL : policy_group(policy, mgid);
    uint8_t mtu = group ? group->mtu : partition->mtu, rate = group ? group->rate : partition->rate;
    return json_pack("{so so ss sb so so si ss?}", "name", json_text(partition->name), "pkey",
                     json_hex16(partition->pkey), "source", tenant ? "command" : "file", "ipoib",
                     partition->ipoib, "mtu", mtu ? json_integer(mtu_bytes(mtu)) : json_null(),
                     "rate", rate ? json_rate(rate) : json_null(), "sl", partition->sl, "all",
                     membership_word(tenant ? MEMBER_NONE
                                            : policy_membership(policy, &anyone, partition->pkey)));
}

/* These two add a row, and return whether there may be more. */

static bool add_partition(const struct fabric *fabric, struct reading *reading, json_t *rows)
{
    const struct partition *partition =
        reading->pkey ? partition_find(fabric, reading->pkey)
                      : partitions_next(fabric, reading->policy, &reading->cursor);

    if (partition)
        json_array_append_new(rows, json_partition(fabric, reading->policy, partition));
    return partition && !reading->pkey;
}

static bool add_member(const struct fabric *fabric, struct reading *reading, json_t *rows)
{
    struct listed_member member;

    if (!partitions_next_member(fabric, reading->policy, reading->pkey, &reading->members, &member))
        return false;
    json_array_append_new(rows,
                          json_pack("{so so ss sb}", "pkey", json_hex16(member.partition->pkey),
                                    "guid", json_hex(member.guid), "membership",
                                    membership_word(member.membership), "index0", member.index0));
    return true;
}

static bool start_reading(struct call *call, struct reading *reading)
{
    const json_t *pkey = json_object_get(call->arguments, "pkey");
    json_int_t number = json_integer_value(pkey);

    if (pkey && (number < 0 || number > UINT16_MAX || !(number & PKEY_BASE)))
        return call_fail(call, "bad P_Key: use a number from 0x0001 to 0x7fff");
    reading->pkey = number & PKEY_BASE;
    reading->policy = policy_hold(call->fabric->policy);
    return true;
}

static void run_read(struct call *call)
{
    struct reading *reading = call->state;
    struct slice slice = {0};
    bool more = true;

    if (!reading->policy && !start_reading(call, reading))
        return;

    json_t *partitions = json_array(), *members = json_array();
    json_t *part = json_pack("{so so}", "partitions", partitions, "members", members);
    while (!reading->at_members && slice_has_time(&slice))
        reading->at_members = !add_partition(call->fabric, reading, partitions);
    while (reading->at_members && more && slice_has_time(&slice))
        more = call_flag(call, "members") && add_member(call->fabric, reading, members);
    if (more)
        call_part(call, part);
    else
        call_done(call, part);
}

/* A program acts on what it reads, so an answer that may be out of date is worse than none. */
static void prepare_read(struct call *call)
{
    const struct manager_status *status = call->status;

    if (!status->self->in_sync && !status->master)
        call_fail_for_now(call, "no node of the cluster is master");
    else
        call_send_to(call, status->self->in_sync ? NULL : status->master->name);
}

static void release_reading(void *state)
{
    policy_free(((struct reading *)state)->policy);
}

const struct command partition_read_command = {
    .name = "partition read",
    .prepare = prepare_read,
    .run = run_read,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct reading),
    .release = release_reading,
};
