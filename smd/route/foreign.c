#include "smd/route/foreign.h"

#include "base/bits.h"
#include "smd/route/check.h"
#include "smd/route/load.h"
#include "smd/route/order.h"
#include "smd/route/parallel.h"

#define ROOTS_TRIED 64

struct sifting {
    const struct net *net;
    const struct route_tables *given;
    struct foreign *foreign;
};

static void sift_target(const struct sifting *sifting, struct column *column,
                        const struct target *target)
{
    const struct net *net = sifting->net;
    struct foreign *foreign = sifting->foreign;

    column_read(column, sifting->given, target->lid);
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
    const struct sifting *sifting = context;
    const struct net *net = sifting->net;
    struct column column = column_new(net);

    for (size_t block; share_next(share, &block);) {
        FOR_EACH_BIT (i, net->used[block])
            sift_target(sifting, &column, &net->target_of_lid[block * ROUTE_BLOCK + i]);
    }
}

void foreign_sift(struct foreign *foreign, const struct net *net, const struct route_tables *given)
{
    *foreign = (struct foreign){net_new_tables(net), net_new_tables(net)};
    parallel_run(net->threads, net->lid_count / ROUTE_BLOCK, sift_blocks,
                 &(struct sifting){net, given, foreign});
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
    scan_free(&carrying);
    scan_free(&working);
}

bool foreign_obeys(const struct net *net, const struct route_tables *tables, const uint32_t *order)
{
    struct scan scan = scan_take(net, tables, NULL);
    bool obeys = weigh_forbidden(net, &scan, &scan, order) == 0;

    scan_free(&scan);
    return obeys;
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
        scan_free(&draft->scan);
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
    scan_free(&draft->scan);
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
