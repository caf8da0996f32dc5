/* `smctl groups` and `services`: what hosts have registered with the SA. */
#include <arpa/inet.h>

#include "smd/control/walk.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/services/services.h"

/* The last item listed. Keys, unlike indexes, stay good while the lists change. */
struct cursor {
    bool started;
    uint8_t key[MAX(GID_SIZE, SERVICE_KEY_SIZE)];
    bool within; /* some of that group's members are still to come, after `member` */
    uint8_t member[8];
};

static const void *next_item(const struct sorted *list, struct cursor *cursor, size_t key_size)
{
    const void *item = list->count ? list->items[0] : NULL;

    if (cursor->started)
        item = sorted_after(list, cursor->key, key_size);
    if (item)
        memcpy(cursor->key, item, key_size);
    cursor->started |= item != NULL;
    return item;
}

static json_t *json_gid(const uint8_t *gid)
{
    char text[INET6_ADDRSTRLEN];

    return json_string(inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

static json_t *name_of_port(const struct fabric *fabric, uint64_t guid)
{
    const struct port *port = topology_port(fabric->topology, guid);

    return json_text(port ? node_name(fabric->policy, port->node).text : NULL);
}

static json_t *describe_group(const struct group *group)
{
    const struct group_settings *settings = &group->settings;
    json_t *row = json_object();

    put(row, "mgid", json_gid(group->mgid));
    put(row, "mlid", json_hex16(settings->mlid));
    put(row, "pkey", json_hex16(settings->pkey));
    put_number(row, "mtu", mtu_bytes(settings->mtu));
    put(row, "rate_gbps", json_rate(settings->rate));
    put_number(row, "sl", settings->sl);
    put_flag(row, "permanent", settings->permanent);
    put_number(row, "members", group->members.count);
    return row;
}

static json_t *describe_member(const struct fabric *fabric, const struct member *member)
{
    static const char *const states[] = {"full", "non-member", "send-only", "send-only-full"};
    json_t *row = json_object();
    char joined[64] = "";

    for (size_t bit = 0; bit < COUNT_OF(states); bit++)
        if (member->join_state & 1U << bit)
            snprintf(joined + strlen(joined), sizeof(joined) - strlen(joined), "%s%s",
                     joined[0] ? "+" : "", states[bit]);
    put(row, "mgid", json_gid(member->group->mgid));
    put(row, "mlid", json_hex16(member->group->settings.mlid));
    put(row, "name", name_of_port(fabric, member->port_guid));
    put(row, "guid", json_hex(ib_get(member->guid, IB_FIELD(0, 64))));
    put_text(row, "join", joined);
    put_flag(row, "proxy", member->proxy);
    return row;
}

/* Takes one step. Returns false at the end of the last group. */
static bool list_member(struct call *call, json_t *rows)
{
    struct cursor *cursor = call->state;
    const struct group *group = cursor->within ? groups_find(call->fabric, cursor->key) : NULL;
    const struct member *member =
        group ? sorted_after(&group->members, cursor->member, sizeof(cursor->member)) : NULL;

    if (!member) {
        if (!(group = next_item(groups_all(call->fabric), cursor, GID_SIZE)))
            return false;
        member = group->members.count ? group_member_at(group, 0) : NULL;
    }
    cursor->within = member != NULL;
    if (member) {
        memcpy(cursor->member, member->guid, sizeof(cursor->member));
        add_row(call, rows, describe_member(call->fabric, member));
    }
    return true;
}

static bool list_group(struct call *call, json_t *rows)
{
    const struct group *group = next_item(groups_all(call->fabric), call->state, GID_SIZE);

    if (group)
        add_row(call, rows, describe_group(group));
    return group != NULL;
}

static bool list_service(struct call *call, json_t *rows)
{
    const struct service *service =
        next_item(services_all(call->fabric), call->state, SERVICE_KEY_SIZE);
    char name[IB_FIELD_WIDTH(SR_NAME) / 8 + 1] = "";

    if (!service)
        return false;
    memcpy(name, service->record + IB_FIELD_BYTE(SR_NAME), sizeof(name) - 1);

    usec_t left = service->remaining;
    if (service->counting && left != NEVER)
        left = MAX(service->expires - call->now, 0);

    json_t *row = json_object();
    put_text(row, "name", name);
    put(row, "id", json_hex(ib_get(service->record, SR_ID)));
    put(row, "gid", json_gid(service->record + IB_FIELD_BYTE(SR_GID)));
    put(row, "pkey", json_hex16((uint16_t)ib_get(service->record, SR_PKEY)));
    put(row, "owner", name_of_port(call->fabric, service->owner));
    put(row, "lease_ms", json_duration(left));
    add_row(call, rows, row);
    return true;
}

static void list_slice(struct call *call, const char *key, bool (*step)(struct call *, json_t *))
{
    json_t *rows = json_array();
    bool more = true;

    for (struct slice slice = {0}; more && part_has_room(rows, &slice);)
        more = step(call, rows);
    send_rows(call, key, rows, !more);
}

static void run_groups(struct call *call)
{
    if (call_flag(call, "members"))
        list_slice(call, "members", list_member);
    else
        list_slice(call, "groups", list_group);
}

static void run_services(struct call *call)
{
    list_slice(call, "services", list_service);
}

const struct command groups_command = {
    .name = "groups",
    .run = run_groups,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct cursor),
    .reads_replica = true,
};
const struct command services_command = {
    .name = "services",
    .run = run_services,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct cursor),
    .reads_replica = true,
};
