#include "smd/features/history/ports.h"

#include "smd/control/json.h"
#include "smd/features/history/falls.h"
#include "smd/features/partitions/partitions.h"

static void count_falls(const State__ToldPort *known, int64_t since_ms, struct falls *falls)
{
    for (size_t i = 0; known && i < known->n_falls_ms; i++)
        if (known->falls_ms[i] >= since_ms) {
            falls->count++;
            falls->last_ms = MAX(falls->last_ms, known->falls_ms[i]);
        }
}

struct falls history_falls(const struct control *control, const struct port *port, int64_t since_ms)
{
    const State__ToldPort *near = told_port(told_node(control, port->node->guid), port->number);
    const State__ToldPort *far =
        near ? told_port(told_node(control, near->peer_guid), near->peer_number) : NULL;
    struct falls falls = {0};

    since_ms = MAX(since_ms, history_clock(control) - FALLS_KEPT_MS);
    count_falls(near, since_ms, &falls);
    if (told_leads_to(far, port->node->guid, port->number))
        count_falls(far, since_ms, &falls);
    return falls;
}

bool history_predecessor(const struct control *control, const struct port *port,
                         struct predecessor *predecessor)
{
    const State__ToldPort *known = told_port(told_node(control, port->node->guid), port->number);
    const State__Predecessor *found = known ? known->predecessor : NULL;

    /* One that has turned up again was not replaced after all. */
    if (!found || topology_node(control->fabric->topology, found->node_guid))
        return false;
    *predecessor = (struct predecessor){found->node_guid, found->port_guid, found->time_ms,
                                        told_name(control, found->node_guid)};
    return true;
}

json_t *history_carry_over(const struct fabric *fabric, uint64_t old_port_guid,
                           uint64_t new_port_guid)
{
    const struct partitions *file = policy_partitions(fabric->policy);
    const struct sorted *members = tenant_members_with_guid(fabric, old_port_guid);
    struct policy_port old = policy_port_of(fabric, old_port_guid);
    struct policy_port new = policy_port_of(fabric, new_port_guid);
    json_t *steps = json_array();

    for (size_t i = 0; i < members->count; i++) {
        const struct tenant_member *member = members->items[i];
        const struct partition *tenant = &member->tenant->partition;

        if (tenant_member_counts(member) &&
            !tenant_member_counts(tenant_member_find(fabric, tenant->pkey, new_port_guid)))
            append_text(steps,
                        "Only the old one is in partition %s. If this is the same host, run "
                        "'smctl partition add "
                        "%s " GUID_FORMAT "%s%s' and 'smctl partition remove %s " GUID_FORMAT "'",
                        tenant->name, tenant->name, new_port_guid,
                        member->record->limited ? " --limited" : "",
                        member->record->index0 ? " --index0" : "", tenant->name, old_port_guid);
    }
    for (const struct partition *each = file->list; each < file->list + file->count; each++) {
        const struct partition_rule *had = policy_rule_for(fabric->policy, &old, each->pkey);
        const struct partition_rule *has = policy_rule_for(fabric->policy, &new, each->pkey);

        if (had && had->who == WHO_GUID &&
            (!has || (has->who != WHO_GUID && has->membership != had->membership)))
            append_text(
                steps,
                "Partition %s lists only the old one. If this is the same host, change " GUID_FORMAT
                " to " GUID_FORMAT " in the partitions file, and run 'smctl config apply'",
                each->name, old_port_guid, new_port_guid);
    }
    return steps;
}
