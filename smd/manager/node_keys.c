#include "smd/manager/node_keys.h"

const struct cluster_node *config_own_node(const struct config *config)
{
    for (size_t i = 0; i < config->cluster_node.count; i++)
        if (strcmp(config->cluster_node.list[i].name, config->node_name) == 0)
            return &config->cluster_node.list[i];
    return NULL;
}

size_t node_keys_members(const struct config *config, struct manager_member *members)
{
    members[0] = (struct manager_member){config->node_name, config->sm_priority, false};
    for (size_t i = 0; i < config->cluster_node.count; i++) {
        const struct cluster_node *node = &config->cluster_node.list[i];

        members[i] = (struct manager_member){
            node->name, node->priority < 0 ? config->sm_priority : (uint8_t)node->priority,
            node->addresses[1].port != 0};
    }
    return MAX(config->cluster_node.count, 1);
}

void node_keys_warn_of_fixed(const struct config *old, const struct config *new, bool listens)
{
    const struct cluster_node *was = config_own_node(old), *is = config_own_node(new);
    const struct {
        const char *key;
        bool same;
    } keys[] = {
        {"guid", old->guid.first == new->guid.first && old->guid.spare == new->guid.spare},
        {"device", texts_equal(old->device, new->device)},
        {"port", old->port == new->port},
        {"sm_inactive", old->sm_inactive == new->sm_inactive},
        {"state_dir", texts_equal(old->state_dir, new->state_dir)},
        {"control_socket", texts_equal(old->control_socket, new->control_socket)},
        {"log_file", texts_equal(old->log_file, new->log_file)},
        {"metrics_listen", same_endpoint(&old->metrics_listen, &new->metrics_listen)},
        {"this node's address",
         !listens || !was || !is || same_endpoint(was->addresses, is->addresses)},
        {"this node's second address", !was || !is || !was->addresses[1].port ||
                                           !is->addresses[1].port ||
                                           same_endpoint(&was->addresses[1], &is->addresses[1])},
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
void node_keys_point_to_handover(struct manager *manager, usec_t now, const struct config *old,
                                 const struct config *new)
{
    struct manager_status status;
    bool demoted = false;

    manager_status(manager, now, &status);
    for (size_t i = 0; status.master && i < status.node_count; i++) {
        const struct node_status *node = &status.nodes[i];
        int was = priority_of(old, node->name), is = priority_of(new, node->name);

        demoted |=
            node == status.master ? is >= 0 && is < was : is > was && is > status.master->priority;
    }
    if (demoted)
        log_notice("%s stays master: a change of priority does not move the role, but "
                   "'smctl handover' does",
                   status.master->name);
}
