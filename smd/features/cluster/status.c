/* `smctl status`: the cluster as this node sees it. */
#include "smd/control/health.h"
#include "smd/core/cluster.h"
#include "smd/features/cluster/census.h"
#include "smd/features/cluster/status_show.h"
#include "smd/features/counters/summary.h"
#include "smd/features/files/own_files.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/lids/lids.h"
#include "smd/features/maintenance/commands.h"
#include "smd/features/maintenance/drains.h"
#include "smd/features/sharing/sharing.h"

/* Of each kind, so that status stays one short turn. The counts cover them all. */
#define ALARMS_LISTED_MAX 1000
#define WATCH_INTERVAL SECOND

static json_t *describe_spare(const struct spare_port *spare)
{
    static const char *const states[] = {"not examined", "ready",  "absent",
                                         "down",         "silent", "on another subnet"};

    if (!spare->guid)
        return json_null();
    return json_pack("{so ss}", "guid", json_hex(spare->guid), "state", states[spare->state]);
}

static json_t *describe_paths(const struct node_status *node)
{
    json_t *list = json_array();

    for (unsigned i = 0; i < node->path_count; i++)
        json_array_append_new(list, json_pack("{ss sb sb}", "name", path_name(i), "up",
                                              node->paths[i].works, "over_fabric",
                                              node->paths[i].over_fabric));
    return list;
}

static json_t *describe_node(const struct fabric *fabric, const struct node_status *node)
{
    json_t *result = json_object();

    put_text(result, "name", node->name);
    put_text(result, "role", node_role(node));
    put_flag(result, "in_sync", node->in_sync && (node->self || node->reachable));
    put(result, "digest", json_hex(node->digest));
    put(result, "epoch", json_hex(node->epoch));
    put_number(result, "sequence", node->sequence);
    put(result, "record_format", node->format ? json_integer(node->format) : json_null());
    put_number(result, "lag", node->lag);
    put_text(result, "why", node->why);
    put_flag(result, "eligible", node->eligible);
    put_text(result, "unfit", node->unfit);
    put_flag(result, "drained", node->drained);
    put_number(result, "priority", node->priority);
    put(result, "guid", node->port_guid ? json_hex(node->port_guid) : json_null());
    put_number(result, "lid", node->lid);
    put(result, "network_heartbeat_ms", json_duration(node->self ? NEVER : node->network_age));
    put(result, "fabric_heartbeat_ms", json_duration(node->self ? NEVER : node->fabric_age));
    put_number(result, "alarms", node->alarms);
    put_number(result, "hosts", sharing_count_hosts(fabric, node->name, SIZE_MAX));
    put(result, "spare", describe_spare(&node->spare));
    put(result, "paths", describe_paths(node));
    return result;
}

static json_t *describe_other_sms(const struct fabric *fabric, const struct manager_status *status)
{
    json_t *list = json_array();

    for (size_t i = 0; i < status->foreign_count; i++) {
        const struct foreign_sm *sm = &status->foreign[i];

        json_array_append_new(
            list, json_pack("{so so ss si sb}", "name", json_name_at(fabric, sm->port_guid), "guid",
                            json_hex(sm->port_guid), "role", sm_state_name(sm->state), "priority",
                            sm->priority, "ignored", sm->ignored));
    }
    return list;
}

static void put_alarms(json_t *result, const struct alarms *alarms)
{
    json_t *list = json_array(), *counts = json_object();

    for (size_t i = 0; i < alarms->group_count; i++) {
        const struct alarm_group *group = &alarms->groups[i];
        const struct alarm *alarm = alarm_first(alarms, group->kind->name);

        for (size_t n = 0; alarm && n < ALARMS_LISTED_MAX; n++, alarm = alarm_next(alarms, alarm))
            json_array_append_new(list, json_pack("{ss so}", "kind", group->kind->name, "text",
                                                  json_text(alarm->text)));
        if (group->count)
            put_number(counts, group->kind->name, group->count);
    }
    put(result, "alarms", list);
    put(result, "alarm_counts", counts);
}

static json_t *describe_inherited_routes(const State__Routing *routing)
{
    if (!routing || !routing->has_inherited_load)
        return json_null();
    return json_pack("{sI sI}", "busiest", (json_int_t)routing->inherited_load,
                     "busiest_after_reroute", (json_int_t)routing->fresh_load);
}

static json_t *describe_subnet(const struct control *control, const struct manager_status *status)
{
    const struct census *census = census_of(control);
    json_t *result = json_object();

    put_flag(result, "up", status->master && status->subnet_up);
    put_flag(result, "busy", status->busy);
    put_flag(result, "hosts_moved", status->hosts_moved);
    put_flag(result, "in_doubt", status->in_doubt);
    put_number(result, "switches", census->switches);
    put_number(result, "adapters", census->adapters);
    put_number(result, "links", census->links);
    put_number(result, "degraded_links", census->degraded_links);
    put(result, "inherited_routes", describe_inherited_routes(forwarding_routing(control->fabric)));
    return result;
}

static json_t *describe_files(const struct own_files *files)
{
    json_t *list = json_array();

    for (int part = 0; part < PART_COUNT; part++) {
        enum file_state state = own_files_state(files, part);

        if (state != FILE_AGREES)
            json_array_append_new(list, json_pack("{ss ss}", "part", policy_part_name(part),
                                                  "state", file_state_name(state)));
    }
    return list;
}

static const char *node_problem(const struct node_status *node)
{
    if (node->key_denied)
        return "has another cluster key";
    if (!node->self && !node->reachable)
        return "is out of reach";
    if (node->drained)
        return "is drained";
    if (!node->eligible)
        return "cannot lead";
    if (!node->in_sync)
        return "is not in sync";
    return !node->self && node->alarms ? "has alarms" : NULL;
}

/* Beside this node's own alarms. */
static json_t *list_problems(const struct fabric *fabric, const struct manager_status *status)
{
    const char *doubt = cluster_doubt(fabric);
    json_t *list = json_array();

    if (!status->master)
        append_text(list, "no node of the cluster is master");
    else if (master_is_heard(status) && !status->subnet_up)
        append_text(list, "the subnet is not up yet");
    if (status->master && status->in_doubt)
        append_text(list, "the master is in doubt%s%s", doubt ? ": " : "", doubt ? doubt : "");
    for (size_t i = 0; i < status->node_count; i++) {
        const char *problem = node_problem(&status->nodes[i]);

        if (problem)
            append_text(list, "%s %s", status->nodes[i].name, problem);
    }
    for (size_t i = 0; drain_at(fabric, i); i++)
        append_text(list, "%s", drain_summary(fabric, drain_at(fabric, i)).text);
    return list;
}

static json_t *describe_takeover(const struct manager_status *status, usec_t now)
{
    json_t *result = json_object();
    bool moved = status->hosts_moved_at != NEVER;

    put_number(result, "count", status->takeovers);
    put(result, "age_ms", json_duration(now - status->took_over_at));
    put(result, "detection_ms", json_duration(status->took_over_at - status->master_lost_at));
    put(result, "moving_hosts_ms",
        json_duration(moved ? status->hosts_moved_at - status->took_over_at : NEVER));
    return result;
}

static void run(struct call *call)
{
    json_t *result = json_object(), *nodes = json_array();
    const struct manager_status *status = call->status;
    struct error why;

    for (size_t i = 0; i < status->node_count; i++)
        json_array_append_new(nodes, describe_node(call->fabric, &status->nodes[i]));

    json_t *problems = list_problems(call->fabric, status);
    const char *health =
        json_array_size(problems) || call->fabric->alarms.count ? "degraded" : "healthy";
    bool safe = failover_is_safe(status, &why);
    put_text(result, "node", status->self->name);
    put_text(result, "version", SMD_VERSION);
    put_text(result, "state_dir", call->env->state_dir);
    put_text(result, "health",
             status->master || is_led_from_outside(status) ? health : "no master");
    put_text(result, "master", status->master ? status->master->name : NULL);
    put(result, "epoch", json_hex(status->epoch));
    put(result, "tenure_ms", json_duration(master_is_heard(status) ? status->tenure_age : NEVER));
    put_flag(result, "failover_safe", safe);
    put_text(result, "failover_unsafe_because", safe ? NULL : why.text);
    put(result, "subnet", describe_subnet(call->control, status));
    put(result, "policy",
        json_pack("{sI so}", "generation", (json_int_t)fabric_policy_generation(call->fabric),
                  "drift", json_policy_parts(fabric_policy_drift(call->fabric))));
    put(result, "files", describe_files(own_files_of(call->control)));
    put_number(result, "waiting_lids", lids_count_waiting(call->fabric));
    put_flag(result, "sa_load_sharing", sharing_is_on(call->fabric->policy));
    put(result, "nodes", nodes);
    put(result, "other_sms", describe_other_sms(call->fabric, status));
    put(result, "drained_switches", json_drains(call->fabric));
    put(result, "counters", counters_summary(call));
    put(result, "problems", problems);
    put_alarms(result, &call->fabric->alarms);
    put(result, "takeover", status->takeovers ? describe_takeover(status, call->now) : json_null());
    call_done(call, result);
}

static void fetch_alarms(struct cli *cli, const char *node, json_t *list, json_t *counts)
{
    json_t *arguments = json_pack("{s:s}", "node", node);

    /* without its answer, the problems still say that it has some */
    json_t *theirs = cli_ask_quietly(cli, "status", arguments);
    FOR_EACH_ITEM (alarm, json_object_get(theirs, "alarms")) {
        json_object_update(alarm, arguments);
        json_array_append(list, alarm);
    }
    json_object_set(counts, node, json_object_get(theirs, "alarm_counts"));
    json_decref(theirs);
    json_decref(arguments);
}

/* Most alarms are raised on the master, and the operator may be on any node. */
static void add_peer_alarms(struct cli *cli, json_t *status)
{
    json_t *list = json_array(), *counts = json_object();

    FOR_EACH_ITEM (node, json_object_get(status, "nodes"))
        if (number_of(node, "alarms") &&
            strcmp(text_of(node, "name"), text_of(status, "node")) != 0)
            fetch_alarms(cli, text_of(node, "name"), list, counts);
    put(status, "peer_alarms", list);
    put(status, "peer_alarm_counts", counts);
}

static int show_once(struct cli *cli)
{
    json_t *status = cli_ask_own(cli);

    if (!status)
        return cli->failure;

    int code = status_exit_code(status);
    add_peer_alarms(cli, status);
    cli_print(cli, status);
    return code;
}

static int dialogue(struct cli *cli)
{
    if (!cli_flag(cli, "watch"))
        return show_once(cli);
    cli->streaming = true;
    do {
        if (!cli->json)
            print(cli, cli->out_is_terminal ? "\033[H\033[J" : "\n");
        fflush(cli->out);
        show_once(cli);
    } while (cli->pause(WATCH_INTERVAL));
    return EXIT_FAILURE;
}

const struct command status_command = {
    .name = "status",
    .topic = TOPIC_CLUSTER,
    .usage = "[NODE] [--watch]",
    .summary = "show who leads and why, and whether a failover would be safe",
    .help = "LAG counts the changes that a node lacks. NETWORK and FABRIC say how long ago it was\n"
            "heard over the management network, and over InfiniBand. NODE shows that node's view.\n"
            "--watch repeats every second; with --json it prints one status a line.\n\n"
            "Exit status: 0 healthy, 1 degraded, 2 no master, 3 no daemon.\n\n"
            "  smctl status\n"
            "  smctl --json status | jq -r .master\n",
    .dialogue = dialogue,
    .show = status_show,
    .prepare = call_send_to_named_node,
    .run = run,
    .changes_nothing = true,
};
