#include "smd/features/paths/commands.h"

#include "smd/features/counters/examination.h"
#include "smd/features/lids/lookup.h"
#include "smd/features/paths/path.h"

static json_t *describe_hop(const struct fabric *fabric, const struct path *path, int index)
{
    const struct path_hop *hop = &path->hops[index];
    json_t *result = json_object();

    put(result, "from", json_port(fabric, hop->from));
    put(result, "to", json_port(fabric, hop->to));
    put(result, "link", json_link_mode(port_link_mode(hop->from)));
    put(result, "rate_gbps", json_rate(hop->rate));
    put_number(result, "mtu", mtu_bytes(hop->mtu));
    put_flag(result, "limits_rate", index == path->rate_hop);
    put_flag(result, "limits_mtu", index == path->mtu_hop);
    return result;
}

/* Has an `error` in place of the path if there is none. */
static json_t *describe_path(const struct fabric *fabric, const struct port *source,
                             const struct port *destination)
{
    json_t *result = json_object();
    struct error error;
    struct path path;

    put(result, "source", json_port(fabric, source));
    put(result, "destination", json_port(fabric, destination));
    if (!path_explain(fabric, source, destination, &path, &error)) {
        put_text(result, "error", error.text);
        return result;
    }

    json_t *hops = json_array();
    for (size_t i = 0; i < path.hop_count; i++)
        json_array_append_new(hops, describe_hop(fabric, &path, (int)i));
    put(result, "rate_gbps", json_rate(path.rate));
    put_number(result, "rate_code", path.rate);
    put_number(result, "mtu", mtu_bytes(path.mtu));
    put(result, "pkey", json_hex16(path.pkey));
    put_number(result, "sl", path.sl);
    put_flag(result, "reversible", path.reversible);
    put_flag(result, "routed", !path.unrouted);
    put(result, "hops", hops);
    return result;
}

/*
 * Lists the end ports that an argument names, with NULL for an adapter that has left, so that the
 * others keep their rails. Returns how many, or 0 having failed the call.
 */
static size_t find_ends(struct call *call, const char *argument,
                        const struct port *ends[HOST_PORTS_MAX], json_t *absent)
{
    struct host_ports host;
    bool any = false;

    call_host_ports(call, argument, &host);
    for (const struct host_port *each = host.list; each < host.list + host.count; each++) {
        ends[each - host.list] = each->port;
        any |= each->port != NULL;
        if (!each->port)
            append_text(absent, "%s port %u", each->name.text, each->number);
    }
    if (any)
        return host.count;

    const struct port *port = call_port(call, argument);
    ends[0] = port ? port_end(port) : NULL;
    return port != NULL;
}

/* The result is the first path that exists, and lists them all if there are several. */
static void choose_result(struct call *call, json_t *paths, json_t *absent)
{
    FOR_EACH_ITEM (path, paths) {
        if (json_object_get(path, "error"))
            continue;

        call->result = json_copy(path);
        if (json_array_size(paths) > 1)
            json_object_set(call->result, "paths", paths);
        json_object_set(call->result, "absent", absent);
        return;
    }
    call_fail(call, "%s", text_of(json_array_get(paths, 0), "error"));
}

/* find_ends lists at least one. */
static const struct port *first_present(const struct port *const *ends, size_t count)
{
    size_t i = 0;

    while (i + 1 < count && !ends[i])
        i++;
    return ends[i];
}

/* Two hosts' adapters are paired in order, as their rails are, until each has had a turn. */
static void find_paths(struct call *call)
{
    const struct port *sources[HOST_PORTS_MAX] = {0}, *destinations[HOST_PORTS_MAX] = {0};
    json_t *paths = json_array(), *absent = json_array();
    size_t from = find_ends(call, "src", sources, absent);
    size_t to = from ? find_ends(call, "dst", destinations, absent) : 0;

    for (size_t i = 0; to && i < MAX(from, to); i++)
        if (sources[i % from] && destinations[i % to])
            json_array_append_new(
                paths, describe_path(call->fabric, sources[i % from], destinations[i % to]));
    if (to && !json_array_size(paths))
        json_array_append_new(paths, describe_path(call->fabric, first_present(sources, from),
                                                   first_present(destinations, to)));
    if (to)
        choose_result(call, paths, absent);
    json_decref(paths);
    json_decref(absent);
}

/* One end of a hop. NULL if it has left the fabric since. */
static const struct port *port_at(const struct call *call, const json_t *hop, const char *end)
{
    const json_t *named = json_object_get(hop, end);
    const struct port *port = topology_port(call->fabric->topology, hex_of(named, "guid"));
    long long number = number_of(named, "port");

    return port && number <= port->node->port_count ? &port->node->ports[number] : NULL;
}

static void ask_for_counters(struct call *call, json_t *hop)
{
    const struct port *port = port_at(call, hop, "from");

    if (port)
        examination_add(*(struct examination **)call->state, port);
}

static void put_counters(struct call *call, json_t *hop)
{
    const struct examination *examination = *(struct examination **)call->state;
    const struct port *from = port_at(call, hop, "from"), *to = port_at(call, hop, "to");

    put(hop, "from_counters", from ? examination_result(examination, call, from) : json_null());
    put(hop, "to_counters", to ? examination_result(examination, call, to) : json_null());
}

/* The result shares its own hops with one of `paths`. */
static void for_each_hop(struct call *call, void (*visit)(struct call *call, json_t *hop))
{
    const json_t *paths = json_object_get(call->result, "paths");

    FOR_EACH_ITEM (hop, json_object_get(paths ? NULL : call->result, "hops"))
        visit(call, hop);
    FOR_EACH_ITEM (path, paths)
        FOR_EACH_ITEM (hop, json_object_get(path, "hops"))
            visit(call, hop);
}

static void run(struct call *call)
{
    struct examination **examination = call->state;

    if (call->round == 0) {
        *examination = examination_new();
        find_paths(call);
        for_each_hop(call, ask_for_counters);
    }
    if (call->result && examination_step(*examination, call)) {
        for_each_hop(call, put_counters);
        call_done_with_result(call);
    }
}

static void release(void *state)
{
    examination_free(*(struct examination **)state);
}

/* Whether any hop is better than the path: if none is, no one hop is to blame. */
static bool varies(const json_t *result, const char *key)
{
    FOR_EACH_ITEM (hop, json_object_get(result, "hops"))
        if (!json_equal(json_object_get(hop, key), json_object_get(result, key)))
            return true;
    return false;
}

static void show_other_limit(const struct cli *cli, const json_t *result, const char *flag,
                             const char *what)
{
    FOR_EACH_ITEM (hop, json_object_get(result, "hops"))
        if (flag_of(hop, flag))
            return;
    print(cli, "No link limits the %s: a switch's own port, an older host or the policy does.\n",
          what);
}

static void show_counters(const struct cli *cli, const json_t *hops)
{
    static const char *const ends[] = {"from_counters", "to_counters"};
    static const char *const remarks[] = {"trouble", "not_examined"};
    bool sound = true;

    FOR_EACH_ITEM (hop, hops) {
        for (size_t i = 0; i < COUNT_OF(ends) * COUNT_OF(remarks); i++) {
            const json_t *end = json_object_get(hop, ends[i / COUNT_OF(remarks)]);
            const json_t *remark = json_object_get(end, remarks[i % COUNT_OF(remarks)]);

            if (json_is_string(remark))
                print_in(cli, WARN, "%s.\n", json_string_value(remark));
            sound &= json_is_null(remark);
        }
    }
    if (sound)
        print(cli, "The counters of these links show no errors and no congestion.\n");
}

static void show_hops(const struct cli *cli, const json_t *result)
{
    struct grid *grid = grid_new("HOP,FROM,TO,LINK,GBIT/S,MTU,LIMITS");
    const json_t *hop;
    size_t i;

    json_array_foreach (json_object_get(result, "hops"), i, hop) {
        bool rate = flag_of(hop, "limits_rate") && varies(result, "rate_gbps");
        bool mtu = flag_of(hop, "limits_mtu") && varies(result, "mtu");

        grid_add(grid, PLAIN, "%zu", i + 1);
        grid_add(grid, PLAIN, "%s", port_phrase(json_object_get(hop, "from")).text);
        grid_add(grid, PLAIN, "%s", port_phrase(json_object_get(hop, "to")).text);
        grid_add_member(grid, hop, "link");
        grid_add_member(grid, hop, "rate_gbps");
        grid_add_member(grid, hop, "mtu");
        grid_add(grid, WARN, "%s%s%s", rate ? "rate" : "", rate && mtu ? ", " : "",
                 mtu ? "MTU" : "");
    }
    print(cli, "\n");
    grid_print(cli, grid);
    show_other_limit(cli, result, "limits_rate", "rate");
    show_other_limit(cli, result, "limits_mtu", "MTU");
    show_counters(cli, json_object_get(result, "hops"));
}

static void show_path(const struct cli *cli, const json_t *result)
{
    const json_t *source = json_object_get(result, "source");
    const json_t *destination = json_object_get(result, "destination");

    if (json_object_get(result, "error")) {
        print_in(cli, WARN, "%s to %s: %s\n", port_phrase(source).text,
                 port_phrase(destination).text, text_of(result, "error"));
        return;
    }
    print(cli, "%s (LID %lld) to %s (LID %lld): %g Gb/s, MTU %lld, P_Key %s, SL %lld\n",
          text_of(source, "name"), number_of(source, "lid"), text_of(destination, "name"),
          number_of(destination, "lid"), json_number_value(json_object_get(result, "rate_gbps")),
          number_of(result, "mtu"), text_of(result, "pkey"), number_of(result, "sl"));
    if (!flag_of(result, "routed"))
        print_in(cli, WARN, "The switches do not lead there yet; this is a shortest way.\n");
    if (json_array_size(json_object_get(result, "hops")))
        show_hops(cli, result);
}

static void show(const struct cli *cli, const json_t *result)
{
    const json_t *paths = json_object_get(result, "paths");

    if (!paths)
        show_path(cli, result);
    FOR_EACH_ITEM (path, paths) {
        print(cli, "%s", path == json_array_get(paths, 0) ? "" : "\n");
        show_path(cli, path);
    }
    FOR_EACH_ITEM (name, json_object_get(result, "absent"))
        print_in(cli, WARN, "%s has left the fabric, so it has no path.\n",
                 json_string_value(name));
}

static const struct command path_command = {
    .name = "path",
    .topic = TOPIC_FAULTS,
    .usage = "SRC DST",
    .summary = "show a path's rate and MTU, and the hop that limits them",
    .help = "Name a port by LID, by GUID or GID, or by its node's name or the host name in that.\n"
            "NAME/2 is that node's second port. A host with several adapters gets a path for\n"
            "each. A standby answers from its own replica. The counters of each link are read\n"
            "afresh.\n\n"
            "  smctl path host1 host9\n"
            "  smctl path 12 0x0002c90300a1b2c3\n",
    .show = show,
    .run = run,
    .reads_replica = true,
    .changes_nothing = true,
    .state_size = sizeof(struct examination *),
    .release = release,
};

const struct control_feature paths_control = {.commands = LIST_OF(command, &path_command)};
