#include "smd/io/reload.h"

#include "smd/features/files/apply.h"
#include "smd/io/config_files.h"
#include "smd/io/peers.h"
#include "smd/manager/node_keys.h"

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

void reload_take_up(void *context, struct config *config)
{
    struct daemon *daemon = context;
    struct manager_member members[CLUSTER_NODES_MAX];

    if (daemon->transport && config_own_node(config) && daemon->key.count)
        transport_set_key(daemon->transport, &daemon->key);
    if (daemon->transport)
        peers_set(daemon->transport, config);
    log_output_set_level(flags_log_level(daemon->flags, config));
    node_keys_warn_of_fixed(daemon->config, config, daemon->transport != NULL);
    node_keys_point_to_handover(daemon->manager, clock_now(), daemon_config(daemon), config);
    manager_set_members(daemon->manager, members, node_keys_members(config, members));
    manager_accept_hazards(daemon->manager, config->accept_hazards);
    for (size_t i = 0; i < config->warnings.count; i++)
        log_warning("%s", config->warnings.lines[i]);
    memos_write_config(&daemon->memos, config, &daemon->flags->request);
    config_free(daemon->reloaded);
    daemon->reloaded = config_hold(config);
}

/* A lone node must not take on members that it could not hear. */
static bool could_join(struct read_job *read)
{
    return cluster_key_load(read->config->cluster_key_file, &read->key, &read->error) &&
           (!read->adopt || !read->is_alone || peers_could_listen(read->config, &read->error));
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

    files_on_read(daemon->control, read->call, good ? read->config : NULL, read->error.text);
    config_free(read->config);
    free(read);
}

void reload_read_files(void *context, uint64_t call, bool adopt)
{
    struct daemon *daemon = context;
    struct read_job *read = xcalloc(1, sizeof(*read));

    *read = (struct read_job){
        .job = {run_read, finish_read}, .daemon = daemon, .call = call, .adopt = adopt};
    read->is_alone = !daemon->transport && !config_own_node(daemon_config(daemon));
    worker_start(daemon->workers[WORKER_FILES], &read->job);
}
