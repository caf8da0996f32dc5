/* The node's own settings that a reload may change, and the reload itself. */
#include <errno.h>
#include <unistd.h>

#include "smd/io/config_files.h"
#include "smd/io/daemon.h"

struct read_job {
    struct job job;
    struct daemon *daemon;
    uint64_t call;
    bool adopt;
    bool is_alone; /* so far, with no network for a cluster */
    struct config *config;
    struct cluster_key key;
    struct error error;
};

struct config *daemon_config(const struct daemon *daemon)
{
    return daemon->reloaded ? daemon->reloaded : daemon->config;
}

const struct cluster_node *config_own_node(const struct config *config)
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

bool config_find_own_address(const struct config *config, struct address *address,
                             struct error *error)
{
    const struct cluster_node *own = config_own_node(config);
    struct transport_node self = {own->name, own->address.host, own->address.port};

    return transport_find_self(&self, address, error);
}

static void set_peers(struct transport *transport, const struct config *config)
{
    const struct cluster_node *own = config_own_node(config);
    struct transport_node peers[CLUSTER_NODES_MAX];
    size_t count = 0;

    for (size_t i = 0; i < config->cluster_node.count; i++) {
        const struct cluster_node *node = &config->cluster_node.list[i];

        if (node != own)
            peers[count++] =
                (struct transport_node){node->name, node->address.host, node->address.port};
    }
    transport_set_peers(transport, peers, count);
}

bool daemon_listen_for_peers(struct daemon *daemon, const struct address *address,
                             const struct cluster_key *key, struct error *error)
{
    struct transport_env env = {
        .lookups = worker_runner(daemon->workers[WORKER_NAMES]),
        .context = daemon,
        .on_message = on_peer_message,
        .on_link = on_link,
    };

    daemon->transport = transport_new_at(address, key, &env, error);
    if (daemon->transport)
        set_peers(daemon->transport, daemon_config(daemon));
    return daemon->transport != NULL;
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

static void warn_of_fixed_keys(const struct daemon *daemon, const struct config *new)
{
    const struct config *old = daemon->config;
    const struct cluster_node *was = config_own_node(old), *is = config_own_node(new);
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
        {"log_file", texts_equal(old->log_file, new->log_file)},
        {"metrics_listen", same_endpoint(&old->metrics_listen, &new->metrics_listen)},
        {"this node's address",
         !daemon->transport || !was || !is || same_endpoint(&was->address, &is->address)},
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
        int was = priority_of(daemon_config(daemon), node->name),
            is = priority_of(config, node->name);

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

    if (daemon->transport && config_own_node(config) && daemon->key.count)
        transport_set_key(daemon->transport, &daemon->key);
    if (daemon->transport)
        set_peers(daemon->transport, config);
    daemon_set_log_level(daemon, config);
    warn_of_fixed_keys(daemon, config);
    point_to_handover(daemon, config);
    manager_set_members(daemon->manager, members, daemon_members(config, members));
    manager_accept_hazards(daemon->manager, config->accept_hazards);
    for (size_t i = 0; i < config->warnings.count; i++)
        log_warning("%s", config->warnings.lines[i]);
    daemon_remember_config(daemon, config);
    config_free(daemon->reloaded);
    daemon->reloaded = config_hold(config);
    daemon_review_duties(daemon);
}

/* A lone node must not take on members that it could not hear. */
static bool could_listen(const struct config *config, struct error *error)
{
    struct address address;

    if (!config_find_own_address(config, &address, error))
        return false;

    int fd = address_listen(&address), cause = errno;
    if (fd < 0)
        return fail_with(error, "cannot listen for the cluster at %s: %s",
                         address_text(&address).text, strerror(cause));
    close(fd);
    return true;
}

static bool could_join(struct read_job *read)
{
    return cluster_key_load(read->config->cluster_key_file, &read->key, &read->error) &&
           (!read->adopt || !read->is_alone || could_listen(read->config, &read->error));
}

static void run_read(struct job *job)
{
    struct read_job *read = (struct read_job *)job;

    read->config = config_load(&read->daemon->flags->request, &read->error);
    if (read->config && config_own_node(read->config) && !could_join(read)) {
        config_free(read->config);
        read->config = NULL;
    }
}

/* A failed copy leaves that, and it would put every key back to its default. */
static bool was_not_emptied(const struct daemon *daemon, const struct config *config,
                            struct error *error)
{
    return !config->blank || daemon_config(daemon)->blank || config_refuse_blank(config, error);
}

static bool adopt_files(struct daemon *daemon, struct read_job *read)
{
    if (strcmp(read->config->node_name, daemon->config->node_name) != 0)
        return fail_with(&read->error,
                         "this node would be renamed from %s to %s, which needs a restart",
                         daemon->config->node_name, read->config->node_name);
    if (config_own_node(read->config))
        daemon->key = read->key;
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
    read->is_alone = !daemon->transport && !config_own_node(daemon_config(daemon));
    worker_start(daemon->workers[WORKER_FILES], &read->job);
}
