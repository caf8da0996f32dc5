#include "smd/features/files/mismatches.h"

#include "smd/config/name_map.h"
#include "smd/config/unseen.h"
#include "smd/control/json.h"
#include "smd/features/forwarding/route_files.h"
#include "smd/features/lids/lids.h"
#include "smd/ib/mgid.h"
#include "smd/topology/capacity.h"

#define GUIDS_PER_ROUND 8192

struct tally {
    size_t count;
    char *example;
};

struct mismatches {
    const struct policy *from, *to;
    struct guid_list members; /* that `to` lists */
    size_t looked_up;         /* of those, and then of its roots */
    struct unseen unseen_members, unseen_roots;
    struct tally misnamed; /* ports that are listed by their node's GUID */
    struct tally stranded; /* members of groups that change, which cannot be made to rejoin */
    /* By P_Key: IPoIB's broadcast group if it is new or changes, and the ports too slow for it. */
    const struct policy_group *groups[PKEY_BASE + 1];
    struct tally shut_out[PKEY_BASE + 1];
};

struct mismatches *mismatches_new(const struct policy *from, const struct policy *to)
{
    struct mismatches *mismatches = xcalloc(1, sizeof(*mismatches));

    mismatches->from = from;
    mismatches->to = to;
    mismatches->members = policy_listed_guids(to);
    for (size_t i = 0; i < policy_partitions(to)->group_count; i++)
        if (mgid_is_broadcast(policy_partitions(to)->groups[i].mgid))
            mismatches->groups[policy_partitions(to)->groups[i].pkey & PKEY_BASE] =
                &policy_partitions(to)->groups[i];
    for (size_t i = 0; i < policy_partitions(from)->group_count; i++) {
        const struct policy_group *old = &policy_partitions(from)->groups[i];
        const struct policy_group **group = &mismatches->groups[old->pkey & PKEY_BASE];

        if (*group && mgid_is_broadcast(old->mgid) && old->rate == (*group)->rate &&
            old->mtu == (*group)->mtu)
            *group = NULL;
    }
    return mismatches;
}

void mismatches_free(struct mismatches *mismatches)
{
    if (!mismatches)
        return;
    free(mismatches->members.guids);
    free(mismatches->misnamed.example);
    free(mismatches->stranded.example);
    for (size_t i = 0; i < COUNT_OF(mismatches->shut_out); i++)
        free(mismatches->shut_out[i].example);
    free(mismatches);
}

static bool is_misnamed(const struct mismatches *mismatches, const struct fabric *fabric,
                        const struct port *port)
{
    return policy_lists_guid(mismatches->to, port->node->guid) &&
           !topology_port(fabric->topology, port->node->guid) &&
           !policy_lists_guid(mismatches->to, port->guid);
}

void mismatches_note_stranded(struct mismatches *mismatches, const struct fabric *fabric,
                              const struct port *port)
{
    if (mismatches->stranded.count++ == 0)
        mismatches->stranded.example = xstrdup(port_name(fabric->policy, port).text);
}

void mismatches_consider(struct mismatches *mismatches, const struct fabric *fabric,
                         const struct port *port, const struct pkey_set *pkeys)
{
    if (port->node->type == NODE_SWITCH || !port->peer)
        return;
    if (is_misnamed(mismatches, fabric, port) && mismatches->misnamed.count++ == 0)
        mismatches->misnamed.example =
            xasprintf(GUID_FORMAT " for %s, which is " GUID_FORMAT, port->node->guid,
                      port_name(fabric->policy, port).text, port->guid);

    struct capacity link = link_capacity(port);
    for (size_t i = 0; i < pkeys->count; i++) {
        uint16_t base = pkeys->pkeys[i] & PKEY_BASE;
        const struct policy_group *group = mismatches->groups[base];
        bool both_kinds = i > 0 && (pkeys->pkeys[i - 1] & PKEY_BASE) == base;

        if (group && !both_kinds &&
            (rate_compare(link.rate, group->rate) < 0 || link.mtu < group->mtu) &&
            mismatches->shut_out[base].count++ == 0)
            mismatches->shut_out[base].example =
                xasprintf("%s, with %s Gb/s and MTU %u", port_name(fabric->policy, port).text,
                          rate_name(link.rate), mtu_bytes(link.mtu));
    }
}

/* A port that is absent keeps its LID. A node's GUID among the members has its own warning. */
static bool was_seen(const struct fabric *fabric, uint64_t guid)
{
    return topology_port(fabric->topology, guid) || lids_of(fabric, guid).lid ||
           topology_node(fabric->topology, guid);
}

bool mismatches_look_up_guids(struct mismatches *mismatches, const struct fabric *fabric)
{
    const struct guid_list *members = &mismatches->members,
                           *roots = policy_root_guids(mismatches->to);
    size_t node_count, count = members->count + roots->count;
    size_t end = MIN(mismatches->looked_up + GUIDS_PER_ROUND, count);

    topology_nodes(fabric->topology, &node_count);
    if (node_count == 0)
        return true;
    for (size_t i = mismatches->looked_up; i < end; i++) {
        bool is_member = i < members->count;
        uint64_t guid = is_member ? members->guids[i] : roots->guids[i - members->count];

        if (!was_seen(fabric, guid))
            unseen_add(is_member ? &mismatches->unseen_members : &mismatches->unseen_roots, guid);
    }
    mismatches->looked_up = end;
    return end == count;
}

static const char *ports_such_as(const struct tally *tally)
{
    return tally->count == 1 ? "port:" : "ports, such as";
}

static void add_lines_of_guids(json_t *lines, const struct mismatches *mismatches)
{
    const struct policy *from = mismatches->from, *to = mismatches->to;

    if (mismatches->unseen_members.count)
        append_text(lines, "%s",
                    unseen_warning(&mismatches->unseen_members, "the partitions list").text);
    if (mismatches->unseen_roots.count)
        append_text(lines, "%s",
                    unseen_warning(&mismatches->unseen_roots, "the root file lists").text);
    if (policy_names(from)->count && !policy_names(to)->count)
        append_text(lines, "the name map has become empty, where the cluster's has %zu",
                    policy_names(from)->count);
    if (policy_root_guids(from)->count && !policy_root_guids(to)->count)
        append_text(lines, "the root file has become empty, where the cluster's has %zu",
                    policy_root_guids(from)->count);
}

json_t *mismatches_warnings(const struct mismatches *mismatches)
{
    const struct partitions *partitions = policy_partitions(mismatches->to);
    const struct tally *tally = &mismatches->misnamed;
    json_t *lines = json_array();

    add_lines_of_guids(lines, mismatches);
    if (tally->count)
        append_text(lines,
                    "the partitions give a node's GUID, which has no effect, for %zu "
                    "%s %s",
                    tally->count, ports_such_as(tally), tally->example);
    tally = &mismatches->stranded;
    if (tally->count)
        append_text(lines,
                    "groups would change, so IPoIB must be restarted where smd cannot "
                    "ask for a reregistration, on %zu %s %s",
                    tally->count, ports_such_as(tally), tally->example);
    for (size_t i = 0; i < partitions->count; i++) {
        const struct partition *partition = &partitions->list[i];
        const struct policy_group *group = mismatches->groups[partition->pkey];

        tally = &mismatches->shut_out[partition->pkey];
        if (tally->count)
            append_text(lines,
                        "IPoIB in partition %s needs %s Gb/s and MTU %u, which shuts "
                        "out %zu %s %s",
                        partition->name, rate_name(group->rate), mtu_bytes(group->mtu),
                        tally->count, ports_such_as(tally), tally->example);
    }
    return lines;
}
