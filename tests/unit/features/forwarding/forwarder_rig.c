#include "tests/unit/features/forwarding/forwarder_rig.h"

#include "base/log.h"
#include "smd/config/policy.h"
#include "tests/support/policies.h"
#include "tests/unit/features/forwarding/table_checks.h"

static bool is_up(const struct model_port *port)
{
    return port->peer && model_state(port) != PORT_DOWN;
}

static struct bytes copy_bytes(struct bytes bytes)
{
    return (struct bytes){bytes.data ? xmemdup(bytes.data, bytes.size) : NULL, bytes.size};
}

static void drop_log(struct forwarder_rig *rig)
{
    for (size_t i = 0; i < rig->written; i++) {
        bytes_free(rig->log[i].key);
        bytes_free(rig->log[i].value);
    }
    rig->written = rig->committed = 0;
    fabric_free(rig->standby);
}

static void write_record(void *context, struct bytes key, struct bytes value)
{
    struct forwarder_rig *rig = context;

    assert_true(fabric_apply(rig->fabric, key, value));
    assert_true(fabric_apply(rig->standby, key, value));
    rig->log = grow(rig->log, &rig->log_capacity, rig->written + 1, sizeof(*rig->log));
    rig->log[rig->written] = (struct forwarder_record){copy_bytes(key), copy_bytes(value)};
    rig->written++;
}

static uint64_t mark(void *rig)
{
    return ((struct forwarder_rig *)rig)->written;
}

static bool committed(void *rig, uint64_t position)
{
    return position <= ((struct forwarder_rig *)rig)->committed;
}

static void start_job(void *context, struct job *job)
{
    struct forwarder_rig *rig = context;

    assert_null(rig->job);
    rig->job = job;
}

static void finish_job(struct forwarder_rig *rig)
{
    struct job *job = rig->job;

    rig->job = NULL;
    job->run(job);
    job->done(job);
}

static bool address(void *context, uint64_t guid, struct smp_request *request)
{
    struct forwarder_rig *rig = context;
    const struct topology *topology = rig->fabric->topology;
    const struct node *node = topology_node(topology, guid);

    return node && topology_find_path(topology, topology_port(topology, rig->port->guid),
                                      &node->ports[0], NULL, &request->path);
}

static bool link_usable(void *context, const struct port *port)
{
    const struct model_port *avoided = ((struct forwarder_rig *)context)->avoided;

    return !avoided || avoided->node->guid != port->node->guid || avoided->number != port->number;
}

static uint16_t home_lid(void *rig, uint64_t port_guid)
{
    return model_port_by_guid(((struct forwarder_rig *)rig)->model, port_guid)->node->index + 1;
}

static void ignore_refusal(void *context UNUSED, uint64_t guid UNUSED, uint8_t tables UNUSED)
{
}

static void ignore_adoption(void *context UNUSED, const struct route_adoption *adoption UNUSED)
{
}

static void switch_failed(void *rig, uint64_t guid UNUSED)
{
    ((struct forwarder_rig *)rig)->failures++;
}

static void write_multicast_top(void *context)
{
    struct forwarder_rig *rig = context;
    struct model_node *node;

    for (size_t i = 0; (node = model_switch(rig->model, i)); i++)
        if (ib_get(node->ports[0].info, PI_CAPABILITIES) & CAP_MULTICAST_TOP)
            ib_set(node->switch_info, SI_MULTICAST_TOP, forward_multicast_top(rig->forward));
}

static void receive(void *context, const struct mad_in *mad)
{
    struct forwarder_rig *rig = context;

    if (ib_get(mad->data, MAD_METHOD) != METHOD_TRAP)
        requests_receive(rig->requests, model_now(rig->model), mad);
}

static void end_tenure(struct forwarder_rig *rig)
{
    if (!rig->requests)
        return;
    forward_free(rig->forward);
    if (rig->job)
        finish_job(rig);
    requests_free(rig->requests);
    model_detach(rig->agent);
    model_run_for(rig->model, MSEC);
    fabric_free(rig->fabric);
}

void forwarder_fail_over(struct forwarder_rig *rig, size_t host)
{
    end_tenure(rig);
    rig->fabric = rig->standby;
    rig->standby = fabric_new(rig->policy);
    for (size_t i = 0; i < rig->written; i++)
        assert_true(fabric_apply(rig->standby, rig->log[i].key, rig->log[i].value));
    rig->fabric->journal = (struct journal){rig, write_record, mark, committed, committed, NULL};
    rig->port = model_host_port(rig->model, host);
    rig->agent = model_attach_sm(rig->port, receive, rig);
    rig->requests = requests_new(rig->fabric, model_sender(rig->agent), 0);
    rig->stats = (struct forward_stats){0};
    rig->forward = forward_new(&(struct forward_env){
        .fabric = rig->fabric,
        .requests = rig->requests,
        .jobs = {rig, start_job},
        .stats = &rig->stats,
        .port_guid = rig->port->guid,
        .context = rig,
        .address = address,
        .link_usable = link_usable,
        .home_lid = home_lid,
        .switch_failed = switch_failed,
        .switch_refuses = ignore_refusal,
        .multicast_top_changed = write_multicast_top,
        .adopted = ignore_adoption,
    });
    rig->stop_after_sets = 0;
    forwarder_clear_counts(rig);
}

void forwarder_start_afresh(struct forwarder_rig *rig, size_t host)
{
    drop_log(rig);
    rig->standby = fabric_new(rig->policy);
    forwarder_fail_over(rig, host);
}

void forwarder_copy_chunks(struct forwarder_rig *rig)
{
    struct chunk_id id;

    while (forwarding_missing(rig->standby, &id, 1))
        assert_true(forwarding_fill(rig->standby, id, forwarding_chunk(rig->fabric, id)));
}

/* A node's LID is one more than its index, unless it holds master_sm_lid. */
static void assign_lids(struct forwarder_rig *rig)
{
    uint16_t moving = rig->fabric->policy->master_sm_lid;

    for (size_t i = 0; i < rig->model->node_count; i++) {
        struct model_node *node = rig->model->nodes[i];
        struct model_port *port = &node->ports[is_switch(node) ? 0 : 1];

        ib_set(port->info, PI_LID, moving && port == rig->port ? moving : i + 1);
        if (is_switch(node))
            ib_set(node->switch_info, SI_LINEAR_TOP,
                   MIN(MAX(rig->model->node_count, moving),
                       ib_get(node->switch_info, SI_LINEAR_CAP) - 1));
    }
}

static void publish_node(struct forwarder_rig *rig, const struct model_node *device)
{
    struct topology *view = topology_new();
    struct node *node = topology_add(view, device->guid, device->type, device->port_count);

    memcpy(node->switch_info, device->switch_info, sizeof(node->switch_info));
    for (unsigned i = is_switch(device) ? 0 : 1; i <= device->port_count; i++) {
        const struct model_port *port = &device->ports[i];

        if (port_is_end(&node->ports[i]))
            topology_set_guid(view, &node->ports[i], port->guid);
        topology_set_info(view, &node->ports[i], port->info);
        if (is_up(port))
            topology_set_peer(view, &node->ports[i], port->peer->node->guid, port->peer->number);
    }
    topology_publish(rig->fabric, node);
    topology_free(view);
}

void forwarder_publish(struct forwarder_rig *rig)
{
    /* Links that were mended come up. */
    rig->model->training_time = 0;
    model_run_for(rig->model, 1);
    assign_lids(rig);
    for (size_t i = 0; i < rig->model->node_count; i++) {
        if (is_present(rig, rig->model->nodes[i]))
            publish_node(rig, rig->model->nodes[i]);
        else
            topology_withdraw(rig->fabric, rig->model->nodes[i]->guid);
    }
    write_multicast_top(rig);
    forward_route(rig->forward, false);
}

/* Handles one event. Returns false if there is none before `limit`. */
static bool step(struct forwarder_rig *rig, usec_t limit)
{
    usec_t now = model_now(rig->model);

    window_step(rig->requests->window, now);
    usec_t wake = rig->forward ? forward_step(rig->forward, now) : NEVER;
    usec_t window = window_step(rig->requests->window, now);

    if (rig->job && !rig->hold_job)
        finish_job(rig);
    else if (rig->committed != rig->written && !rig->hold_commits)
        rig->committed = rig->written;
    else if (MIN(MIN(wake, window), limit) == NEVER)
        return false;
    else if (!model_step(rig->model, MIN(MIN(wake, window), limit)))
        return model_now(rig->model) < limit;
    return true;
}

void forwarder_run_for(struct forwarder_rig *rig, usec_t duration)
{
    usec_t limit = model_now(rig->model) + duration;

    while (step(rig, limit))
        continue;
}

void forwarder_run(struct forwarder_rig *rig)
{
    usec_t limit = model_now(rig->model) + 60 * SECOND;

    while (!forward_is_idle(rig->forward)) {
        if (rig->stop_after_sets && rig->model->counters.all_sets >= rig->stop_after_sets)
            return;
        assert_true(step(rig, NEVER) || forward_is_idle(rig->forward));
        assert_true(model_now(rig->model) < limit);
    }
    for (size_t i = 0; i < rig->model->node_count; i++) {
        struct model_node *node = rig->model->nodes[i];

        for (unsigned port = 0; port <= node->port_count; port++)
            if (port ? is_up(&node->ports[port]) : is_switch(node))
                ib_set(node->ports[port].info, PI_STATE, PORT_ACTIVE);
    }
}

void forwarder_sweep(struct forwarder_rig *rig)
{
    forwarder_publish(rig);
    forwarder_run(rig);
    assert_routed(rig);
}

void forwarder_bring_up(struct forwarder_rig *rig, const char *settings)
{
    char *text =
        xasprintf("transaction_timeout 20\ntransaction_retries 1\n%s", settings ? settings : "");
    rig->policy = policy_from_text(text, NULL, NULL);
    free(text);
    forwarder_start_afresh(rig, 0);
    forwarder_publish(rig);
    forwarder_run(rig);
}

void forwarder_join(struct forwarder_rig *rig, uint16_t mlid, size_t host, uint8_t join_state)
{
    uint8_t mgid[GID_SIZE] = {0xff, 0x12, [14] = mlid >> 8, mlid & 0xff};
    struct group_member member = {
        .port_guid = model_host_port(rig->model, host)->guid,
        .join_state = join_state,
    };

    ib_set(member.guid, IB_FIELD(0, 64), member.port_guid);
    if (!groups_find(rig->fabric, mgid))
        groups_put(rig->fabric, mgid, &(struct group_settings){.mlid = mlid, .mtu = 4, .rate = 3});
    groups_put_member(rig->fabric, mgid, &member);
}

void forwarder_clear_counts(struct forwarder_rig *rig)
{
    rig->model->counters = (struct model_counters){0};
}

uint64_t forwarder_sets(const struct forwarder_rig *rig, uint16_t attribute)
{
    return rig->model->counters.sets[MODEL_SLOT(attribute)];
}

uint64_t forwarder_gets(const struct forwarder_rig *rig, uint16_t attribute)
{
    return rig->model->counters.gets[MODEL_SLOT(attribute)];
}

struct model_port *forwarder_uplink(const struct model_node *node, unsigned n)
{
    for (unsigned i = 1; i <= node->port_count; i++)
        if (node->ports[i].peer && is_switch(node->ports[i].peer->node) && n-- == 0)
            return &node->ports[i];
    return NULL;
}

int forwarder_set_up(void **state)
{
    struct forwarder_rig *rig = xcalloc(1, sizeof(*rig));

    log_set_level(LEVEL_ERROR);
    rig->model = model_new(1);
    rig->model->after_set = forwarder_check_write;
    rig->model->hook_context = rig;
    *state = rig;
    return 0;
}

int forwarder_tear_down(void **state)
{
    struct forwarder_rig *rig = *state;

    if (rig->model->violations)
        fail_msg("%s", rig->model->first_violation.text);
    end_tenure(rig);
    drop_log(rig);
    free(rig->log);
    policy_free(rig->policy);
    model_free(rig->model);
    free(rig);
    return 0;
}
