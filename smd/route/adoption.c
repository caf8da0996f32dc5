#include "smd/route/adoption.h"

#include "smd/route/check.h"
#include "smd/route/foreign.h"
#include "smd/route/load.h"

static void count_row(struct route_adoption *adoption, const struct net *net,
                      const struct foreign *foreign, const struct route_tables *tables,
                      uint32_t node)
{
    const uint8_t *working = net_row(net, &foreign->working, node);
    const uint8_t *carrying = net_row(net, &foreign->carrying, node);
    const uint8_t *row = net_row(net, tables, node);

    for (uint32_t lid = 0; lid < net->lid_count; lid++) {
        bool carries = carrying[lid] != ROUTE_NO_PORT;

        adoption->entries += working[lid] != ROUTE_NO_PORT;
        adoption->host_entries += carries;
        if (working[lid] == ROUTE_NO_PORT || working[lid] == row[lid])
            continue;
        if (carries && adoption->host_moved < ADOPTION_EXAMPLES)
            adoption->examples[adoption->host_moved] =
                (struct route_move){net->nodes[node].guid, (uint16_t)lid, working[lid], row[lid]};
        adoption->moved++;
        adoption->host_moved += carries;
    }
}

void adoption_describe(struct route_adoption *adoption, const struct net *net,
                       const struct foreign *found, const struct route_tables *tables)
{
    *adoption = (struct route_adoption){
        .credit_loop = check_has_credit_loop(net, &found->working),
        .host_credit_loop = check_has_credit_loop(net, &found->carrying),
        .found_load = (uint64_t)load_busiest(net, &found->carrying),
        .kept_load = (uint64_t)load_busiest(net, tables),
    };
    for (uint32_t node = 0; node < net->node_count; node++)
        count_row(adoption, net, found, tables, node);
}
