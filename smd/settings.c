/* The node's own settings that a reload may change, and the reload itself. */
#include "smd/daemon.h"

struct read_job {
    struct job job;
    struct daemon *daemon;
    uint64_t call;
    bool adopt;
    struct config *config;
    struct cluster_key key;
    struct error error;
};

static const struct config *in_force(const struct daemon *daemon)
{
    return daemon->reloaded ? daemon->reloaded : daemon->config;
}

static const struct cluster_node *own_cluster_node(const struct config *config)
{
    for (size_t i = 0; i < config->cluster_node.count; i++)
        if (strcmp(config->cluster_node.list[i].name, config->node_name) == 0)
            return &config->cluster_node.list[i];
    return NULL;
}

size_t daemon_members(const struct config *config, struct manager_member *members)
{
    members[0] = (struct manager_member){config->node_name, config->sm_priority};
    for (size_t i = 0; i < config->cluster_node.count; i++) {
        const struct cluster_node *node = &config->cluster_node.list[i];

        members[i] = (struct manager_member){
            node->name, node->priority < 0 ? config->sm_priority : (uint8_t)node->priority};
    }
    return MAX(config->cluster_node.count, 1);
}

static void on_peer_message(void *context, usec_t now, struct bytes message)
{
    manager_on_peer_message(((struct daemon *)context)->manager, now, message);
}

static void on_link(void *context, usec_t now, const char *peer, enum link_event event)
{
    struct daemon *daemon = context;

    if (event == LINK_UP)
        control_on_link_up(daemon->control, peer);
    manager_on_link(daemon->manager, now, peer, event);
}

static struct transport *listen_for_peers(struct daemon *daemon, const struct cluster_node *own,
                                          struct error *error)
{
    struct transport_node self = {own->name, own->address.host, own->address.port};
    struct transport_env env = {
        .lookups = worker_runner(daemon->workers[WORKER_ERRANDS]),
        .context = daemon,
        .on_message = on_peer_message,
        .on_link = on_link,
    };

    return transport_new(&self, &daemon->key, &env, error);
}

bool daemon_connect_peers(struct daemon *daemon, const struct config *config, struct error *error)
{
    const struct cluster_node *own = own_cluster_node(config);
    struct transport_node peers[CLUSTER_NODES_MAX];
    size_t count = 0;

    if (own && !daemon->transport && !(daemon->transport = listen_for_peers(daemon, own, error)))
        return false;
    for (size_t i = 0; i < config->cluster_node.count; i++) {
        const struct cluster_node *node = &config->cluster_node.list[i];

        if (node != own)
            peers[count++] =
                (struct transport_node){node->name, node->address.host, node->address.port};
    }
    if (daemon->transport)
        transport_set_peers(daemon->transport, peers, count);
    return true;
}

void daemon_set_log_level(const struct daemon *daemon, const struct config *config)
{
    log_output_set_level(daemon->log,
                         daemon->flags->verbose ? LEVEL_DEBUG : config_log_level(config));
}

static bool same_endpoint(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

static void warn_of_fixed_keys(const struct config *old, const struct config *new)
{
    const struct cluster_node *was = own_cluster_node(old), *is = own_cluster_node(new);
    const struct {
        const char *key;
        bool same;
    } keys[] = {
        {"guid", old->guid == new->guid},
        {"device", texts_equal(old->device, new->device)},
        {"port", old->port == new->port},
        {"sm_inactive", old->sm_inactive == new->sm_inactive},
        {"state_dir", texts_equal(old->state_dir, new->state_dir)},
        {"control_socket", texts_equal(old->control_socket, new->control_socket)},
        {"cluster_key_file", texts_equal(old->cluster_key_file, new->cluster_key_file)},
        {"log_file", texts_equal(old->log_file, new->log_file)},
        {"metrics_listen", same_endpoint(&old->metrics_listen, &new->metrics_listen)},
        {"this node's address", !was || !is || same_endpoint(&was->address, &is->address)},
    };

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!keys[i].same)
            log_warning("the change to %s takes effect at the next start", keys[i].key);
}

/* The priority that the configuration gives a node, or -1. */
static int priority_of(const struct config *config, const char *name)
{
    if (strcmp(name, config->node_name) == 0)
        return config->sm_priority;
    for (size_t i = 0; i < config->cluster_node.count; i++)
        if (strcmp(config->cluster_node.list[i].name, name) == 0)
            return config->cluster_node.list[i].priority;
    return -1;
}

/* OpenSM gives way to a higher priority, so its operators expect the role to move. */
static void point_to_handover(const struct daemon *daemon, const struct config *config)
{
    struct manager_status status;
    bool demoted = false;

    manager_status(daemon->manager, clock_now(), &status);
    for (size_t i = 0; status.master && i < status.node_count; i++) {
        const struct node_status *node = &status.nodes[i];
        int was = priority_of(in_force(daemon), node->name), is = priority_of(config, node->name);

        demoted |=
            node == status.master ? is >= 0 && is < was : is > was && is > status.master->priority;
    }
    if (demoted)
        log_notice("%s stays master: a change of priority does not move the role, but "
                   "'smctl handover' does",
                   status.master->name);
}

void daemon_take_up(struct daemon *daemon, struct config *config)
{
    struct manager_member members[CLUSTER_NODES_MAX];
    struct error error;

    if (!daemon_connect_peers(daemon, config, &error)) {
        log_error("%s", error.text);
        return;
    }
    daemon_set_log_level(daemon, config);
    warn_of_fixed_keys(daemon->config, config);
    point_to_handover(daemon, config);
    manager_set_members(daemon->manager, members, daemon_members(config, members));
    manager_accept_hazards(daemon->manager, config->accept_hazards);
    for (size_t i = 0; i < config->warnings.count; i++)
        log_warning("%s", config->warnings.lines[i]);
    daemon_remember_config(daemon, config);
    config_free(daemon->reloaded);
    daemon->reloaded = config_hold(config);
}

/* The key is read too, so that files which pass here would also start the daemon. */
static void run_read(struct job *job)
{
    struct read_job *read = (struct read_job *)job;

    read->config = config_load(&read->daemon->flags->request, &read->error);
    if (read->config && read->config->cluster_node.count &&
        !cluster_key_load(read->config->cluster_key_file, &read->key, &read->error)) {
        config_free(read->config);
        read->config = NULL;
    }
}

/* A failed copy leaves that, and it would put every key back to its default. */
static bool was_not_emptied(const struct daemon *daemon, const struct config *config,
                            struct error *error)
{
    return !config->blank || in_force(daemon)->blank || config_refuse_blank(config, error);
}

/* Finds what would fail in daemon_take_up, which comes when the policy has changed already. */
static bool could_take_up(struct daemon *daemon, const struct config *config, struct error *error)
{
    const struct cluster_node *own = own_cluster_node(config);

    if (strcmp(config->node_name, daemon->config->node_name) != 0)
        return fail_with(error, "this node would be renamed from %s to %s, which needs a restart",
                         daemon->config->node_name, config->node_name);
    if (!own || daemon->transport)
        return true;

    struct transport *trial = listen_for_peers(daemon, own, error);
    bool listens = trial != NULL;
    transport_free(trial);
    return listens;
}

static bool adopt_files(struct daemon *daemon, struct read_job *read)
{
    if (read->config->cluster_node.count)
        daemon->key = read->key;
    if (!could_take_up(daemon, read->config, &read->error))
        return false;
    manager_set_own_policy(daemon->manager, read->config->policy);
    config_free(daemon->adopted);
    daemon->adopted = config_hold(read->config);
    return true;
}

static void finish_read(struct job *job)
{
    struct read_job *read = (struct read_job *)job;
    struct daemon *daemon = read->daemon;
    bool good = read->config && was_not_emptied(daemon, read->config, &read->error) &&
                (!read->adopt || adopt_files(daemon, read));

    control_on_files(daemon->control, read->call, good ? read->config : NULL, read->error.text);
    config_free(read->config);
    free(read);
}

void daemon_read_files(struct daemon *daemon, uint64_t call, bool adopt)
{
    struct read_job *read = xcalloc(1, sizeof(*read));

    *read = (struct read_job){
        .job = {run_read, finish_read}, .daemon = daemon, .call = call, .adopt = adopt};
    worker_start(daemon->workers[WORKER_ERRANDS], &read->job);
}
