#include "smd/features/partitions/holders.h"

#include "smd/features/partitions/flags.h"
#include "smd/sa/access.h"

static json_t *json_reason(const struct fabric *fabric, const struct listed_member *member)
{
    static const char *const subjects[] = {
        [WHO_ALL] = "ALL",
        [NODE_ADAPTER] = "ALL_CAS",
        [NODE_SWITCH] = "ALL_SWITCHES",
        [NODE_ROUTER] = "ALL_ROUTERS",
        [WHO_SELF] = "SELF",
        [WHO_VIRTUAL] = "ALL_VCAS",
        [WHO_GUID] = "its GUID",
    };
    const struct policy *policy = fabric->policy;
    uint16_t pkey = member->partition->pkey;
    struct policy_port who = policy_port_of(fabric, member->guid);

    if (partition_tenant(fabric, member->partition)) {
        const State__TenantMember *record = tenant_member_find(fabric, pkey, member->guid)->record;

        return json_text(phrase_of("added%s%s by %s", record->host ? " as " : "",
                                   record->host ? record->host : "",
                                   record->by ? record->by : "a command")
                             .text);
    }
    if (who.is_member && pkey == PKEY_DEFAULT)
        return json_text("a port of the cluster");
    if (!policy->source.text[PART_PARTITIONS])
        return json_text(policy->found ? "inherited" : "open to all, as there is no file");

    const struct partition_rule *rule = policy_rule_for(policy, &who, pkey);
    return json_text(phrase_of("the file names %s", subjects[rule ? rule->who : WHO_GUID]).text);
}

static const char *state_of(const struct fabric *fabric, const struct listed_member *member)
{
    struct guid_owner owner = guid_owner(fabric, member->guid);
    const struct port *port = topology_port(fabric->topology, owner.port_guid);

    if (!port || (!owner.pkeys.list && port->guid != member->guid))
        return "absent";

    struct pkeys held =
        owner.pkeys.list ? owner.pkeys : (struct pkeys){port->pkeys, port->pkey_count};
    return pkeys_find(held, member->partition->pkey) ? "held" : "not-held";
}

void holder_columns(struct row *row, const void *item)
{
    const struct listed_member *member = item;

    COLUMN(row, "partition", "PARTITION", json_text(member->partition->name));
    COLUMN(row, "pkey", "P_KEY", json_hex16(member->partition->pkey));
    COLUMN(row, "name", "NODE",
           json_name_at(row->fabric, guid_owner(row->fabric, member->guid).port_guid));
    COLUMN(row, "guid", "GUID", json_hex(member->guid));
    COLUMN(row, "membership", "MEMBERSHIP", json_text(membership_name(member->membership)));
    COLUMN(row, "index0", "INDEX 0", json_boolean(member->index0));
    COLUMN(row, "state", "STATE", json_text(state_of(row->fabric, member)));
    COLUMN(row, "why", "WHY", json_reason(row->fabric, member));
}

json_t *holder_rows(const struct call *call, uint64_t guid)
{
    const struct fabric *fabric = call->fabric;
    struct policy_port who = policy_port_of(fabric, guid);
    json_t *rows = json_array();
    struct pkey_set set;

    policy_port_pkeys(fabric->policy, &who, &set);
    for (size_t i = 0; i < set.count; i++) {
        uint16_t pkey = set.pkeys[i];
        struct listed_member member = {partition_find(fabric, pkey), guid,
                                       pkey & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED,
                                       set.index0 ? set.index0 == pkey : i == 0};

        if (i + 1 < set.count && set.pkeys[i + 1] == (pkey & PKEY_BASE)) {
            member.membership = MEMBER_BOTH;
            i++;
        }
        json_array_append_new(rows, list_row(call, holder_columns, &member));
    }
    return rows;
}
