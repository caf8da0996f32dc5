#include "smd/features/spare/member_lids.h"

#include "replica/paths.h"
#include "smd/core/cluster.h"
#include "smd/program/state.h"

static bool lids_move_under_replication(const struct sweep *sweep)
{
    const struct fabric *fabric = sweep->fabric;

    return fabric->policy->master_sm_lid && fabric->replica &&
           replica_has_in_band_path(fabric->replica);
}

/* Returns how many of the members' ports, spares too, are in the view. */
static size_t list_devices(const struct sweep *sweep, struct device **devices, size_t room)
{
    const struct fabric *fabric = sweep->fabric;
    const char *name;
    size_t count = 0;

    for (size_t i = 0; count < room && (name = cluster_name_at(fabric, i / 2)); i++) {
        uint64_t guid = i % 2 ? cluster_spare_of(fabric, name) : cluster_port_of(fabric, name);
        const struct port *port = guid ? topology_port(sweep->view->topology, guid) : NULL;

        if (port)
            devices[count++] = device_of(port);
    }
    return count;
}

static void tell_members_of_new_lids(struct sweep *sweep)
{
    struct device *devices[2 * CLUSTER_NODES_MAX];
    size_t count = list_devices(sweep, devices, COUNT_OF(devices));
    uint64_t *told = sweep_part(sweep, FEATURE_SPARE), digest = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t seed = devices[i]->end->guid ^ (uint64_t)device_work(devices[i])->lids.lid << 48;

        digest += random_next(&seed);
    }
    for (size_t i = 0; digest != *told && i < count; i++) {
        if (port_state(devices[i]->end) != PORT_ACTIVE)
            continue;
        devices[i]->end->owes_reregistration = devices[i]->dirty = true;
        device_enrol(devices[i]);
    }
    *told = digest;
}

static const struct phase phases[] = {
    {STAGE_EXAMINE, "comparing the members' LIDs", lids_move_under_replication,
     .begin = tell_members_of_new_lids},
    {0},
};

const struct program_hooks member_lids_program = {.phases = phases,
                                                  .tenure_size = sizeof(uint64_t)};
