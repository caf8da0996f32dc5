#include "smd/route/foreign.h"

#include "base/bits.h"
#include "smd/route/load.h"
#include "smd/route/order.h"

#define ROOTS_TRIED 64

static void sift_target(const struct foreign *foreign, struct column *column,
                        const struct target *target)
{
    const struct net *net = foreign->net;

    column_read(column, foreign->given, target->lid);
    for (uint32_t node = 0; net->any_stub && node < net->node_count; node++) {
        uint32_t next = column->next[node];

        if (next != NO_NODE && next != target->node && net->nodes[next].stub)
            column->next[node] = NO_NODE;
    }
    column_trace(column, target, NULL);
    /* Backwards, so that each node comes before the next on its path. */
    for (uint32_t i = column->sound_count; i-- > 0;) {
        uint32_t node = column->sound[i], next = column->next[node];
        uint8_t *carrying = &net_row(net, &foreign->carrying, node)[target->lid];

        net_row(net, &foreign->working, node)[target->lid] = column->port[node];
        if (target->host && net->nodes[node].hosts)
            *carrying = column->port[node];
        if (i > 0 && *carrying != ROUTE_NO_PORT)
            net_row(net, &foreign->carrying, next)[target->lid] = column->port[next];
    }
}

static void sift_blocks(void *context, struct share *share)
{
    const struct foreign *foreign = context;
    const struct net *net = foreign->net;
    struct column column = column_new(net);

    for (size_t block; share_next(share, &block);) {
        FOR_EACH_BIT (i, net->used[block])
            sift_target(foreign, &column, &net->target_of_lid[block * ROUTE_BLOCK + i]);
    }
}

void foreign_sift(struct foreign *foreign, const struct net *net, const struct route_tables *given)
{
    *foreign = (struct foreign){net, given, net_new_tables(net), net_new_tables(net)};
    parallel_run(net, net->lid_count / ROUTE_BLOCK, sift_blocks, foreign);
}

void foreign_free(struct foreign *foreign)
{
    free(foreign->working.ports);
    free(foreign->carrying.ports);
}

static uint32_t count_forbidden(const struct net *net, const struct turns *turns,
                                const struct scan *scan)
{
    uint32_t count = 0;

    for (uint32_t c = 0; c < net->channel_count; c++)
        FOR_EACH_CHANNEL (onward, net, net->channels[c].to)
            count += turns->stage[onward] < turns->stage[c] &&
                     bit_test(scan->onward[c], net->channels[onward].port);
    return count;
}

/* The turns that the order forbids. One that hosts' packets take outweighs all others. */
static uint64_t weigh_forbidden(const struct net *net, const struct scan *carrying,
                                const struct scan *working, const uint32_t *order)
{
    const void *mark = net_mark(net);
    const struct turns *turns = turns_build(net, order, UP_DOWN);
    uint64_t count = (uint64_t)count_forbidden(net, turns, carrying) << 32 |
                     count_forbidden(net, turns, working);

    net_release(net, mark);
    return count;
}

void foreign_fit_order(const struct foreign *foreign, const struct net *net, uint32_t *order)
{
    struct scan carrying = scan_take(net, &foreign->carrying, NULL);
    struct scan working = scan_take(net, &foreign->working, NULL);
    uint32_t *other = BY_NODE(net, uint32_t);
    uint32_t tries = MIN(net->node_count, ROOTS_TRIED);
    uint64_t least = weigh_forbidden(net, &carrying, &working, order);

    for (uint32_t i = 0; i < tries && least > 0; i++) {
        other[0] = (uint32_t)((uint64_t)i * net->node_count / tries);
        order_complete(net, other, 1);

        uint64_t count = weigh_forbidden(net, &carrying, &working, other);
        if (count < least) {
            least = count;
            memcpy(order, other, net->node_count * sizeof *order);
        }
    }
}

bool foreign_obeys(const struct net *net, const struct route_tables *tables, const uint32_t *order)
{
    struct scan scan = scan_take(net, tables, NULL);

    return weigh_forbidden(net, &scan, &scan, order) == 0;
}

static struct route_tables copy_of(const struct route_tables *tables)
{
    struct route_tables copy = *tables;

    copy.ports = xmemdup(tables->ports, tables->switch_count * tables->lid_count);
    return copy;
}

static void overlay(struct route_tables *tables, const struct route_tables *kept)
{
    for (size_t i = 0; i < tables->switch_count * tables->lid_count; i++)
        if (kept->ports[i] != ROUTE_NO_PORT)
            tables->ports[i] = kept->ports[i];
}

/* A LID of the same switch whose routes were kept, by preference a host's; or 0. */
static uint16_t kept_sibling(const struct net *net, const struct route_tables *kept, uint32_t home)
{
    uint16_t lid = 0;

    for (uint32_t t = net->nodes[home].first_target; t < net->nodes[home].target_end; t++) {
        const struct target *target = &net->targets[t];

        if (target->lid < net->least_capacity && (!lid || target->host) &&
            net_row(net, kept, home)[target->lid] != ROUTE_NO_PORT)
            lid = target->lid;
    }
    return lid;
}

/* A route that copies a kept one to the same switch adds no dependency between links. */
static void follow_siblings(const struct net *net, struct route_tables *tables,
                            const struct route_tables *kept)
{
    for (uint32_t home = 0; home < net->node_count; home++) {
        uint16_t sibling = kept_sibling(net, kept, home);

        for (uint32_t node = 0; sibling && node < net->node_count; node++) {
            uint8_t port = net_row(net, kept, node)[sibling];

            if (node == home || port == ROUTE_NO_PORT)
                continue;
            for (uint32_t t = net->nodes[home].first_target; t < net->nodes[home].target_end; t++)
                if (net->targets[t].lid < net->least_capacity)
                    net_row(net, tables, node)[net->targets[t].lid] = port;
        }
    }
}

/* Takes the tables, and makes them the draft's if they pass the check. */
static bool offer(struct draft *draft, struct route_tables tables)
{
    struct route_verdict verdict;
    /* The first test is much the quicker at saying no. */
    bool sound = !check_has_credit_loop(draft->net, &tables) &&
                 check_scan(draft->net, &tables, scan_take(draft->net, &tables, NULL), &verdict);

    free(sound ? draft->tables.ports : tables.ports);
    if (sound) {
        draft->tables = tables;
        draft->scan = (struct scan){0};
    }
    return sound;
}

bool foreign_restore(struct draft *draft, const struct route_tables *kept)
{
    struct route_tables tables = copy_of(&draft->tables);

    overlay(&tables, kept);
    if (offer(draft, tables))
        return true;
    tables = copy_of(&draft->tables);
    follow_siblings(draft->net, &tables, kept);
    overlay(&tables, kept);
    return offer(draft, tables);
}

void foreign_impose(struct draft *draft, const struct route_tables *kept)
{
    overlay(&draft->tables, kept);
    draft->scan = (struct scan){0};
}

void foreign_regain(struct draft *draft, const struct route_tables *fresh, const bool *gained)
{
    const struct net *net = draft->net;
    struct route_tables tables = copy_of(&draft->tables);
    bool *crosses = BY_NODE(net, bool);
    struct column column = column_new(net);

    for (const struct target *target = net->targets; target < net->targets + net->target_count;
         target++) {
        column_read(&column, fresh, target->lid);
        column_trace(&column, target, NULL);
        crosses[target->node] = false;
        for (uint32_t i = 1; target->host && i < column.sound_count; i++) {
            uint32_t node = column.sound[i];

            crosses[node] = gained[column.exit[node]] || crosses[column.next[node]];
            if (crosses[node])
                net_row(net, &tables, node)[target->lid] = column.port[node];
        }
    }
    if (load_busiest(net, &tables) <= load_busiest(net, &draft->tables))
        offer(draft, tables);
    else
        free(tables.ports);
}

/* Returns 0 for a port that has left the fabric, since its LID may be another's by now. */
static unsigned current_lid(const struct route_dump_entry *entry,
                            const struct route_destination *ports, size_t count)
{
    if (!entry->port_guid)
        return entry->lid;

    const struct route_destination *port =
        bsearch(&entry->port_guid, ports, count, sizeof *ports, compare_uint64);
    return port ? port->lid + (entry->lid & ((1U << (port->lmc & 7)) - 1)) : 0;
}

/* The dump's entries as they stand, each moved to the LID that its port has now. */
static struct route_tables import_tables(const struct net *net, const struct route_dump *dump)
{
    size_t count = net->graph->destination_count;
    struct route_destination *ports = xmemdup(net->graph->destinations, count * sizeof *ports);
    struct route_tables tables = net_new_tables(net);

    qsort(ports, count, sizeof *ports, compare_uint64);
    for (size_t i = 0; i < dump->count; i++) {
        const struct route_dump_entry *entry = &dump->entries[i];
        uint32_t node = net_find(net, entry->switch_guid);
        unsigned lid = current_lid(entry, ports, count);

        if (node != NO_NODE && lid > 0 && lid < net->lid_count)
            net_row(net, &tables, node)[lid] = entry->port;
    }
    free(ports);
    return tables;
}

static bool hosts_reach(const struct column *column, const struct target *target,
                        struct error *error)
{
    const struct net *net = column->net;

    for (uint32_t node = 0; node < net->node_count; node++) {
        const struct net_node *source = &net->nodes[node];
        if (source->hosts && column->hops[node] == FAR &&
            source->part == net->nodes[target->node].part)
            return fail_with(error, "lfts_file has no route to LID %u from switch 0x%016" PRIx64,
                             target->lid, source->guid);
    }
    return true;
}

static bool has_entries(const struct column *column)
{
    for (uint32_t node = 0; node < column->net->node_count; node++)
        if (column->port[node] != ROUTE_NO_PORT)
            return true;
    return false;
}

/* A host that the file lacks may be newer than it. dump_fts also leaves out a last LID of 64n. */
static bool joins_hosts(const struct net *net, const struct route_tables *tables,
                        struct error *error)
{
    struct column column = column_new(net);
    bool joined = true, any = net->host_count == 0;

    for (uint32_t lid = 0; joined && lid < MIN(net->lid_count, net->least_capacity); lid++) {
        const struct target *target = &net->target_of_lid[lid];
        if (!target->host)
            continue;
        column_read(&column, tables, lid);
        if (!has_entries(&column))
            continue;
        any = true;
        column_trace(&column, target, NULL);
        joined = hosts_reach(&column, target, error);
    }
    return joined && (any || fail_with(error, "lfts_file has no route to any host of this fabric"));
}

bool foreign_import(struct foreign *foreign, const struct net *net, const struct route_dump *dump,
                    struct error *error)
{
    struct route_tables tables = import_tables(net, dump);
    bool joined = joins_hosts(net, &tables, error);

    foreign_sift(foreign, net, &tables);
    free(tables.ports);
    return joined;
}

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
