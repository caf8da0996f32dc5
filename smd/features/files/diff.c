/* config diff: what applying this node's files would change. */
#include "base/bits.h"
#include "smd/config/name_map.h"
#include "smd/config/settings.h"
#include "smd/config/unseen.h"
#include "smd/control/list.h"
#include "smd/features/files/change.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/lids/lids.h"
#include "smd/features/multicast/group_values.h"
#include "smd/features/partitions/partitions.h"
#include "smd/ib/mgid.h"
#include "smd/sa/access.h"
#include "smd/topology/capacity.h"

#define GUIDS_PER_ROUND 8192

struct tally {
    size_t count;
    char *example;
};

struct diff {
    struct candidate candidate;
    struct policy *from; /* NULL until the candidate is parsed */
    const struct policy *to;
    bool partitions_differ;
    size_t links_reset, ports_rejoining;

    /* Where the new policy does not fit the fabric. */
    struct guid_list members; /* that `to` lists */
    size_t looked_up;         /* of those, and then of its roots */
    struct unseen unseen_members, unseen_roots;
    struct tally misnamed; /* ports that are listed by their node's GUID */
    struct tally stranded; /* members of groups that change, which cannot be made to rejoin */
    /* By P_Key: IPoIB's broadcast group if it is new or changes, and the ports too slow for it. */
    const struct policy_group *groups[PKEY_BASE + 1];
    struct tally shut_out[PKEY_BASE + 1];
};

static void find_changed_broadcasts(struct diff *diff)
{
    const struct policy *from = diff->from, *to = diff->to;

    for (size_t i = 0; i < policy_partitions(to)->group_count; i++)
        if (mgid_is_broadcast(policy_partitions(to)->groups[i].mgid))
            diff->groups[policy_partitions(to)->groups[i].pkey & PKEY_BASE] =
                &policy_partitions(to)->groups[i];
    for (size_t i = 0; i < policy_partitions(from)->group_count; i++) {
        const struct policy_group *old = &policy_partitions(from)->groups[i];
        const struct policy_group **group = &diff->groups[old->pkey & PKEY_BASE];

        if (*group && mgid_is_broadcast(old->mgid) && old->rate == (*group)->rate &&
            old->mtu == (*group)->mtu)
            *group = NULL;
    }
}

static bool is_misnamed(const struct diff *diff, const struct fabric *fabric,
                        const struct port *port)
{
    return policy_lists_guid(diff->to, port->node->guid) &&
           !topology_port(fabric->topology, port->node->guid) &&
           !policy_lists_guid(diff->to, port->guid);
}

/* `pkeys` are those that the new policy gives this end port. */
static void check_fit(struct diff *diff, const struct fabric *fabric, const struct port *port,
                      const struct pkey_set *pkeys)
{
    if (port->node->type == NODE_SWITCH || !port->peer)
        return;
    if (is_misnamed(diff, fabric, port) && diff->misnamed.count++ == 0)
        diff->misnamed.example =
            xasprintf(GUID_FORMAT " for %s, which is " GUID_FORMAT, port->node->guid,
                      port_name(fabric->policy, port).text, port->guid);

    struct capacity link = link_capacity(port);
    for (size_t i = 0; i < pkeys->count; i++) {
        uint16_t base = pkeys->pkeys[i] & PKEY_BASE;
        const struct policy_group *group = diff->groups[base];
        bool both_kinds = i > 0 && (pkeys->pkeys[i - 1] & PKEY_BASE) == base;

        if (group && !both_kinds &&
            (rate_compare(link.rate, group->rate) < 0 || link.mtu < group->mtu) &&
            diff->shut_out[base].count++ == 0)
            diff->shut_out[base].example =
                xasprintf("%s, with %s Gb/s and MTU %u", port_name(fabric->policy, port).text,
                          rate_name(link.rate), mtu_bytes(link.mtu));
    }
}

/* A port that is absent keeps its LID. A node's GUID among the members has its own warning. */
static bool was_seen(const struct fabric *fabric, uint64_t guid)
{
    return guid_owner(fabric, guid).port_guid || lids_of(fabric, guid).lid ||
           topology_node(fabric->topology, guid);
}

/* Looks for some more of the GUIDs that the new policy lists. Returns whether that was all. */
static bool look_up_guids(struct diff *diff, const struct fabric *fabric)
{
    const struct guid_list *members = &diff->members, *roots = policy_root_guids(diff->to);
    size_t node_count, count = members->count + roots->count;
    size_t end = MIN(diff->looked_up + GUIDS_PER_ROUND, count);

    topology_nodes(fabric->topology, &node_count);
    if (node_count == 0)
        return true;
    for (size_t i = diff->looked_up; i < end; i++) {
        bool is_member = i < members->count;
        uint64_t guid = is_member ? members->guids[i] : roots->guids[i - members->count];

        if (!was_seen(fabric, guid))
            unseen_add(is_member ? &diff->unseen_members : &diff->unseen_roots, guid);
    }
    diff->looked_up = end;
    return end == count;
}

static const char *ports_such_as(const struct tally *tally)
{
    return tally->count == 1 ? "port:" : "ports, such as";
}

static json_t *fit_warnings(const struct diff *diff)
{
    const struct partitions *partitions = policy_partitions(diff->to);
    const struct tally *tally = &diff->misnamed;
    json_t *lines = json_array();

    if (diff->unseen_members.count)
        append_text(lines, "%s", unseen_warning(&diff->unseen_members, "the partitions list").text);
    if (diff->unseen_roots.count)
        append_text(lines, "%s", unseen_warning(&diff->unseen_roots, "the root file lists").text);
    if (policy_names(diff->from)->count && !policy_names(diff->to)->count)
        append_text(lines, "the name map has become empty, where the cluster's has %zu",
                    policy_names(diff->from)->count);
    if (policy_root_guids(diff->from)->count && !policy_root_guids(diff->to)->count)
        append_text(lines, "the root file has become empty, where the cluster's has %zu",
                    policy_root_guids(diff->from)->count);
    if (tally->count)
        append_text(lines,
                    "the partitions give a node's GUID, which has no effect, for %zu "
                    "%s %s",
                    tally->count, ports_such_as(tally), tally->example);
    tally = &diff->stranded;
    if (tally->count)
        append_text(lines,
                    "groups would change, so IPoIB must be restarted where smd cannot "
                    "ask for a reregistration, on %zu %s %s",
                    tally->count, ports_such_as(tally), tally->example);
    for (size_t i = 0; i < partitions->count; i++) {
        const struct partition *partition = &partitions->list[i];
        const struct policy_group *group = diff->groups[partition->pkey];

        tally = &diff->shut_out[partition->pkey];
        if (tally->count)
            append_text(lines,
                        "IPoIB in partition %s needs %s Gb/s and MTU %u, which shuts "
                        "out %zu %s %s",
                        partition->name, rate_name(group->rate), mtu_bytes(group->mtu),
                        tally->count, ports_such_as(tally), tally->example);
    }
    return lines;
}

static json_t *changed_settings(const struct diff *diff)
{
    json_t *list = json_array();

    for (const struct key *key = keys_all(); key->name; key++) {
        if (key->scope != SCOPE_CLUSTER)
            continue;
        char *from = settings_value(settings_of(diff->from), key);
        char *to = settings_value(settings_of(diff->to), key);
        bool secret = key->type == &type_secret;

        if (strcmp(from, to) != 0)
            json_array_append_new(
                list, json_pack("{ss ss ss ss?}", "key", key->name, "from", secret ? HIDDEN : from,
                                "to", secret ? HIDDEN : to, "writes_to", key->writes_to));
        free(from);
        free(to);
    }
    return list;
}

/* Lists those of `policy` that `other` lacks. */
static void add_partitions(json_t *list, const struct policy *policy, const struct policy *other,
                           const char *change)
{
    for (size_t i = 0; i < policy_partitions(policy)->count; i++) {
        const struct partition *partition = &policy_partitions(policy)->list[i];

        if (!policy_partition(other, partition->pkey))
            json_array_append_new(list,
                                  json_pack("{so so ss}", "name", json_text(partition->name),
                                            "pkey", json_hex16(partition->pkey), "change", change));
    }
}

static_assert(sizeof(struct policy_group) == 32, "no padding, for memcmp");

/* Lists those of `policy` that `other` lacks, and with `altered` also those that differ there. */
static void add_groups(json_t *list, const struct policy *policy, const struct policy *other,
                       const char *lacking, const char *altered)
{
    for (size_t i = 0; i < policy_partitions(policy)->group_count; i++) {
        const struct policy_group *group = &policy_partitions(policy)->groups[i];
        const struct policy_group *twin = policy_group(other, group->mgid);

        if (twin && (!altered || memcmp(group, twin, sizeof(*group)) == 0))
            continue;
        json_array_append_new(list, json_pack("{so ss}", "mgid", json_gid(group->mgid), "change",
                                              twin ? altered : lacking));
    }
}

static json_t *summary(const struct call *call, const struct diff *diff)
{
    json_t *partitions = json_array(), *groups = json_array();

    add_partitions(partitions, diff->to, diff->from, "added");
    add_partitions(partitions, diff->from, diff->to, "removed");
    add_groups(groups, diff->to, diff->from, "added", "changed");
    add_groups(groups, diff->from, diff->to, "removed", NULL);
    return json_pack("{sI so so so so sO* s[]}", "generation",
                     (json_int_t)fabric_policy_generation(call->fabric), "parts",
                     json_policy_parts(policy_differences(diff->from, diff->to)), "settings",
                     changed_settings(diff), "partitions", partitions, "groups", groups, "warnings",
                     json_object_get(call->arguments, "warnings"), "ports");
}

static json_t *pkeys_only_in(const struct pkey_set *set, const struct pkey_set *other)
{
    uint64_t held[(UINT16_MAX + 1) / 64] = {0};
    json_t *list = json_array();

    for (size_t i = 0; i < other->count; i++)
        bit_set(held, other->pkeys[i]);
    for (size_t i = 0; i < set->count; i++)
        if (!bit_test(held, set->pkeys[i]))
            json_array_append_new(list, json_hex16(set->pkeys[i]));
    return list;
}

/* The default partition comes first in a set. */
static uint16_t first_pkey(const struct pkey_set *set)
{
    return set->index0 ? set->index0 : set->pkeys[0];
}

/* A change of the partitions also ends what a takeover has held back. */
static void present_pkeys(const struct diff *diff, const struct port *port,
                          const struct policy_port *subject, struct pkey_set *set)
{
    policy_port_pkeys(diff->from, subject, set);
    if (!diff->partitions_differ || !port_keeps_found_pkeys(port))
        return;
    set->count = 0;
    set->index0 = port->pkeys[0];
    for (size_t i = 0; i < port->pkey_count; i++)
        if (port->pkeys[i] & PKEY_BASE)
            set->pkeys[set->count++] = port->pkeys[i];
}

static bool would_be_reset(const struct diff *diff, const struct port *port, bool is_member)
{
    return diff->to->max_op_vls != diff->from->max_op_vls && port->number > 0 && !is_member &&
           port_state(port) == PORT_ACTIVE &&
           link_common_cap(port, PI_VL_CAP, diff->to->max_op_vls) !=
               ib_get(port->info, PI_OPERATIONAL_VLS);
}

static void count_rejoin(struct diff *diff, const struct fabric *fabric, const struct port *port)
{
    if (!port_would_rejoin(fabric, diff->to, port->guid))
        return;
    if (port_capabilities(port) & CAP_CLIENT_REREGISTER && !diff->to->no_clients_rereg)
        diff->ports_rejoining++;
    else if (diff->stranded.count++ == 0)
        diff->stranded.example = xstrdup(port_name(fabric->policy, port).text);
}

static void add_port(json_t *list, const struct call *call, const struct port *port)
{
    struct diff *diff = call->state;
    struct policy_port subject = policy_port_of(call->fabric, port->guid);
    struct pkey_set from, to;

    diff->links_reset += would_be_reset(diff, port, subject.is_member);
    count_rejoin(diff, call->fabric, port);
    present_pkeys(diff, port, &subject, &from);
    policy_port_pkeys(diff->to, &subject, &to);
    check_fit(diff, call->fabric, port, &to);
    json_t *gains = pkeys_only_in(&to, &from), *loses = pkeys_only_in(&from, &to);
    bool moves = to.index0 != from.index0 && first_pkey(&to) != first_pkey(&from);

    if (json_array_size(gains) || json_array_size(loses) || moves)
        json_array_append_new(
            list, json_pack("{so sO sO so?}", "port", json_port(call->fabric, port), "gains", gains,
                            "loses", loses, "index0", moves ? json_hex16(first_pkey(&to)) : NULL));
    json_decref(gains);
    json_decref(loses);
}

static void add_ports(struct call *call, const struct node *node, json_t *rows)
{
    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++)
        if (port->known && port_is_end(port))
            add_port(rows, call, port);
}

/* Attaches the policy that an apply would bring, and its warnings. */
static void prepare_preview(struct call *call)
{
    const struct config *config = call_read_files(call, false);
    struct config_plan plan;
    struct error error;

    if (!config)
        return;
    plan_make(&plan, call, config, call_flag(call, "force") ? BY_FORCE : AS_ASKED);
    if (!policy_may_replace(&plan.merged, call->fabric->policy, &error)) {
        call_fail(call, "%s", error.text);
        return;
    }
    config_attach_plan(call, &plan);

    char *refusal = plan_refusal(&plan, call);
    if (refusal)
        append_text(json_object_get(call->arguments, "warnings"), "an apply would be refused: %s",
                    refusal);
    free(refusal);
    call_done(call, NULL);
}

static void run_diff(struct call *call)
{
    struct diff *diff = call->state;

    if (diff->from) {
        if (look_up_guids(diff, call->fabric) && walk_nodes(call, "ports", add_ports))
            call_done(call, json_pack("{sI sI so}", "links_reset", (json_int_t)diff->links_reset,
                                      "ports_rejoining", (json_int_t)diff->ports_rejoining,
                                      "warnings", fit_warnings(diff)));
        return;
    }
    if (!candidate_await_attached(call, &diff->candidate))
        return;
    diff->to = diff->candidate.policy;
    diff->from = policy_hold(call->fabric->policy);
    diff->partitions_differ = policy_differences(diff->from, diff->to) >> PART_PARTITIONS & 1;
    diff->members = policy_listed_guids(diff->to);
    find_changed_broadcasts(diff);
    call_part(call, summary(call, diff));
}

static void release_diff(void *state)
{
    struct diff *diff = state;

    free(diff->members.guids);
    free(diff->misnamed.example);
    free(diff->stranded.example);
    for (size_t i = 0; i < COUNT_OF(diff->shut_out); i++)
        free(diff->shut_out[i].example);
    policy_free(diff->from);
    candidate_clear(&diff->candidate);
}

static void show_table(const struct cli *cli, const json_t *rows, const char *headings,
                       const char *fields)
{
    if (json_array_size(rows) == 0)
        return;
    print(cli, "\n");
    print_rows(cli, rows, headings, fields);
}

static void show_ports(const struct cli *cli, const json_t *ports)
{
    struct grid *grid = grid_new("PORT,GUID,GAINS,LOSES,NEW INDEX 0");

    FOR_EACH_ITEM (row, ports) {
        const json_t *port = json_object_get(row, "port");

        grid_add(grid, PLAIN, "%s", port_phrase(port).text);
        grid_add_member(grid, port, "guid");
        grid_add(grid, GOOD, "%s", joined(row, "gains").text);
        grid_add(grid, BAD, "%s", joined(row, "loses").text);
        grid_add_member(grid, row, "index0");
    }
    print(cli, "\n");
    grid_print(cli, grid);
}

static void show_diff(const struct cli *cli, const json_t *result)
{
    const json_t *ports = json_object_get(result, "ports");

    show_warnings(cli, result);
    if (json_array_size(json_object_get(result, "parts")) == 0) {
        print(cli, "An apply would change nothing in generation %lld.\n",
              number_of(result, "generation"));
        return;
    }
    print(cli, "This node's files differ from generation %lld in: %s.\n",
          number_of(result, "generation"), joined(result, "parts").text);
    show_table(cli, json_object_get(result, "settings"), "KEY,NOW,WOULD BE,WRITTEN TO",
               "key,from,to,writes_to");
    show_table(cli, json_object_get(result, "partitions"), "PARTITION,P_KEY,CHANGE",
               "name,pkey,change");
    show_table(cli, json_object_get(result, "groups"), "GROUP,CHANGE", "mgid,change");
    if (json_array_size(ports) > 0)
        show_ports(cli, ports);
    print(cli, "\nPorts whose P_Keys would change: %zu.\n", json_array_size(ports));
    if (number_of(result, "ports_rejoining"))
        print(cli, "Ports that would rejoin all their groups, which pauses IPoIB briefly: %lld.\n",
              number_of(result, "ports_rejoining"));
    if (number_of(result, "links_reset"))
        print(cli, "Hosts whose links would be RESET, which ends their connections: %lld.\n",
              number_of(result, "links_reset"));
}

const struct command config_diff_command = {
    .name = "config diff",
    .topic = TOPIC_POLICY,
    .usage = "[--force]",
    .summary = "show what applying this node's files would change",
    .help = "Shows the settings, partitions and groups that config apply would change, and the\n"
            "P_Keys that each port would gain or lose. Stale files count only with --force.\n"
            "Changes nothing.\n\n"
            "  smctl config diff\n",
    .show = show_diff,
    .prepare = prepare_preview,
    .run = run_diff,
    .timeout = CHANGE_TIMEOUT,
    .state_size = sizeof(struct diff),
    .release = release_diff,
};
