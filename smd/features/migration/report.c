#include "smd/features/migration/report.h"

#include "smd/control/health.h"
#include "smd/control/json.h"

#define ALARMS_SHOWN 8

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
    [HAZARD_VIRTUAL_PORTS] = "Set virt_enabled 2, or keep the present manager if the check fails.",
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

/* Routing, and the SMPs that are needed, several at once, if each loss costs a timeout. */
static usec_t takeover_time(const struct policy *policy, const struct rehearsal_results *results)
{
    const struct latencies *latencies = &results->seen->latencies;
    unsigned at_once = policy->max_wire_smps ? MIN(policy->max_wire_smps, GUEST_SMPS) : GUEST_SMPS;
    usec_t timeout = policy->transaction_timeout * MSEC;
    double time = 0, needed = 0;

    for (size_t i = 0; i < latencies->count; i++) {
        const struct device_kind *kind = &latencies->kinds[i];
        double spent = (double)kind->total + (double)(kind->asked - kind->answered) * timeout;

        time += kind->answered ? spent / kind->answered * kind->needed : spent;
        needed += kind->needed;
    }
    time *= needed > 0 ? 1 + latencies->needed_unplaced / needed : 0;
    return results->routing_time + (usec_t)(time / at_once);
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

static double seconds_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key)) / 1000;
}

static void print_examples(FILE *out, const json_t *finding)
{
    FOR_EACH_ITEM (example, json_object_get(finding, "examples"))
        fprintf(out, "      %s\n", json_string_value(example));
}

static void print_fabric(FILE *out, const json_t *report)
{
    const json_t *fabric = json_object_get(report, "fabric"), *manager;
    size_t i;

    fprintf(out, "Fabric: %lld switches, %lld adapters, %lld links\n",
            number_of(fabric, "switches"), number_of(fabric, "adapters"),
            number_of(fabric, "links"));
    json_array_foreach (json_object_get(report, "managers"), i, manager)
        fprintf(out, "  %s manager on \"%s\" (%s), with priority %lld\n", text_of(manager, "state"),
                text_of(manager, "name"), text_of(manager, "guid"), number_of(manager, "priority"));
    if (i == 0)
        fprintf(out, "  No subnet manager answers.\n");
}

static void print_devices(FILE *out, const json_t *report)
{
    fprintf(out, "\nDEVICE   VENDOR    ID         SMPS   LOST       MEAN    LONGEST\n");
    FOR_EACH_ITEM (kind, json_object_get(report, "devices"))
        fprintf(out, "%-8s %s  %s %8lld %6lld %7lld us %7lld us\n", text_of(kind, "type"),
                text_of(kind, "vendor_id"), text_of(kind, "device_id"), number_of(kind, "asked"),
                number_of(kind, "lost"), number_of(kind, "mean_us"), number_of(kind, "longest_us"));
}

static void print_changes(FILE *out, const json_t *report)
{
    fprintf(out, "\nA takeover, with any hazard accepted, would write:\n");
    FOR_EACH_ITEM (change, json_object_get(report, "changes")) {
        fprintf(out, "  %-17s %lld\n", text_of(change, "name"), number_of(change, "count"));
        print_examples(out, change);
    }
}

static void print_routes(FILE *out, const json_t *routes)
{
    if (!json_is_object(routes)) {
        fprintf(out, "\nRoutes: none works now, so smd would make its own.\n");
        return;
    }
    fprintf(out, "\nRoutes: %s\n",
            flag_of(routes, "host_credit_loop") ? "hosts' traffic can deadlock"
            : flag_of(routes, "credit_loop")
                ? "a credit loop, but only through traffic to or from switches"
                : "no credit loop");
    fprintf(out, "  %lld of %lld entries would move; of the %lld that join hosts, %lld.\n",
            number_of(routes, "moved"), number_of(routes, "entries"),
            number_of(routes, "host_entries"), number_of(routes, "host_moved"));
    fprintf(
        out,
        "  Pairs of hosts on the busiest link: %lld now, %lld after the takeover, and %lld with\n"
        "  smd's own routes (smctl reroute).\n",
        number_of(routes, "busiest_now"), number_of(routes, "busiest_after_takeover"),
        number_of(routes, "busiest_after_reroute"));
}

static void print_paths(FILE *out, const json_t *paths)
{
    const json_t *different = json_object_get(paths, "different");

    fprintf(
        out,
        "\nPaths from the running SA and from smd: %lld alike, %lld different, %lld unanswered\n",
        number_of(paths, "same"), number_of(different, "count"), number_of(paths, "unanswered"));
    print_examples(out, different);
    FOR_EACH_ITEM (kind, json_object_get(paths, "link_kinds"))
        fprintf(out, "  Links %s at %s, MTU %lld (%lld): %s\n",
                flag_of(kind, "between_switches") ? "between switches" : "of adapters",
                text_of(kind, "link"), number_of(kind, "mtu"), number_of(kind, "links"),
                flag_of(kind, "compared") ? "compared"
                : flag_of(kind, "routed") ? "NOT compared"
                                          : "no route uses them");
}

static void print_groups(FILE *out, const json_t *groups)
{
    const json_t *different = json_object_get(groups, "different");

    fprintf(out,
            "IPoIB broadcast groups of this port's partitions: %lld compared, %lld different\n",
            number_of(groups, "compared"), number_of(different, "count"));
    print_examples(out, different);
}

static void print_alarms(FILE *out, const json_t *alarms)
{
    size_t count = json_array_size(alarms);

    if (count)
        fprintf(out, "\nsmd would raise these alarms:\n");
    for (size_t i = 0; i < MIN(count, ALARMS_SHOWN); i++)
        fprintf(out, "  %s: %s\n", text_of(json_array_get(alarms, i), "kind"),
                text_of(json_array_get(alarms, i), "text"));
    if (count > ALARMS_SHOWN)
        fprintf(out, "  and %zu more\n", count - ALARMS_SHOWN);
}

static void print_verdict(FILE *out, const json_t *report)
{
    const json_t *hazards = json_object_get(report, "hazards");
    const json_t *different = json_object_get(json_object_get(report, "paths"), "different");

    fprintf(out, "\nVerdict: %s\n",
            !flag_of(report, "examined") ? "NOT EXAMINED. Nothing answers beyond this port."
            : !flag_of(report, "safe")   ? "HAZARDS. Mend each, or name it in accept_hazards."
            : json_array_size(hazards)   ? "no hazard but those that accept_hazards names."
                                         : "no hazard. No running port would change its LID, its "
                                           "partitions or its link,\nand no route between hosts "
                                           "would move.");
    FOR_EACH_ITEM (hazard, hazards)
        fprintf(out, "  %-16s %7lld  %s\n", text_of(hazard, "name"), number_of(hazard, "count"),
                flag_of(hazard, "accepted") ? "Accepted." : text_of(hazard, "advice"));
    if (number_of(different, "count"))
        fprintf(out, "smd would answer %lld of the sampled paths differently: see above.\n",
                number_of(different, "count"));
    if (number_of(json_object_get(json_object_get(report, "groups"), "different"), "count"))
        fprintf(out, "IPoIB broadcast groups would change: see above.\n");
    if (flag_of(report, "has_store"))
        fprintf(out,
                "This node has a store. Unless that is removed, smd starts from the policy stored\n"
                "there, which this trial has not judged, and looks for no hazard itself.\n");
    if (json_array_size(json_object_get(report, "alarms")))
        fprintf(out, "smd would raise alarms: see above.\n");
    if (flag_of(report, "examined"))
        fprintf(out,
                "A takeover would take about %.2f s, and hosts would then rejoin their groups.\n",
                seconds_of(report, "takeover_ms"));
    fprintf(out, "The trial took %.2f s, and wrote nothing.\n", seconds_of(report, "duration_ms"));
}

void trial_print(FILE *out, const json_t *report)
{
    const json_t *port = json_object_get(report, "port");

    fprintf(out, "A trial of smd %s, as if it took over on %s port %lld (%s)\n\n",
            text_of(report, "version"), text_of(port, "device"), number_of(port, "number"),
            text_of(port, "guid"));
    if (flag_of(report, "examined")) {
        print_fabric(out, report);
        print_devices(out, report);
        print_changes(out, report);
        print_routes(out, json_object_get(report, "routes"));
        print_paths(out, json_object_get(report, "paths"));
        print_groups(out, json_object_get(report, "groups"));
        print_alarms(out, json_object_get(report, "alarms"));
    }
    FOR_EACH_ITEM (hazard, json_object_get(report, "hazards")) {
        fprintf(out, "\nHazard %s:\n", text_of(hazard, "name"));
        print_examples(out, hazard);
    }
    print_verdict(out, report);
}
