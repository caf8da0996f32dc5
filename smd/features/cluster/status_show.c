#include "smd/features/cluster/status_show.h"

#include "smd/features/counters/summary.h"

#define ALARMS_SHOWN_MAX 5 /* of one kind on one node */

int status_exit_code(const json_t *status)
{
    const char *health = text_of(status, "health");

    if (strcmp(health, "healthy") == 0)
        return EXIT_SUCCESS;
    return strcmp(health, "degraded") == 0 ? EXIT_FAILURE : EXIT_NO_MASTER;
}

/* The row of the list `key` whose `field` is the text, or NULL. */
static const json_t *find_row(const json_t *status, const char *key, const char *field,
                              const char *text)
{
    FOR_EACH_ITEM (row, json_object_get(status, key))
        if (strcmp(text_of(row, field), text) == 0)
            return row;
    return NULL;
}

/* Returns whether this node hears the master's reports. */
static bool show_master(const struct cli *cli, const json_t *status)
{
    const json_t *master = find_row(status, "nodes", "name", text_of(status, "master"));
    const json_t *outsider = find_row(status, "other_sms", "role", "master");
    bool heard = json_is_number(json_object_get(status, "tenure_ms"));

    print(cli, "Master    ");
    if (heard)
        print(cli, "%s, for %s: %s\n", text_of(master, "name"),
              duration_of(status, "tenure_ms").text, text_of(master, "why"));
    else if (master)
        print(cli, "%s, which only the fabric reaches\n", text_of(master, "name"));
    else if (outsider)
        print(cli, "another subnet manager, at port %s\n", text_of(outsider, "guid"));
    else
        print(cli, "none\n");
    return heard;
}

static void show_subnet(const struct cli *cli, const json_t *subnet, bool current)
{
    print(cli, "Subnet    ");
    if (!current && !number_of(subnet, "adapters")) {
        print(cli, "unknown\n");
        return;
    }
    if (current)
        print(cli, "%s%s", flag_of(subnet, "up") ? "up" : "not up",
              flag_of(subnet, "busy") ? ", sweeping" : "");
    else
        print(cli, "as last known");
    print(cli, ": %s, %s, %s\n", count_of(subnet, "switches", "switch", "switches").text,
          count_of(subnet, "adapters", "adapter", "adapters").text,
          count_of(subnet, "links", "link", "links").text);
    if (number_of(subnet, "degraded_links")) {
        print(cli, "Links     ");
        print_in(cli, WARN, "%lld below what both ends support",
                 number_of(subnet, "degraded_links"));
        print(cli, "; see smctl links --degraded\n");
    }
}

static void show_inherited_routes(const struct cli *cli, const json_t *routes)
{
    long long now = number_of(routes, "busiest"), then = number_of(routes, "busiest_after_reroute");

    if (!json_is_object(routes))
        return;
    print(cli, "Routes    kept from the previous manager; smctl reroute would ");
    if (then < now)
        print(cli, "take the busiest link from %lld pairs of hosts to %lld\n", now, then);
    else
        print(cli, "not relieve the busiest link\n");
}

static const char *advice_on(const char *state)
{
    if (strcmp(state, "stale") == 0)
        return "stale; smctl config pull renews it";
    if (strcmp(state, "edited") == 0)
        return "edited, and not applied yet";
    if (strcmp(state, "conflict") == 0)
        return "edited, but the cluster's changed too; see smctl config diff";
    return "never agreed with the cluster's; smctl config apply, or config pull";
}

static void show_policy(const struct cli *cli, const json_t *status)
{
    const json_t *policy = json_object_get(status, "policy"), *item;
    size_t i;

    if (number_of(policy, "generation"))
        print(cli, "Policy    generation %lld", number_of(policy, "generation"));
    else
        print(cli, "Policy    none stored yet");
    json_array_foreach (json_object_get(policy, "drift"), i, item)
        print_in(cli, WARN, "%s%s",
                 i ? ", " : "; this node's files differ in: ", json_string_value(item));
    print(cli, "\n");
    json_array_foreach (json_object_get(status, "files"), i, item) {
        print(cli, "File      ");
        print_in(cli, WARN, "%s: %s\n", text_of(item, "part"), advice_on(text_of(item, "state")));
    }
    if (number_of(status, "waiting_lids"))
        print(cli, "Import    %s for a master\n",
              count_of(status, "waiting_lids", "LID waits", "LIDs wait").text);
}

static void show_shares(const struct cli *cli, const json_t *status)
{
    const char *separator = "Hosts     ";

    if (!flag_of(status, "sa_load_sharing"))
        return;
    FOR_EACH_ITEM (node, json_object_get(status, "nodes")) {
        print(cli, "%s%lld on %s", separator, number_of(node, "hosts"), text_of(node, "name"));
        separator = ", ";
    }
    print(cli, "\n");
}

/* One path off the fabric is the usual case, which the table of nodes shows. */
static void show_paths(const struct cli *cli, const json_t *node)
{
    const json_t *paths = json_object_get(node, "paths"), *path;
    size_t i;

    if (json_array_size(paths) < 2 && !flag_of(json_array_get(paths, 0), "over_fabric"))
        return;
    print(cli, "Paths     to %s", text_of(node, "name"));
    json_array_foreach (paths, i, path) {
        print(cli, "%s%s ", i ? ", " : ": ", text_of(path, "name"));
        print_in(cli, flag_of(path, "up") ? GOOD : WARN, "%s", flag_of(path, "up") ? "up" : "down");
        print(cli, "%s", flag_of(path, "over_fabric") ? " (over the fabric)" : "");
    }
    print(cli, "\n");
}

static void show_spare(const struct cli *cli, const json_t *node)
{
    const json_t *spare = json_object_get(node, "spare");

    if (!json_is_object(spare) || strcmp(text_of(node, "role"), "unreachable") == 0)
        return;
    print(cli, "Spare     of %s, port %s: ", text_of(node, "name"), text_of(spare, "guid"));
    print_in(cli, strcmp(text_of(spare, "state"), "ready") == 0 ? GOOD : WARN, "%s\n",
             text_of(spare, "state"));
}

static void show_summary(const struct cli *cli, const json_t *status)
{
    static const enum colour colours[] = {GOOD, WARN, BAD};
    const json_t *takeover = json_object_get(status, "takeover");

    print(cli, "Cluster   ");
    print_in(cli, colours[status_exit_code(status)], "%s", text_of(status, "health"));
    print(cli, ", as seen from %s\n", text_of(status, "node"));

    bool heard = show_master(cli, status);
    show_subnet(cli, json_object_get(status, "subnet"), heard);
    show_inherited_routes(cli,
                          json_object_get(json_object_get(status, "subnet"), "inherited_routes"));
    show_shares(cli, status);
    counters_show(cli, json_object_get(status, "counters"));
    show_policy(cli, status);
    FOR_EACH_ITEM (node, json_object_get(status, "nodes"))
        show_spare(cli, node);
    FOR_EACH_ITEM (node, json_object_get(status, "nodes"))
        show_paths(cli, node);
    print(cli, "Failover  ");
    if (flag_of(status, "failover_safe"))
        print_in(cli, GOOD, "safe now\n");
    else
        print_in(cli, WARN, "not safe: %s\n", text_of(status, "failover_unsafe_because"));
    if (json_is_number(json_object_get(takeover, "moving_hosts_ms")))
        print(cli, "Takeover  by this node %s ago: %s to decide, %s to move the hosts\n",
              duration_of(takeover, "age_ms").text, duration_of(takeover, "detection_ms").text,
              duration_of(takeover, "moving_hosts_ms").text);
}

/* Only what the other columns do not tell. */
static const char *note_on(const json_t *node)
{
    const char *role = text_of(node, "role");

    if (strcmp(role, "unreachable") == 0)
        return "";
    if (flag_of(node, "drained"))
        return "drained";
    if (json_is_string(json_object_get(node, "unfit")))
        return text_of(node, "unfit");
    if (flag_of(node, "in_sync") && flag_of(node, "eligible"))
        return "";
    return text_of(node, "why");
}

static void show_nodes(const struct cli *cli, const json_t *status)
{
    struct grid *grid = grid_new("NODE,ROLE,IN SYNC,LAG,PRIORITY,LID,NETWORK,FABRIC,NOTE");

    FOR_EACH_ITEM (node, json_object_get(status, "nodes")) {
        bool lost = strcmp(text_of(node, "role"), "unreachable") == 0;
        bool in_sync = flag_of(node, "in_sync");

        grid_add_member(grid, node, "name");
        grid_add(grid, lost ? BAD : PLAIN, "%s", text_of(node, "role"));
        grid_add(grid, in_sync ? GOOD : WARN, "%s", in_sync ? "yes" : "no");
        grid_add_member(grid, lost ? NULL : node, "lag");
        grid_add_member(grid, node, "priority");
        grid_add_member(grid, number_of(node, "lid") ? node : NULL, "lid");
        grid_add(grid, PLAIN, "%s", duration_of(node, "network_heartbeat_ms").text);
        grid_add(grid, PLAIN, "%s", duration_of(node, "fabric_heartbeat_ms").text);
        grid_add(grid, PLAIN, "%s", note_on(node));
    }
    grid_print(cli, grid);
}

static bool are_alike(const json_t *a, const json_t *b)
{
    return b && strcmp(text_of(a, "kind"), text_of(b, "kind")) == 0 &&
           strcmp(text_of(a, "node"), text_of(b, "node")) == 0;
}

static void show_alarm(const struct cli *cli, const json_t *alarm, const char *text)
{
    print_in(cli, BAD, "Alarm");
    print(cli, "     ");
    if (json_object_get(alarm, "node"))
        print(cli, "on %s: ", text_of(alarm, "node"));
    print(cli, "%s [%s]\n", text, text_of(alarm, "kind"));
}

/* `listed` is how many like this alarm the list holds, which may be fewer than there are. */
static void show_rest_of_kind(const struct cli *cli, const json_t *status, const json_t *alarm,
                              long long listed)
{
    const json_t *counts =
        json_object_get(alarm, "node")
            ? json_object_get(json_object_get(status, "peer_alarm_counts"), text_of(alarm, "node"))
            : json_object_get(status, "alarm_counts");
    long long total = MAX(listed, number_of(counts, text_of(alarm, "kind")));

    if (total > ALARMS_SHOWN_MAX)
        show_alarm(
            cli, alarm,
            phrase_of("and %lld more of this kind, %lld in all", total - ALARMS_SHOWN_MAX, total)
                .text);
}

/* The daemon lists the alarms of one kind together. */
static void show_alarms(const struct cli *cli, const json_t *status, const char *key)
{
    const json_t *list = json_object_get(status, key), *alarm;
    long long alike = 0;
    size_t i;

    json_array_foreach (list, i, alarm) {
        if (++alike <= ALARMS_SHOWN_MAX &&
            !(json_object_get(alarm, "node") &&
              find_row(status, "alarms", "text", text_of(alarm, "text"))))
            show_alarm(cli, alarm, text_of(alarm, "text"));
        if (!are_alike(alarm, json_array_get(list, i + 1))) {
            show_rest_of_kind(cli, status, alarm, alike);
            alike = 0;
        }
    }
}

void status_show(const struct cli *cli, const json_t *status)
{
    show_summary(cli, status);
    print(cli, "\n");
    show_nodes(cli, status);
    if (json_array_size(json_object_get(status, "other_sms")) || status_exit_code(status))
        print(cli, "\n");
    FOR_EACH_ITEM (sm, json_object_get(status, "other_sms")) {
        print(cli, "Other SM  ");
        if (json_is_string(json_object_get(sm, "name")))
            print(cli, "%s, ", text_of(sm, "name"));
        print(cli, "port %s: %s, priority %lld%s\n", text_of(sm, "guid"), text_of(sm, "role"),
              number_of(sm, "priority"), flag_of(sm, "ignored") ? ", ignored" : "");
    }
    FOR_EACH_ITEM (item, json_object_get(status, "problems")) {
        print_in(cli, WARN, "Problem");
        print(cli, "   %s\n", json_string_value(item));
    }
    show_alarms(cli, status, "alarms");
    show_alarms(cli, status, "peer_alarms");
}
