#include "smd/features/migration/report.h"

#include "smd/control/health.h"
#include "smd/control/json.h"

static const char *const change_names[CHANGE_COUNT] = {
    [CHANGE_LID_GIVEN] = "lids-given",
    [CHANGE_LID_CHANGED] = "lids-changed",
    [CHANGE_LINK_RESET] = "links-reset",
    [CHANGE_PORT_ACTIVATED] = "ports-activated",
    [CHANGE_PKEY_GAINED] = "pkeys-gained",
    [CHANGE_PKEY_LOST] = "pkeys-lost",
    [CHANGE_QOS_TABLE] = "qos-tables",
    [CHANGE_UNICAST_BLOCK] = "unicast-blocks",
    [CHANGE_MULTICAST_BLOCK] = "multicast-blocks",
    [CHANGE_PORT_SETTINGS] = "port-settings",
    [CHANGE_SWITCH_SETTINGS] = "switch-settings",
    [CHANGE_REREGISTRATION] = "reregistrations",
};

static const char *const advice[HAZARD_COUNT] = {
    [HAZARD_PKEY_GAIN] = "Give smd the partitions file that the present manager uses.",
    [HAZARD_PKEY_LOSS] = "Give smd the partitions file that the present manager uses.",
    [HAZARD_LID_CHANGE] = "Keep the present lmc, and leave reassign_lids and master_sm_lid off.",
    [HAZARD_PREFIX_CHANGE] = "Keep the present subnet_prefix.",
    [HAZARD_LINK_RESET] = "Reset these links at a quiet time.",
    [HAZARD_ROUTE_CHANGE] = "Take over at a quiet time, or first rid the routes of credit loops.",
    [HAZARD_ADAPTIVE_ROUTING] = "Have the present manager turn adaptive routing off.",
    [HAZARD_VIRTUAL_PORTS] = "Stay with the present manager while virtual functions are in use.",
    [HAZARD_M_KEY] = "Keep the present m_key, or mend the node that is silent.",
    [HAZARD_PROTECTION_LOSS] = "Keep the present m_key_protection_level and part_enforce.",
    [HAZARD_TWO_MASTERS] = "Keep the present sm_key, and allow that manager's GUID.",
    [HAZARD_UNREAD] = "Mend these devices, or run the trial again.",
    [HAZARD_GROUP_CHANGE] = "Give each partition its present ipoib, mtu, rate, sl and Q_Key.",
};

static json_t *json_finding(const char *name, const struct finding *finding)
{
    json_t *examples = json_array();

    for (size_t i = 0; i < MIN(finding->count, FINDING_EXAMPLES); i++)
        json_array_append_new(examples, json_text(finding->examples[i]));
    return json_pack("{ss* sI so}", "name", name, "count", (json_int_t)finding->count, "examples",
                     examples);
}

static json_t *json_hazards(const struct rehearsal_results *results, hazard_set accepted)
{
    json_t *list = json_array();

    for (int hazard = 0; hazard < HAZARD_COUNT; hazard++) {
        if (!(results->hazards >> hazard & 1))
            continue;

        json_t *row = json_finding(hazard_names[hazard], &results->hazard[hazard]);
        put_flag(row, "accepted", accepted >> hazard & 1);
        put_text(row, "advice", advice[hazard]);
        json_array_append_new(list, row);
    }
    return list;
}

static json_t *json_fabric(const struct fabric *fabric, const struct path_sample *sample)
{
    size_t count, switches = 0, links = 0;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++)
        switches += nodes[i]->type == NODE_SWITCH;
    for (size_t i = 0; i < sample->kind_count; i++)
        links += sample->kinds[i].links;
    return json_pack("{sI sI sI}", "switches", (json_int_t)switches, "adapters",
                     (json_int_t)(count - switches), "links", (json_int_t)links);
}

static json_t *json_managers(const struct fabric *fabric, const struct rehearsal_results *results)
{
    json_t *list = json_array();

    for (size_t i = 0; i < results->manager_count; i++) {
        const struct found_manager *manager = &results->managers[i];
        const struct port *port = topology_port(fabric->topology, manager->port_guid);
        json_t *row = json_object();

        put_text(row, "name", port ? node_name(fabric->policy, port->node).text : NULL);
        put(row, "guid", json_hex(manager->port_guid));
        put_number(row, "priority", manager->priority);
        put_text(row, "state", sm_state_name(manager->state));
        json_array_append_new(list, row);
    }
    return list;
}

static void put_forecast(json_t *report, const struct forecast *forecast)
{
    json_t *changes = json_array(), *sets = json_object();

    for (int change = 0; change < CHANGE_COUNT; change++)
        json_array_append_new(changes,
                              json_finding(change_names[change], &forecast->changes[change]));
    for (size_t i = 0; i < FORECAST_ATTRIBUTES; i++)
        put_number(sets, forecast_attributes[i].name, forecast->sets[i]);
    put(report, "changes", changes);
    put(report, "sets", sets);
}

static json_t *json_routes(const struct route_adoption *adoption)
{
    if (!adoption->entries)
        return json_null();

    json_t *routes = json_object();
    put_number(routes, "entries", adoption->entries);
    put_number(routes, "moved", adoption->moved);
    put_number(routes, "host_entries", adoption->host_entries);
    put_number(routes, "host_moved", adoption->host_moved);
    put_flag(routes, "credit_loop", adoption->credit_loop);
    put_flag(routes, "host_credit_loop", adoption->host_credit_loop);
    put_number(routes, "busiest_now", adoption->found_load);
    put_number(routes, "busiest_after_takeover", adoption->kept_load);
    put_number(routes, "busiest_after_reroute", adoption->fresh_load);
    return routes;
}

static json_t *json_paths(const struct comparison *comparison)
{
    json_t *paths = json_object(), *kinds = json_array();

    for (size_t i = 0; i < comparison->sample.kind_count; i++) {
        const struct link_kind *kind = &comparison->sample.kinds[i];
        json_t *row = json_object();

        put(row, "link", json_link_mode(kind->mode));
        put_number(row, "mtu", 128U << kind->mtu);
        put_flag(row, "between_switches", kind->between_switches);
        put_number(row, "links", kind->links);
        put_flag(row, "routed", kind->routed);
        put_flag(row, "compared", comparison->kinds_compared >> i & 1);
        json_array_append_new(kinds, row);
    }
    put_number(paths, "same", comparison->same);
    put(paths, "different", json_finding(NULL, &comparison->differences));
    put_number(paths, "unanswered", comparison->unanswered);
    put(paths, "link_kinds", kinds);
    return paths;
}

static json_t *json_devices(const struct latencies *latencies)
{
    json_t *list = json_array();

    for (size_t i = 0; i < latencies->count; i++) {
        const struct device_kind *kind = &latencies->kinds[i];
        json_t *row = json_object();

        put_text(row, "type", node_type_name(kind->type));
        put(row, "vendor_id", json_sprintf("0x%06" PRIx32, kind->vendor_id));
        put(row, "device_id", json_hex16(kind->device_id));
        put_number(row, "asked", kind->asked);
        put_number(row, "lost", kind->asked - kind->answered);
        put_number(row, "mean_us", kind->answered ? (uint64_t)kind->total / kind->answered : 0);
        put_number(row, "longest_us", (uint64_t)kind->longest);
        json_array_append_new(list, row);
    }
    return list;
}

static json_t *json_alarms(const struct alarms *alarms)
{
    json_t *list = json_array();

    for (size_t i = 0; i < alarms->count; i++)
        json_array_append_new(list, json_pack("{ss so}", "kind", alarms->list[i].kind, "text",
                                              json_text(alarms->list[i].text)));
    return list;
}

static usec_t takeover_time(const struct policy *policy, const struct rehearsal_results *results)
{
    unsigned at_once = policy->max_wire_smps ? MIN(policy->max_wire_smps, GUEST_SMPS) : GUEST_SMPS;

    return results->routing_time + latencies_estimate(&results->seen->latencies, at_once,
                                                      policy->transaction_timeout * MSEC);
}

json_t *trial_report(const struct config *config, const struct host_port *port, bool has_store,
                     const struct rehearsal *rehearsal, usec_t took)
{
    const struct rehearsal_results *results = rehearsal_results(rehearsal);
    const struct fabric *fabric = rehearsal_fabric(rehearsal);
    const struct comparison *comparison = results->comparison;
    json_t *report = json_object();

    put_text(report, "version", SMD_VERSION);
    put_flag(report, "safe", !results->blind && !(results->hazards & ~config->accept_hazards));
    put_flag(report, "examined", !results->blind);
    put(report, "hazards", json_hazards(results, config->accept_hazards));
    put(report, "port",
        json_pack("{so si so}", "device", json_text(port->device), "number", port->number, "guid",
                  json_hex(port->guid)));
    put_flag(report, "has_store", has_store);
    put(report, "duration_ms", json_duration(took));
    if (results->blind)
        return report;
    put(report, "fabric", json_fabric(fabric, &comparison->sample));
    put(report, "managers", json_managers(fabric, results));
    put_forecast(report, &results->seen->forecast);
    put(report, "routes", json_routes(&results->adoption));
    put(report, "paths", json_paths(comparison));
    put(report, "groups",
        json_pack("{sI so}", "compared", (json_int_t)comparison->groups_compared, "different",
                  json_finding(NULL, &comparison->group_changes)));
    put(report, "devices", json_devices(&results->seen->latencies));
    put(report, "alarms", json_alarms(&fabric->alarms));
    put(report, "takeover_ms", json_duration(takeover_time(config->policy, results)));
    return report;
}
