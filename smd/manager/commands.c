/* What operators' commands may see and do. */
#include "smd/manager/internal.h"

void manager_status(const struct manager *manager, usec_t now, struct manager_status *status)
{
    *status = (struct manager_status){
        .node_count = manager->member_count,
        .takeovers = manager->takeovers,
        .master_lost_at = manager->master_lost_at,
        .took_over_at = manager->took_over_at,
        .hosts_moved_at = manager->hosts_moved_at,
    };
    for (size_t i = 0; i < manager->member_count; i++) {
        memcpy(status->nodes[i].name, manager->members[i].name, sizeof(status->nodes[i].name));
        status->nodes[i].priority = manager->members[i].priority;
    }
    elect_status(manager->elect, now, status);
}

struct fabric *manager_fabric(const struct manager *manager)
{
    return manager->fabric;
}

struct sweep *manager_sweep(const struct manager *manager)
{
    return manager->sm ? manager->sm->sweep : NULL;
}

struct sa *manager_sa(const struct manager *manager)
{
    return manager->sm ? manager->sm->sa : NULL;
}

bool manager_is_installing(const struct manager *manager)
{
    return replica_is_installing(manager->replica);
}

bool manager_may_write(const struct manager *manager)
{
    return elect_takes_writes(manager->elect);
}

const char *manager_hand_over(struct manager *manager, usec_t now, const char *node, bool dry_run,
                              struct error *error)
{
    manager_wake(manager, now);
    return elect_hand_over(manager->elect, node, dry_run, error);
}

bool manager_hand_out(struct manager *manager, usec_t now, uint64_t port_guid, bool dry_run,
                      struct error *error)
{
    manager_wake(manager, now);
    return elect_hand_out(manager->elect, port_guid, dry_run, error);
}

void manager_set_drained(struct manager *manager, bool drained)
{
    manager->facts.drained = drained;
}

void manager_set_command_handler(struct manager *manager, manager_command_handler *handler,
                                 void *context)
{
    manager->command_handler = handler;
    manager->command_context = context;
}

void manager_send_command(struct manager *manager, const char *node, struct bytes message)
{
    replica_send(manager->replica, node, CHANNEL_COMMAND, message);
}
