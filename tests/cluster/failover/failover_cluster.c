#include "tests/cluster/failover/failover_cluster.h"

#include "smd/core/policy.h"
#include "smd/topology/topology.h"
#include "tests/support/policies.h"

#define SPINES 2
#define PER_LEAF 3

struct testbed *failover_cluster_new(size_t machines, const char *settings)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, SPINES, 3, PER_LEAF);
    return testbed_new(model, machines, settings);
}

struct testbed *failover_cluster_running(size_t machines, const char *settings)
{
    struct testbed *bed = failover_cluster_new(machines, settings);

    testbed_start_all(bed);
    for (size_t i = 0; i < bed->host_count; i++) {
        host_join(bed->hosts[i], 1);
        host_register(bed->hosts[i], 1);
    }
    assert_settles(bed);
    assert_holds(bed, testbed_master(bed) == bed->machines);
    return bed;
}

void detach_leaf(struct testbed *bed, size_t leaf)
{
    for (unsigned i = 1; i <= SPINES; i++)
        model_cut(&model_switch(bed->model, leaf)->ports[PER_LEAF + i]);
}

void attach_leaf(struct testbed *bed, size_t leaf)
{
    for (unsigned i = 1; i <= SPINES; i++)
        model_mend(&model_switch(bed->model, leaf)->ports[PER_LEAF + i]);
}

enum model_fate hang_first_switch(void *context, const struct model_smp *smp)
{
    const struct model_port *port = ((struct testbed *)context)->machines[0].port;

    return (smp->origin == port) != (smp->node == port->node) || smp->node == port->peer->node
               ? MODEL_LOSE_REQUEST
               : MODEL_DELIVER;
}

unsigned failed_requests(const struct testbed *bed)
{
    unsigned count = 0;

    for (size_t i = 0; i < bed->host_count; i++)
        count += bed->hosts[i]->refusals + bed->hosts[i]->timeouts;
    return count;
}

size_t nodes_known(const struct machine *machine)
{
    size_t count;

    topology_nodes(machine_fabric(machine)->topology, &count);
    return count;
}

void apply_policy(struct machine *master, const char *settings)
{
    struct policy *policy = policy_from_text(settings, NULL, NULL);

    assert_true(fabric_policy_replace(manager_fabric(machine_enter(master)), policy));
    policy_free(policy);
}
