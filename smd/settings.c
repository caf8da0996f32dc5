/* The node's own settings that a reload may change, and the reload itself. */
#include "smd/daemon.h"

struct read_job {
    struct job job;
    struct daemon *daemon;
    uint64_t call;
    bool adopt;
    struct config *config;
    struct error error;
};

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
    manager_on_peer_message(context, now, message);
}

static void on_link(void *context, usec_t now, const char *peer, enum link_event event)
{
    manager_on_link(context, now, peer, event);
}

static bool listen_for_peers(struct daemon *daemon, const struct config *config,
                             const struct cluster_node *own, struct error *error)
{
    struct transport_node self = {own->name, own->address.host, own->address.port};
    struct transport_env env = {
        .lookups = worker_runner(daemon->workers[WORKER_ERRANDS]),
        .context = daemon->manager,
        .on_message = on_peer_message,
        .on_link = on_link,
    };
    struct cluster_key key;

    if (cluster_key_load(config->cluster_key_file, &key, error))
        daemon->transport = transport_new(&self, &key, &env, error);
    return daemon->transport != NULL;
}

bool daemon_connect_peers(struct daemon *daemon, const struct config *config, struct error *error)
{
    const struct cluster_node *own = own_cluster_node(config);
    struct transport_node peers[CLUSTER_NODES_MAX];
    size_t count = 0;

    if (own && !daemon->transport && !listen_for_peers(daemon, config, own, error))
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

static bool take_up(struct daemon *daemon, struct config *config, struct error *error)
{
    struct manager_member members[CLUSTER_NODES_MAX];

    if (strcmp(config->node_name, daemon->config->node_name) != 0)
        return fail_with(error, "this node would be renamed from %s to %s, which needs a restart",
                         daemon->config->node_name, config->node_name);
    if (!daemon_connect_peers(daemon, config, error))
        return false;
    warn_of_fixed_keys(daemon->config, config);
    daemon_set_log_level(daemon, config);
    manager_set_members(daemon->manager, members, daemon_members(config, members));
    manager_accept_hazards(daemon->manager, config->accept_hazards);
    manager_set_own_policy(daemon->manager, config->policy);
    if (daemon->reloaded)
        config_free(daemon->reloaded);
    daemon->reloaded = config;
    for (size_t i = 0; i < config->warnings.count; i++)
        log_warning("%s", config->warnings.lines[i]);
    return true;
}

/* The key is only checked, so that files which pass here would also start the daemon. */
static void run_read(struct job *job)
{
    struct read_job *read = (struct read_job *)job;
    struct cluster_key key;

    read->config = config_load(&read->daemon->flags->request, &read->error);
    if (read->config && read->config->cluster_node.count &&
        !cluster_key_load(read->config->cluster_key_file, &key, &read->error)) {
        config_free(read->config);
        read->config = NULL;
    }
}

/* A failed copy leaves that, and it would put every key back to its default. */
static bool was_not_emptied(const struct daemon *daemon, const struct config *config,
                            struct error *error)
{
    const char *path = daemon->flags->request.path;

    return !config->blank || (daemon->reloaded ? daemon->reloaded : daemon->config)->blank ||
           fail_with(error,
                     "%s: the file is empty or gone: for the defaults, leave a comment in it",
                     path ? path : CONFIG_DEFAULT_PATH);
}

static void finish_read(struct job *job)
{
    struct read_job *read = (struct read_job *)job;
    struct daemon *daemon = read->daemon;
    bool good = read->config && was_not_emptied(daemon, read->config, &read->error) &&
                (!read->adopt || take_up(daemon, read->config, &read->error));

    control_on_files(daemon->control, read->call, good ? read->config : NULL, read->error.text);
    if (read->config && read->config != daemon->reloaded)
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
