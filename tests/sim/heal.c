#include "tests/sim/heal.h"

#include "tests/sim/spare_faults.h"
#include "tests/support/stranger.h"

#define STOPPING_TIME_MAX (90 * SECOND)

static void quieten_fabric(struct testbed *bed)
{
    bed->model->loss_percent = 0;
    for (size_t i = 0; i < bed->model->node_count; i++) {
        bed->model->nodes[i]->silent = false;
        model_fail_sets(bed->model->nodes[i], 0, MODEL_TAKES_SETS);
    }
}

void heal_fabric(struct testbed *bed)
{
    testbed_note(bed, "the fabric is mended");
    quieten_fabric(bed);
    for (size_t i = 0; model_switch(bed->model, i); i++)
        model_power(model_switch(bed->model, i), true);
    for (size_t i = 0; i < bed->model->node_count; i++)
        for (unsigned p = 1; p <= bed->model->nodes[i]->port_count; p++)
            if (bed->model->nodes[i]->ports[p].cut)
                model_mend(&bed->model->nodes[i]->ports[p]);
}

void heal_cluster(struct testbed *bed)
{
    testbed_note(bed, "faults stop");
    stranger_stop(bed->context);
    /* An M_Key that only a lost store knew is gone for good, and an operator must reset ports. */
    for (size_t i = 0; bed->stores_failed && i < bed->model->node_count; i++)
        ib_set(model_end_port(&bed->model->nodes[i]->ports[1])->info, PI_M_KEY, 0);
    /* So is the tenant's partition, though running hosts keep its P_Key as a takeover's hazard. */
    for (size_t i = 0; bed->stores_failed && i < bed->host_count; i++)
        host_set_child(bed->hosts[i], 0);
    quieten_fabric(bed);
    mend_second_network(bed);
    bed->network_loss_percent = 0;
    bed->network_delay = MIN(bed->network_delay, MSEC);
    for (size_t i = 0; i < bed->machine_count; i++) {
        struct machine *machine = &bed->machines[i];

        machine->disk.fault = DISK_SOUND;
        machine->disk.latency = MIN(machine->disk.latency, 4 * MSEC);
        network_isolate(machine, NETWORK_SOUND);
        for (size_t to = 0; to < bed->machine_count; to++)
            machine->connections[to].delay = 0;
        machine_thaw(machine);
        machine_stall_log(machine, false);
        machine_set_keys(machine, bed->machines[0].keys);
        machine_set_members(machine, (1U << bed->machine_count) - 1);
        machine_start(machine);
    }
    /* A node that is on its way out must return too: it may be the only one to know an M_Key. */
    usec_t limit = testbed_now(bed) + STOPPING_TIME_MAX;
    for (size_t i = 0; i < bed->machine_count; i++)
        while (bed->machines[i].stopping && testbed_step(bed, limit))
            ;
    for (size_t i = 0; i < bed->machine_count; i++)
        machine_start(&bed->machines[i]);
}
