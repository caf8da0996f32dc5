#include "tests/model/judge.h"

#include "base/bits.h"
#include "tests/model/internal.h"

/* Switches and end ports that can reach each other. */
struct subnet {
    struct model_node **switches;
    size_t switch_count;
    struct model_port **ends;
    size_t end_count, end_capacity;
};

static void subnet_add(struct subnet *subnet, const struct model_port *port, bool *seen)
{
    if (port->node->type == NODE_SWITCH) {
        if (seen[port->node->index])
            return;
        seen[port->node->index] = true;
        subnet->switches[subnet->switch_count++] = port->node;
    }
    subnet->ends =
        grow(subnet->ends, &subnet->end_capacity, subnet->end_count + 1, sizeof(*subnet->ends));
    subnet->ends[subnet->end_count++] = model_end_port(port);
}

static struct subnet subnet_of(const struct model_port *from)
{
    size_t nodes = from->node->model->node_count;
    struct subnet subnet = {.switches = xcalloc(nodes, sizeof(*subnet.switches))};
    bool *seen = xcalloc(nodes, sizeof(*seen));

    subnet_add(&subnet, from, seen);
    assert(subnet.ends);
    if (from->node->type != NODE_SWITCH && model_port_is_linked(from))
        subnet_add(&subnet, from->peer, seen);
    for (size_t i = 0; i < subnet.switch_count; i++) {
        for (unsigned p = 1; p <= subnet.switches[i]->port_count; p++) {
            const struct model_port *port = &subnet.switches[i]->ports[p];

            if (model_port_is_linked(port) && port->peer != from)
                subnet_add(&subnet, port->peer, seen);
        }
    }
    free(seen);
    return subnet;
}

static bool subnet_free(struct subnet *subnet, bool verdict)
{
    free(subnet->switches);
    free(subnet->ends);
    return verdict;
}

bool model_same_subnet(const struct model_port *a, const struct model_port *b)
{
    struct subnet subnet = subnet_of(a);
    bool found = false;

    for (size_t i = 0; i < subnet.end_count; i++)
        found |= subnet.ends[i] == model_physical_port(b);
    return subnet_free(&subnet, found);
}

static unsigned lid_count(const struct model_port *end)
{
    return 1U << ib_get(end->info, PI_LMC);
}

static bool judge_link(const struct model_port *port, struct error *error)
{
    const char *name = port->node->description;

    if (model_state(port) != PORT_ACTIVE)
        return fail_with(error, "%s port %u is in state %u", name, port->number, model_state(port));
    if (port->peer &&
        (ib_get(port->info, PI_NEIGHBOR_MTU) != ib_get(port->peer->info, PI_NEIGHBOR_MTU) ||
         ib_get(port->info, PI_OPERATIONAL_VLS) != ib_get(port->peer->info, PI_OPERATIONAL_VLS)))
        return fail_with(error, "%s port %u and its peer differ in MTU or VLs", name, port->number);
    return true;
}

static int compare_lids(const void *a, const void *b)
{
    return model_lid(*(struct model_port *const *)a) - model_lid(*(struct model_port *const *)b);
}

static bool judge_ends(const struct subnet *subnet, struct error *error)
{
    qsort(subnet->ends, subnet->end_count, sizeof(*subnet->ends), compare_lids);
    for (size_t i = 0; i < subnet->end_count; i++) {
        const struct model_port *end = subnet->ends[i], *last = i ? subnet->ends[i - 1] : NULL;

        if (!model_lid(end))
            return fail_with(error, "%s has no LID", end->node->description);
        if (last && model_lid(last) + lid_count(last) > model_lid(end))
            return fail_with(error, "%s and %s share LID %u", last->node->description,
                             end->node->description, model_lid(end));
        if (!judge_link(end, error))
            return false;
    }
    return true;
}

bool model_judge_active(const struct model_port *from, struct error *error)
{
    struct subnet subnet = subnet_of(from);
    bool good = judge_ends(&subnet, error);

    for (size_t i = 0; good && i < subnet.switch_count; i++)
        for (unsigned p = 1; good && p <= subnet.switches[i]->port_count; p++)
            if (model_port_is_linked(&subnet.switches[i]->ports[p]))
                good = judge_link(&subnet.switches[i]->ports[p], error);
    return subnet_free(&subnet, good);
}

bool model_judge_sm_lid(const struct model_port *sm, struct error *error)
{
    struct subnet subnet = subnet_of(sm);
    bool good = true;

    for (size_t i = 0; good && i < subnet.end_count; i++) {
        unsigned lid = ib_get(subnet.ends[i]->info, PI_SM_LID);

        if (lid != model_lid(sm))
            good = fail_with(error, "%s has MasterSMLID %u, not %u",
                             subnet.ends[i]->node->description, lid, model_lid(sm));
    }
    return subnet_free(&subnet, good);
}

/* The port that a packet for `lid` reaches next, or NULL. */
static const struct model_port *next_hop(const struct model_node *node, uint16_t lid)
{
    uint8_t exit = model_route(node, lid);

    assert(node->ports);
    if (exit == 0)
        return node->ports;
    if (exit > node->port_count || model_state(&node->ports[exit]) != PORT_ACTIVE)
        return NULL;
    return node->ports[exit].peer;
}

/* `walked` holds, for each switch, the last walk through it; those from `first` on arrived. */
static bool delivers(const struct model_node *node, const struct model_port *owner, uint16_t lid,
                     uint64_t *walked, uint64_t first, uint64_t walk)
{
    while (walked[node->index] < first) {
        const struct model_port *next = next_hop(node, lid);

        walked[node->index] = walk;
        if (!next || model_port_is_end(next))
            return next == owner;
        node = next->node;
    }
    return walked[node->index] != walk;
}

bool model_judge_reachable(const struct model_port *from, struct error *error)
{
    struct subnet subnet = subnet_of(from);
    uint64_t *walked = xcalloc(from->node->model->node_count, sizeof(*walked)), walk = 0;
    bool good = true;

    for (size_t e = 0; good && e < subnet.end_count; e++) {
        const struct model_port *end = subnet.ends[e];

        for (unsigned lid = model_lid(end); lid < model_lid(end) + lid_count(end); lid++) {
            uint64_t first = walk + 1;

            for (size_t i = 0; good && i < subnet.switch_count; i++)
                if (!delivers(subnet.switches[i], end, lid, walked, first, ++walk))
                    good = fail_with(error, "LID %u of %s cannot be reached from %s", lid,
                                     end->node->description, subnet.switches[i]->description);
        }
    }
    free(walked);
    return subnet_free(&subnet, good);
}

/* For each port of a switch, the exits that a packet coming in by it may wait for. */
struct turns {
    uint64_t exits[4];
    enum {
        UNSEEN,
        OPEN,
        DONE
    } mark;
};

static struct turns **turns_new(const struct model *model)
{
    struct turns **turns = xcalloc(model->node_count, sizeof(*turns));

    for (size_t i = 0; i < model->node_count; i++)
        if (model->nodes[i]->type == NODE_SWITCH)
            turns[i] = xcalloc(model->nodes[i]->port_count + 1U, sizeof(**turns));
    return turns;
}

static void add_turn(struct turns **turns, const struct model_port *entry, unsigned exit)
{
    bit_set(turns[entry->node->index][entry->number].exits, exit);
}

static const struct model_port *cycle_from(struct turns **turns, const struct model_port *entry)
{
    if (entry->node->type != NODE_SWITCH)
        return NULL;
    struct turns *own = &turns[entry->node->index][entry->number];
    if (own->mark != UNSEEN)
        return own->mark == OPEN ? entry : NULL;
    own->mark = OPEN;
    for (unsigned p = 1; p <= entry->node->port_count; p++) {
        const struct model_port *exit = &entry->node->ports[p], *found;

        if (bit_test(own->exits, p) && model_state(exit) == PORT_ACTIVE) {
            found = cycle_from(turns, exit->peer);
            if (found)
                return found;
        }
    }
    own->mark = DONE;
    return NULL;
}

/* Frees the turns. */
static bool judge_turns(const struct model *model, struct turns **turns, const char *what,
                        struct error *error)
{
    const struct model_port *found = NULL;

    for (size_t i = 0; !found && i < model->node_count; i++)
        for (unsigned p = 1; !found && p <= model->nodes[i]->port_count; p++)
            found = cycle_from(turns, &model->nodes[i]->ports[p]);
    for (size_t i = 0; i < model->node_count; i++)
        free(turns[i]);
    free(turns);
    return !found || fail_with(error, "%s passes through %s port %u", what,
                               found->node->description, found->number);
}

bool model_judge_credit_loops(const struct model_port *from, struct error *error)
{
    struct subnet subnet = subnet_of(from);
    struct turns **turns = turns_new(from->node->model);

    for (size_t i = 0; i < subnet.switch_count; i++) {
        for (size_t e = 0; e < subnet.end_count; e++) {
            const struct model_port *end = subnet.ends[e];

            for (unsigned lid = model_lid(end); lid < model_lid(end) + lid_count(end); lid++) {
                const struct model_port *entry = next_hop(subnet.switches[i], lid);

                if (entry && !model_port_is_end(entry))
                    add_turn(turns, entry, model_route(entry->node, lid));
            }
        }
    }
    return subnet_free(&subnet, judge_turns(from->node->model, turns, "a credit loop", error));
}

bool model_judge_all(const struct model_port *sm, struct error *error)
{
    const struct model *model = sm->node->model;

    if (model->violations)
        return fail_with(error, "violation %s", model->first_violation.text);
    return model_judge_active(sm, error) && model_judge_sm_lid(sm, error) &&
           model_judge_reachable(sm, error) && model_judge_credit_loops(sm, error);
}

bool model_judge_multicast_loops(const struct model *model, uint16_t mlid, struct error *error)
{
    struct turns **turns = turns_new(model);

    for (size_t i = 0; i < model->node_count; i++) {
        const struct model_node *node = model->nodes[i];

        for (unsigned exit = 1; exit <= node->port_count; exit++)
            if (model_forwards(node, mlid, exit))
                for (unsigned entry = 1; entry <= node->port_count; entry++)
                    if (entry != exit)
                        add_turn(turns, &node->ports[entry], exit);
    }
    return judge_turns(model, turns, "a multicast loop", error);
}

struct flood {
    uint16_t mlid;
    struct model_port *const *members;
    size_t count;
    unsigned *copies;
};

static void receive_copy(const struct flood *flood, const struct model_port *end)
{
    for (size_t i = 0; i < flood->count; i++)
        flood->copies[i] += flood->members[i] == end;
}

static void flood_from(const struct flood *flood, const struct model_port *entry)
{
    const struct model_node *node = entry->node;

    if (node->type != NODE_SWITCH) {
        receive_copy(flood, entry);
        return;
    }
    for (unsigned p = 0; p <= node->port_count; p++) {
        if (p == entry->number || !model_forwards(node, flood->mlid, p))
            continue;
        if (p == 0)
            receive_copy(flood, node->ports);
        else if (model_state(&node->ports[p]) == PORT_ACTIVE)
            flood_from(flood, node->ports[p].peer);
    }
}

bool model_judge_multicast(uint16_t mlid, struct model_port *const *members, size_t count,
                           struct error *error)
{
    struct flood flood = {mlid, members, count, xcalloc(count + 1, sizeof(unsigned))};
    bool good = !count || model_judge_multicast_loops(members[0]->node->model, mlid, error);

    for (size_t from = 0; good && from < count; from++) {
        const struct model_port *sender = members[from];

        memset(flood.copies, 0, count * sizeof(unsigned));
        if (model_state(sender) == PORT_ACTIVE)
            flood_from(&flood, sender->number ? sender->peer : sender);
        for (size_t to = 0; good && to < count; to++)
            if (to != from && flood.copies[to] != 1)
                good = fail_with(error, "MLID 0x%x: %s gets %u copies from %s", mlid,
                                 members[to]->node->description, flood.copies[to],
                                 sender->node->description);
    }
    free(flood.copies);
    return good;
}
