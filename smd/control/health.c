#include "smd/control/health.h"

const char *sm_state_name(enum sm_state state)
{
    static const char *const names[] = {"inactive", "discovering", "standby", "master"};

    return names[state <= SM_MASTER ? state : SM_INACTIVE];
}

const char *node_role(const struct node_status *node)
{
    return node->self || node->reachable ? sm_state_name(node->state) : "unreachable";
}

bool node_is_ready(const struct node_status *node)
{
    return (node->self || node->reachable) && node->state == SM_STANDBY && node->in_sync &&
           node->eligible;
}

size_t count_ready(const struct manager_status *status)
{
    size_t count = 0;

    for (size_t i = 0; i < status->node_count; i++)
        count += node_is_ready(&status->nodes[i]);
    return count;
}

bool is_led_from_outside(const struct manager_status *status)
{
    for (size_t i = 0; i < status->foreign_count; i++)
        if (status->foreign[i].state == SM_MASTER)
            return true;
    return false;
}

bool master_is_heard(const struct manager_status *status)
{
    return status->master && (status->master->self || status->master->reachable);
}

bool self_is_in_touch(const struct manager_status *status)
{
    return master_is_heard(status) && status->self->in_sync;
}

bool failover_is_safe(const struct manager_status *status, struct error *why)
{
    if (!status->master)
        return fail_with(why, "no node of the cluster is master");
    if (status->node_count == 1)
        return fail_with(why, "this is the only node");
    if (status->in_doubt)
        return fail_with(why, "the master is still verifying the fabric");
    return count_ready(status) || fail_with(why, "no standby is in sync and able to lead");
}
