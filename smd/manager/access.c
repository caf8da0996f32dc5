#include "smd/manager/access.h"

#include "base/message.h"
#include "smd/manager/state.h"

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

struct sm *manager_sm(const struct manager *manager)
{
    return manager->sm;
}

bool manager_is_installing(const struct manager *manager)
{
    return replica_is_installing(manager->replica);
}

bool manager_may_write(const struct manager *manager)
{
    return elect_takes_writes(manager->elect);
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

void manager_send(struct manager *manager, const char *member, enum channel channel,
                  const ProtobufCMessage *message)
{
    struct bytes packed = message_pack(message);

    replica_send(manager->replica, member, channel, packed);
    bytes_free(packed);
}
