#include "smd/features/multicast/commands.h"

#include "smd/control/list.h"
#include "smd/control/metrics.h"
#include "smd/features/multicast/groups.h"

static void group_columns(struct row *row, const void *item)
{
    const struct group *group = item;

    COLUMN(row, "mgid", "MGID", json_gid(group->mgid));
    COLUMN(row, "mlid", "MLID", json_hex16(group->settings.mlid));
    COLUMN(row, "pkey", "P_KEY", json_hex16(group->settings.pkey));
    COLUMN(row, "mtu", "MTU", json_integer(mtu_bytes(group->settings.mtu)));
    COLUMN(row, "rate_gbps", "GBIT/S", json_rate(group->settings.rate));
    COLUMN(row, "sl", "SL", json_integer(group->settings.sl));
    COLUMN(row, "permanent", "PERMANENT", json_boolean(group->settings.permanent));
    COLUMN(row, "members", "MEMBERS", json_integer((json_int_t)group->members.count));
}

static const void *next_group(struct call *call)
{
    return walk_next_item(call, groups_all(call->fabric), GID_SIZE);
}

static json_t *json_join_state(uint8_t join_state)
{
    static const char *const states[] = {"full", "non-member", "send-only", "send-only-full"};
    char joined[64] = "";

    for (size_t bit = 0; bit < COUNT_OF(states); bit++)
        if (join_state & 1U << bit)
            snprintf(joined + strlen(joined), sizeof(joined) - strlen(joined), "%s%s",
                     joined[0] ? "+" : "", states[bit]);
    return json_string(joined);
}

static void member_columns(struct row *row, const void *item)
{
    const struct group_member *member = item;

    COLUMN(row, "mgid", "MGID", json_gid(member->group->mgid));
    COLUMN(row, "mlid", "MLID", json_hex16(member->group->settings.mlid));
    COLUMN(row, "name", "NODE", json_name_at(row->fabric, member->port_guid));
    COLUMN(row, "guid", "GUID", json_hex(ib_get(member->guid, IB_FIELD(0, 64))));
    COLUMN(row, "join", "JOIN", json_join_state(member->join_state));
    COLUMN(row, "proxy", "PROXY", json_boolean(member->proxy));
}

/* The cursor's key is the MGID, and then the group member's GUID. */
static const void *next_member(struct call *call)
{
    uint8_t *key = call->cursor.key;
    const struct group *group = call->cursor.started ? groups_find(call->fabric, key) : NULL;
    const struct group_member *member =
        group ? sorted_after(&group->members, key + GID_SIZE, sizeof(member->guid)) : NULL;

    while (!member && (group = next_group(call)))
        member = group->members.count ? group_member_at(group, 0) : NULL;
    if (member)
        memcpy(key + GID_SIZE, member->guid, sizeof(member->guid));
    return member;
}

static const struct list group_list = {"groups", group_columns, next_group, NULL};
static const struct list member_list = {"members", member_columns, next_member, NULL};

static void run(struct call *call)
{
    list_send(call, call_flag(call, "members") ? &member_list : &group_list);
}

static void show(const struct cli *cli, const json_t *result)
{
    list_print(cli, cli_flag(cli, "members") ? &member_list : &group_list, result);
}

static const struct command groups_command = {
    .name = "groups",
    .topic = TOPIC_LISTS,
    .usage = "[FILTER] [--members]",
    .summary = "list the multicast groups, or their members",
    .help = FILTER_HELP "  smctl groups\n  smctl groups --members host7\n",
    .show = show,
    .list = &group_list,
    .run = run,
    .changes_nothing = true,
};

static size_t mlid_capacity(const struct topology *topology)
{
    size_t count, capacity = LID_MULTICAST_MAX - LID_MULTICAST_MIN + 1;
    struct node *const *nodes = topology_nodes(topology, &count);

    for (size_t i = 0; i < count; i++) {
        size_t own = ib_get(nodes[i]->switch_info, SI_MULTICAST_CAP);

        if (nodes[i]->type == NODE_SWITCH && own)
            capacity = MIN(capacity, own);
    }
    return capacity;
}

static void write_metrics(struct metrics *page)
{
    const struct fabric *fabric = page->fabric;
    size_t mlids = 0;

    for (unsigned mlid = LID_MULTICAST_MIN; mlid <= groups_top_mlid(fabric); mlid++)
        mlids += groups_on_mlid(fabric, (uint16_t)mlid) != NULL;
    metric_gauge(page, "multicast_groups", "Multicast groups.", (double)groups_all(fabric)->count);
    metric_gauge(page, "multicast_members", "Memberships of multicast groups.",
                 (double)groups_member_count(fabric));
    metric_gauge(page, "mlids_used", "Multicast LIDs in use.", (double)mlids);
    metric_gauge(page, "mlids_capacity", "Multicast LIDs that the smallest switch can hold.",
                 (double)mlid_capacity(fabric->topology));
}

const struct control_feature multicast_control = {
    .commands = LIST_OF(command, &groups_command),
    .metrics = write_metrics,
};
