/* `smctl verify`: compares the replicas, and the switches with this one, and checks the routes. */
#include <stdarg.h>

#include "smd/control/list.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/inspect/subnet.h"
#include "smd/route/check.h"

#define REPLICA_ATTEMPTS 10
#define REPLICA_PAUSE (100 * MSEC)
#define PROBLEMS_SHOWN_MAX 20

PRINTF_LIKE(3, 4) static void complain(json_t *problems, const char *check, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    json_array_append_new(
        problems, json_pack("{s:s, s:o}", "check", check, "text", json_vsprintf(format, args)));
    va_end(args);
}

/* NULL if the node does not answer. */
static json_t *ask_replica(struct cli *cli, const char *name)
{
    json_t *arguments = json_pack("{s:s}", "node", name);
    json_t *replica = cli_ask_quietly(cli, "verify replica", arguments);

    json_decref(arguments);
    return replica;
}

static bool same(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static const char *judge_replica(const json_t *replica, const json_t *reference)
{
    if (!replica)
        return "unreachable";
    if (!same(replica, reference, "epoch") || !same(replica, reference, "sequence"))
        return flag_of(replica, "in_sync") ? "following" : "behind";
    if (!same(replica, reference, "digest"))
        return "different";
    return number_of(replica, "bad_tables") ? "incomplete" : "identical";
}

/*
 * Digests compare only at one position in the log. A node that never rests at the master's is
 * "following", which is no fault: it is in sync, and checks the digest that comes with each delta.
 */
static json_t *check_replica(struct cli *cli, const char *name, const char *reference_name)
{
    json_t *replica = NULL;
    const char *state;

    for (unsigned attempt = 1;; attempt++) {
        json_t *reference = ask_replica(cli, reference_name);

        json_decref(replica);
        replica = strcmp(name, reference_name) ? ask_replica(cli, name) : json_incref(reference);
        state = judge_replica(replica, reference);
        json_decref(reference);
        if (!replica || strcmp(state, "identical") == 0 || attempt == REPLICA_ATTEMPTS)
            break;
        cli->pause(REPLICA_PAUSE);
    }
    json_t *row = json_pack("{s:s, s:s, s:O?, s:O?}", "name", name, "state", state, "sequence",
                            json_object_get(replica, "sequence"), "digest",
                            json_object_get(replica, "digest"));
    json_decref(replica);
    return row;
}

static json_t *check_replicas(struct cli *cli, const json_t *status, json_t *problems)
{
    bool led = json_is_string(json_object_get(status, "master"));
    const char *reference = text_of(status, led ? "master" : "node");
    json_t *rows = json_array();

    if (!led)
        complain(problems, "replicas", "no node of the cluster is master");
    FOR_EACH_ITEM (node, json_object_get(status, "nodes")) {
        json_t *row = check_replica(cli, text_of(node, "name"), reference);
        const char *state = text_of(row, "state");

        if (strcmp(state, "identical") != 0 && strcmp(state, "following") != 0)
            complain(problems, "replicas", "the replica on %s is %s", text_of(row, "name"), state);
        json_array_append_new(rows, row);
    }
    return rows;
}

static bool was_read(const json_t *report)
{
    return report && !json_is_string(json_object_get(report, "failure"));
}

static json_t *check_switches(const struct subnet *subnet, json_t *problems)
{
    json_int_t unread = 0, different = 0;

    for (size_t i = 0; i < subnet->switch_count; i++) {
        const struct device *device = subnet->switches[i];
        const json_t *report = subnet->reports[i];
        long long count = number_of(report, "differences");

        unread += !was_read(report);
        different += count > 0;
        if (!was_read(report))
            complain(problems, "switches", "\"%s\" (0x%016" PRIx64 ") was not read: %s",
                     device->name, device->guid,
                     report ? text_of(report, "failure") : "it has left the subnet");
        if (count)
            complain(problems, "switches", "\"%s\" (0x%016" PRIx64 ") has %lld wrong entr%s: %s",
                     device->name, device->guid, count, count == 1 ? "y" : "ies, such as",
                     text_of(report, "first"));
    }
    return json_pack("{s:I, s:I, s:I}", "count", (json_int_t)subnet->switch_count, "different",
                     different, "unread", unread);
}

/* Of the tables that the switches really hold, so it is null unless all were read. */
static json_t *check_routes(const struct subnet *subnet, json_t *problems)
{
    struct route_verdict verdict;

    for (size_t i = 0; i < subnet->switch_count; i++)
        if (!was_read(subnet->reports[i]))
            return json_null();

    struct route_graph graph = subnet_graph(subnet);
    if (!route_check(&graph, &subnet->tables, 1, &verdict)) {
        const char *guid = strstr(verdict.problem, "0x");
        const struct device *device = guid ? subnet_device(subnet, strtoull(guid, NULL, 16)) : NULL;

        complain(problems, "routes", "%s (\"%s\")", verdict.problem, device ? device->name : "");
    }
    route_graph_free(&graph);
    return json_pack("{s:I, s:I, s:b}", "unreachable_lids", (json_int_t)verdict.unreachable,
                     "looping_lids", (json_int_t)verdict.looping, "credit_loop",
                     verdict.credit_loop);
}

/* A fault that is seen while the master is changing the subnet is looked for again. */
static bool check_fabric(struct cli *cli, json_t *result, json_t *problems)
{
    unsigned attempts = 0;
    bool settled;

    do {
        struct subnet *subnet = subnet_fetch_with_tables(cli, "verify switches");

        if (!subnet)
            return false;
        json_array_clear(problems);
        put(result, "switches", check_switches(subnet, problems));
        put(result, "routes", check_routes(subnet, problems));
        settled = !subnet->changed && !subnet->busy;
        subnet_free(subnet);
    } while (json_array_size(problems) && !settled && subnet_try_again(cli, &attempts));
    put_flag(result, "settled", settled);
    return true;
}

/* Tables that are right isolate nobody who is a full member of the default partition. */
static json_t *check_pkeys(struct cli *cli, const json_t *status, json_t *problems)
{
    /* Until its restart, an upgraded node runs a daemon that cannot read them. */
    if (!json_object_get(json_array_get(json_object_get(status, "nodes"), 0), "record_format"))
        return json_null();

    json_t *pkeys = cli->ask(cli, "verify pkeys", NULL);
    const json_t *faults = json_object_get(pkeys, "faults");
    if (!pkeys)
        return NULL;
    FOR_EACH_ITEM (fault, faults)
        complain(problems, "pkeys", "%s", json_string_value(fault));
    put_number(pkeys, "different", json_array_size(faults));
    put_flag(pkeys, "isolated",
             !json_array_size(faults) && !number_of(pkeys, "unread") &&
                 !number_of(pkeys, "unenforced") && !number_of(pkeys, "open"));
    json_object_del(pkeys, "faults");
    return pkeys;
}

static int dialogue(struct cli *cli)
{
    json_t *problems = json_array(), *result = json_pack("{s:o}", "problems", problems);
    json_t *status = check_fabric(cli, result, problems) ? cli->ask(cli, "status", NULL) : NULL;
    json_t *pkeys = status ? check_pkeys(cli, status, problems) : NULL;

    if (!pkeys) {
        json_decref(status);
        json_decref(result);
        return cli->failure;
    }
    put(result, "pkeys", pkeys);
    put(result, "replicas", check_replicas(cli, status, problems));
    json_decref(status);

    bool sound = json_array_size(problems) == 0;
    put_flag(result, "ok", sound);
    cli_print(cli, result);
    return sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void show_summary(const struct cli *cli, const json_t *result)
{
    const json_t *switches = json_object_get(result, "switches");
    const json_t *routes = json_object_get(result, "routes");
    long long different = number_of(switches, "different"), unread = number_of(switches, "unread");
    long long lost = number_of(routes, "unreachable_lids"),
              looping = number_of(routes, "looping_lids");

    print_rows(cli, json_object_get(result, "replicas"), "REPLICA,STATE,SEQUENCE,DIGEST",
               "name,state,sequence,digest");
    print(cli, "\nSwitches  ");
    if (different || unread)
        print_in(cli, BAD, "of %lld, %lld with wrong tables and %lld not read",
                 number_of(switches, "count"), different, unread);
    else
        print_in(cli, GOOD, "%lld read, and all hold the replica's tables",
                 number_of(switches, "count"));
    print(cli, "\nRoutes    ");
    if (json_is_null(routes))
        print_in(cli, WARN, "not checked, since not every switch was read");
    else if (lost || flag_of(routes, "credit_loop"))
        print_in(cli, BAD, "LIDs: %lld unreachable, %lld looping; %s credit loop", lost, looping,
                 flag_of(routes, "credit_loop") ? "a" : "no");
    else
        print_in(cli, GOOD, "every LID is reachable, and there is no credit loop");
    print(cli, "\n");
}

static void show_pkeys(const struct cli *cli, const json_t *pkeys)
{
    print(cli, "P_Keys    ");
    if (json_is_null(pkeys))
        print_in(cli, WARN, "this node's smd did not read them");
    else if (number_of(pkeys, "different") || number_of(pkeys, "unread"))
        print_in(cli, number_of(pkeys, "different") ? BAD : WARN,
                 "%lld ports read, of which %lld are wrong; %lld not read",
                 number_of(pkeys, "count"), number_of(pkeys, "different"),
                 number_of(pkeys, "unread"));
    else
        print_in(cli, GOOD, "%lld ports read, and all hold what they are granted",
                 number_of(pkeys, "count"));
    print(cli, "\nIsolation ");
    if (flag_of(pkeys, "isolated"))
        print_in(cli, GOOD, "hosts reach each other only within their partitions");
    else if (number_of(pkeys, "open"))
        print_in(cli, WARN, "no: %s can reach every port through the default partition",
                 count_of(pkeys, "open", "host", "hosts").text);
    else if (number_of(pkeys, "unenforced"))
        print_in(cli, WARN, "no switch fully enforces the partitions of %s",
                 count_of(pkeys, "unenforced", "host", "hosts").text);
    else
        print_in(cli, WARN, "not shown, since some ports are wrong or were not read");
    print(cli, "\n");
}

static void show(const struct cli *cli, const json_t *result)
{
    const json_t *problems = json_object_get(result, "problems");
    size_t count = json_array_size(problems);

    show_summary(cli, result);
    show_pkeys(cli, json_object_get(result, "pkeys"));
    if (count)
        print_in(cli, HEADING, "\nProblems\n");
    for (size_t i = 0; i < MIN(count, PROBLEMS_SHOWN_MAX); i++)
        print(cli, "  %s\n", text_of(json_array_get(problems, i), "text"));
    if (count > PROBLEMS_SHOWN_MAX)
        print(cli, "  and %zu more, which --json lists\n", count - PROBLEMS_SHOWN_MAX);
    if (count && !flag_of(result, "settled"))
        print(cli, "\nThe master was at work meanwhile, so some of these may pass.\n");
    else if (number_of(json_object_get(result, "switches"), "different") ||
             number_of(json_object_get(result, "pkeys"), "different"))
        print(cli, "\n`smctl sweep` makes the master mend the tables.\n");
}

const struct command verify_command = {
    .name = "verify",
    .topic = TOPIC_FAULTS,
    .summary = "compare the replicas and the switches, and check the routes",
    .help =
        "It compares each node's replica with the master's, reads every unicast and multicast\n"
        "table back through this node's port, and looks for unreachable LIDs and credit loops\n"
        "in what the switches really hold. It reads every P_Key table and its enforcement back\n"
        "too, and says whether hosts are isolated. It changes nothing. The exit status is 1 if\n"
        "it finds a problem.\n\n"
        "  smctl verify\n",
    .dialogue = dialogue,
    .show = show,
};

/* The digest covers only the hashes of the tables, whose bytes travel beside the log. */
static void check_table(struct call *call, const struct node *node, json_t *rows UNUSED)
{
    const struct lft_record *record = forwarding_record(call->fabric, node->guid);
    const struct lft *table = forwarding_table(call->fabric, node->guid);
    size_t *bad_tables = call->state;

    if (!record)
        return;

    bool good = table->lid_count == record->lid_count;
    for (unsigned i = 0; good && i < lft_chunk_count(record->lid_count); i++)
        good = lft_chunk_hash(lft_chunk(table, i)) == record->hashes[i];
    *bad_tables += !good;
}

static void run_replica(struct call *call)
{
    size_t *bad_tables = call->state;
    const struct manager_status *status = call->status;

    if (!walk_nodes(call, NULL, check_table))
        return;

    json_t *result = json_object();
    put(result, "epoch", json_hex(status->self->epoch));
    put_number(result, "sequence", status->self->sequence);
    put(result, "digest", json_hex(status->self->digest));
    put_flag(result, "in_sync", status->self->in_sync);
    put_number(result, "bad_tables", *bad_tables);
    call_done(call, result);
}

/* What one node, which may be another, says of its own replica. */
const struct command verify_replica_command = {
    .name = "verify replica",
    .prepare = call_send_to_named_node,
    .run = run_replica,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(size_t),
};
