#include "tests/cluster/forwarding/forwarding_cluster.h"

#define NODES 3

int forwarding_cluster_tear_down(void **state)
{
    if (*state)
        testbed_free(*state);
    return 0;
}

struct testbed *forwarding_cluster_start(void **state, struct model *model, const char *settings)
{
    struct testbed *bed = *state = testbed_new(model, NODES, settings);

    testbed_start_all(bed);
    return bed;
}

bool forwarding_cluster_is_quiet(struct testbed *bed)
{
    const struct machine *master = testbed_master(bed);

    if (!master || !master->status.subnet_up || !master->status.hosts_moved ||
        master->status.busy || master->status.in_doubt)
        return false;
    for (size_t i = 0; i < NODES; i++)
        if (bed->machines[i].manager && !bed->machines[i].status.self->in_sync)
            return false;
    for (size_t i = 0; i < bed->host_count; i++)
        if (model_state(bed->hosts[i]->port) == PORT_ACTIVE && !host_is_settled(bed->hosts[i]))
            return false;
    return true;
}

struct machine *forwarding_cluster_fail_over(struct testbed *bed)
{
    struct machine *master = testbed_master(bed);

    machine_kill(master);
    assert_within(bed, TESTBED_PATIENCE, forwarding_cluster_is_quiet(bed));
    return master;
}

const char *forwarding_cluster_alarm(struct testbed *bed, const char *kind)
{
    const struct alarms *alarms = &machine_fabric(testbed_master(bed))->alarms;

    for (size_t i = 0; i < alarms->count; i++)
        if (strcmp(alarms->list[i].kind, kind) == 0)
            return alarms->list[i].text;
    return "";
}

uint64_t forwarding_cluster_sets(const struct testbed *bed, uint16_t attribute)
{
    return bed->model->counters.sets[MODEL_SLOT(attribute)];
}
