#include "smd/features/migration/report_print.h"

#include "smd/control/json.h"

#define ALARMS_SHOWN 8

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

static void print_hazards(FILE *out, const json_t *hazards)
{
    FOR_EACH_ITEM (hazard, hazards) {
        fprintf(out, "\nHazard %s:\n", text_of(hazard, "name"));
        print_examples(out, hazard);
    }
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
    print_hazards(out, json_object_get(report, "hazards"));
    print_verdict(out, report);
}
