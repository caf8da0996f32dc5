/* Builds a node's parts, hands each event to the part that it concerns, and steps them in order. */
#include <stdio.h>

#include "base/activity.h"
#include "replica/times.h"
#include "smd/core/policy.h"
#include "smd/mad/requests.h"
#include "smd/manager/tenure.h"

#define READY_INTERVAL (100 * MSEC)

static const struct alarm_kind store_lost_alarm = {.name = "store-lost"};

static void send_to_peer(void *context, const char *peer, struct bytes message)
{
    struct manager *manager = context;

    manager->io.send_to_peer(manager->io.context, peer, message);
}

static void write_batch(void *context, struct batch *batch)
{
    struct manager *manager = context;

    manager->io.write(manager->io.context, batch);
}

static bool apply(void *context, struct bytes key, struct bytes value)
{
    return fabric_apply(((struct manager *)context)->fabric, key, value);
}

static bool prepare(void *context, struct bytes key, struct bytes value)
{
    return fabric_prepare(((struct manager *)context)->fabric, key, value);
}

static void replaced(void *context)
{
    struct manager *manager = context;

    if (manager->sm)
        sa_stop(manager->sm->sa);
}

static bool merges(void *context, struct bytes key)
{
    return fabric_merges(((struct manager *)context)->fabric, key);
}

static void diverged(void *context, const char *peer)
{
    char reason[NODE_NAME_MAX + 64];

    snprintf(reason, sizeof(reason), "%s has returned with a history of its own", peer);
    tenure_doubt(context, reason);
}

static bool prepare_merge(void *context, struct bytes key, struct bytes value)
{
    return fabric_prepare_merge(((struct manager *)context)->fabric, key, value);
}

static void merge(void *context, struct bytes key, struct bytes value)
{
    fabric_merge(((struct manager *)context)->fabric, key, value);
}

static void receive(void *context, usec_t now, const char *from, unsigned channel,
                    struct bytes content)
{
    struct manager *manager = context;

    if (channel == CHANNEL_COMMAND && manager->command_handler)
        manager->command_handler(manager->command_context, now, from, content);
    else if (channel == CHANNEL_SA_WRITE || channel == CHANNEL_SA_ANSWER)
        sa_relay_on_message(manager, from, channel, content);
    FOR_EACH_MANAGER_FEATURE (feature, manager, receive)
        feature->receive(manager, from, channel, content);
}

static struct replica *new_replica(struct manager *manager, const struct manager_settings *settings)
{
    struct replica_hooks hooks = {
        .context = manager,
        .send = send_to_peer,
        .write = write_batch,
        .apply = apply,
        .prepare = prepare,
        .replaced = replaced,
        .merges = merges,
        .diverged = diverged,
        .prepare_merge = prepare_merge,
        .merge = merge,
        .receive = receive,
    };
    struct replica_settings replica = {
        .name = manager->name,
        .seed = settings->seed,
        .timeout = timeout_of(manager),
        .alarms = &manager->fabric->alarms,
        .newest_format = records_newest_format(),
        .table_formats = manager->fabric->table_formats,
    };

    return replica_new(&replica, &hooks);
}

struct manager *manager_new(const struct manager_settings *settings, const struct manager_io *io)
{
    struct manager *manager = xcalloc(1, sizeof(*manager));

    manager->io = *io;
    snprintf(manager->name, sizeof(manager->name), "%s", settings->name);
    manager->fabric = fabric_new(settings->policy);
    manager->fabric->jobs = io->jobs;
    manager->replica = new_replica(manager, settings);
    manager->fabric->replica = manager->replica;
    manager->fabric->journal = replica_journal(manager->replica);
    manager->elect = elect_new(&(struct elect_env){
        .name = manager->name,
        .fabric = manager->fabric,
        .replica = manager->replica,
        .sender = io->mads,
        .hooks = tenure_elect_hooks(manager),
        .disabled = settings->inactive,
    });
    manager->accepted_hazards = settings->accepted_hazards;
    manager->hosts_moved_at = manager->released_at = NEVER;
    manager->relay.reads_until = manager->relay.former_until = LONG_AGO;
    manager->relay.last_request_at = manager->relay.had_hosts_at = LONG_AGO;
    manager_set_members(manager, settings->members, settings->member_count);
    for (int id = 0, count = 0; id < FEATURE_COUNT; id++) {
        if (!features[id]->manager)
            continue;
        manager->features[count++] = features[id]->manager;
        if (features[id]->manager->state_size)
            manager->state[id] = xcalloc(1, features[id]->manager->state_size);
    }
    return manager;
}

static void reset_features(struct manager *manager)
{
    FOR_EACH_MANAGER_FEATURE (feature, manager, reset)
        feature->reset(manager);
}

void manager_free(struct manager *manager)
{
    if (!manager)
        return;
    reset_features(manager);
    sm_free(manager->sm);
    sa_relay_clear(&manager->relay);
    elect_free(manager->elect);
    replica_free(manager->replica);
    fabric_free(manager->fabric);
    for (int id = 0; id < FEATURE_COUNT; id++)
        free(manager->state[id]);
    free(manager);
}

bool manager_load(struct manager *manager, struct bytes key, struct bytes value)
{
    return replica_load(manager->replica, key, value);
}

void manager_store_lost(struct manager *manager, const char *why)
{
    manager->facts.store_lost = true;
    alarm_raise(&manager->fabric->alarms, &store_lost_alarm, 0, "%s", why);
}

void manager_set_log_stalled(struct manager *manager, bool stalled)
{
    manager->facts.log_stalled = stalled;
}

void manager_set_port(struct manager *manager, const struct local_port *port, const char *why)
{
    elect_set_port(manager->elect, NULL, port ? "its InfiniBand port has changed" : why);
    reset_features(manager);
    sm_free(manager->sm);
    manager->sm = NULL;
    if (!port)
        return;
    manager->sm = sm_new(&(struct sm_env){
        .fabric = manager->fabric,
        .port = *port,
        .sender = manager->io.mads,
        .jobs = manager->io.jobs,
        .hooks = tenure_sm_hooks(manager),
    });
    elect_set_port(manager->elect, manager->sm, NULL);
    sweep_accept(manager->sm->sweep, manager->accepted_hazards);
}

void manager_set_members(struct manager *manager, const struct manager_member *members,
                         size_t count)
{
    const char *names[CLUSTER_NODES_MAX];
    const struct manager_member *own = NULL;

    assert(count <= CLUSTER_NODES_MAX);
    manager->member_count = count;
    for (size_t i = 0; i < count; i++) {
        snprintf(manager->members[i].name, sizeof(manager->members[i].name), "%s", members[i].name);
        manager->members[i].priority = members[i].priority;
        names[i] = members[i].name;
        if (strcmp(members[i].name, manager->name) == 0) {
            manager->facts.priority = members[i].priority;
            own = &members[i];
        }
    }
    assert(own);
    replica_set_members(manager->replica, names, count);
    for (size_t i = 0; i < count; i++)
        replica_set_path_count(manager->replica, names[i],
                               1 + (own->has_second_address && members[i].has_second_address));
}

void manager_set_path_over_fabric(struct manager *manager, unsigned path, bool over_fabric)
{
    replica_set_in_band(manager->replica, path, over_fabric);
}

void manager_accept_hazards(struct manager *manager, hazard_set hazards)
{
    manager->accepted_hazards = hazards;
    if (manager->sm)
        sweep_accept(manager->sm->sweep, hazards);
}

void manager_set_own_policy(struct manager *manager, const struct policy *policy)
{
    reset_features(manager);
    fabric_set_own_policy(manager->fabric, policy);
}

static void wake(struct manager *manager, usec_t now)
{
    manager->now = now;
    if (manager->sm)
        manager->sm->now = now;
    elect_wake(manager->elect, now);
}

static void on_smp(struct manager *manager, const struct mad_in *mad)
{
    uint64_t method = ib_get(mad->data, MAD_METHOD);
    bool is_request = method == METHOD_GET || method == METHOD_SET;

    if (is_request && ib_get(mad->data, MAD_ATTRIBUTE) == ATTR_SM_INFO) {
        elect_on_request(manager->elect, manager->now, mad);
    } else if (is_request) {
        smp_reply(&manager->io.mads, mad, STATUS_BAD_ATTRIBUTE, NULL);
    } else if (method == METHOD_TRAP && elect_is_master(manager->elect)) {
        sweep_on_trap(manager->sm->sweep, manager->now, mad);
    } else if (method == METHOD_TRAP) {
        sa_relay_on_trap(manager, mad);
    }
}

void manager_on_mad(struct manager *manager, usec_t now, const struct mad_in *mad)
{
    uint64_t class = ib_get(mad->data, MAD_CLASS);

    wake(manager, now);
    if (!manager->sm || mad->size < MAD_HEADER_SIZE)
        return;
    if (mad_ends_request(mad)) {
        requests_receive(manager->sm->requests, now, mad);
        FOR_EACH_MANAGER_FEATURE (feature, manager, answer)
            feature->answer(manager, mad);
    } else if (mad->failed) {
        return; /* an answer of ours: the other side will ask again */
    } else if (class == CLASS_SA) {
        sa_relay_on_request(manager, mad);
    } else if (class == CLASS_SMP_DIRECTED || class == CLASS_SMP_LID) {
        on_smp(manager, mad);
    }
}

void manager_on_peer_message(struct manager *manager, usec_t now, unsigned path,
                             struct bytes message)
{
    wake(manager, now);
    replica_receive(manager->replica, now, path, message);
}

void manager_on_link(struct manager *manager, usec_t now, const char *peer, unsigned path,
                     enum link_event event)
{
    wake(manager, now);
    replica_on_link(manager->replica, now, peer, path, event);
}

void manager_on_written(struct manager *manager, usec_t now, const char *failure)
{
    wake(manager, now);
    replica_on_written(manager->replica, now, failure);
}

static void gather_facts(struct manager *manager)
{
    struct elect_facts *facts = &manager->facts;
    struct sweep_status sweep = elect_is_master(manager->elect) ? sweep_status(manager->sm->sweep)
                                                                : (struct sweep_status){0};

    facts->subnet_up = sweep.subnet_up;
    facts->busy = sweep.busy;
    facts->installing = manager_is_installing(manager);
    facts->has_tables = !facts->installing;
    facts->objection = NULL;
    FOR_EACH_MANAGER_FEATURE (feature, manager, add_facts)
        feature->add_facts(manager, facts);
    if (manager->now < replica_lease_end(manager->replica)) {
        facts->store_lost = false;
        alarm_clear(&manager->fabric->alarms, &store_lost_alarm, 0);
    }
}

/* The lease is given back last, so that the master need not wait for it to run out. */
static usec_t step_shutdown(struct manager *manager)
{
    usec_t now = manager->now;

    if (!manager->facts.stopping || elect_is_master(manager->elect) || sa_relay_is_needed(manager))
        return NEVER;
    if (manager->released_at == NEVER)
        replica_prove_disk(manager->replica); /* the store may have gone since the last write */
    manager->released_at = MIN(manager->released_at, now);
    replica_decline_lease(manager->replica, true);

    bool waited_for = replica_is_waited_for(manager->replica) && elect_leader(manager->elect, NULL);
    manager->stopped =
        (now > manager->released_at && !waited_for &&
         replica_disk_is_idle(manager->replica, now)) ||
        now - manager->released_at > failover_time(timeout_of(manager), TIME_SHUTDOWN);
    return manager->stopped ? NEVER : now + MSEC;
}

static void sooner(usec_t *deadline, usec_t time)
{
    *deadline = MIN(*deadline, time);
}

/* Returns false if there is more to do now. Catching up passes over every node, so it is spaced. */
static bool get_ready(struct manager *manager)
{
    if (manager->now - manager->ready_at < READY_INTERVAL)
        return true;
    if (!sweep_get_ready(manager->sm->sweep))
        return false;
    manager->ready_at = manager->now;
    return true;
}

usec_t manager_step(struct manager *manager, usec_t now)
{
    usec_t deadline = NEVER;

    wake(manager, now);
    replica_set_timeout(manager->replica, timeout_of(manager));
    replica_update(manager->replica, now);

    /* Committed replies leave first: the election may be about to end the tenure. */
    if (manager->sm && !manager_is_installing(manager))
        sooner(&deadline, sm_step(manager->sm, now));
    ACTIVITY("the election");
    gather_facts(manager);
    sooner(&deadline, elect_step(manager->elect, now, &manager->facts));
    tenure_step(manager);
    ACTIVITY("requests to the fabric");
    if (manager->sm)
        sooner(&deadline, requests_step(manager->sm->requests, now));
    if (sa_relay_step(manager) || (manager->sm && manager->sm->needs_step))
        deadline = now;
    if (manager->sm)
        manager->sm->needs_step = false;
    if (manager->sm && !manager->facts.installing && elect_is_at_rest(manager->elect) &&
        !get_ready(manager))
        deadline = now;

    ACTIVITY("the upkeep of features");
    FOR_EACH_MANAGER_FEATURE (feature, manager, step)
        sooner(&deadline, feature->step(manager));
    ACTIVITY("replication");
    sooner(&deadline, step_shutdown(manager));
    sooner(&deadline, replica_flush(manager->replica, now));
    return deadline;
}

const char *manager_hand_over(struct manager *manager, usec_t now, const char *node, bool dry_run,
                              struct error *error)
{
    wake(manager, now);
    return elect_hand_over(manager->elect, node, dry_run, error);
}

bool manager_hand_out(struct manager *manager, usec_t now, uint64_t port_guid, bool dry_run,
                      struct error *error)
{
    wake(manager, now);
    return elect_hand_out(manager->elect, port_guid, dry_run, error);
}

void manager_shut_down(struct manager *manager, usec_t now)
{
    wake(manager, now);
    manager->facts.stopping = true;
}

bool manager_has_stopped(const struct manager *manager)
{
    return manager->stopped;
}
