#include "smd/features/cabling/learn.h"

#include "base/log.h"
#include "smd/features/maintenance/drains.h"

/* A cable that leads nowhere forgets the port's link. */
static void set_port(struct known_switch *edit, struct cable cable)
{
    struct known_port *port = &edit->ports[cable.from.port];

    port->revision += port->peer.guid && !cable_ends_equal(port->peer, cable.to);
    port->peer = cable.to;
    port->best = cable.mode;
}

static void save_port(struct fabric *fabric, struct cable cable)
{
    struct known_switch *edit = known_edit(fabric, cable.from.guid);

    set_port(edit, cable);
    known_save(fabric, edit);
}

/* Also lifts the switch's drain, which would keep the cluster degraded for ever. */
static void forget_switch(struct fabric *fabric, uint64_t guid)
{
    struct known_switch *edit = known_edit(fabric, guid);

    if (drain_of(fabric, guid))
        drain_lift(fabric, drain_of(fabric, guid));
    edit->forgotten = true;
    edit->revision++;
    for (unsigned port = 1; port <= edit->last_port; port++)
        set_port(edit, (struct cable){.from = {guid, port}});
    known_save(fabric, edit);
}

static struct known_switch *edit_as_present(const struct fabric *fabric, const struct node *node)
{
    struct known_switch *edit = known_edit(fabric, node->guid);

    edit->revision += edit->forgotten;
    edit->forgotten = false;
    memcpy(edit->description, node->description, sizeof(edit->description));
    return edit;
}

/* Whether the switch's own record lacks this link or its speed, and no other link is in the way. */
static bool is_news(const struct fabric *fabric, const struct known_switch *known,
                    struct cable cable)
{
    uint8_t number = cable.from.port;

    if (known && number <= known->last_port &&
        cable_ends_equal(known->ports[number].peer, cable.to))
        return link_mode_mbps(cable.mode) > link_mode_mbps(known->ports[number].best);
    return !known_cable(fabric, cable.from).to.guid && !known_cable(fabric, cable.to).to.guid;
}

void cabling_learn(struct fabric *fabric, const struct node *node)
{
    struct wirings wirings = cabling_wirings(fabric);
    const struct known_switch *known = known_switch(fabric, node->guid);
    struct known_switch *edit = NULL;

    if (!known || strncmp((const char *)known->description, (const char *)node->description,
                          NODE_DESCRIPTION_SIZE) != 0)
        edit = edit_as_present(fabric, node);
    for (unsigned number = 1; number <= node->port_count; number++) {
        const struct port *peer = node->ports[number].peer;

        if (!peer || peer->node->type != NODE_SWITCH)
            continue;

        struct cable cable = wirings.actual(fabric, (struct cable_end){node->guid, number});
        if (!is_news(fabric, known, cable))
            continue;
        edit = edit ? edit : edit_as_present(fabric, node);
        set_port(edit, cable);
    }
    if (edit)
        known_save(fabric, edit);
}

static unsigned count_links(const struct fabric *fabric, uint64_t guid)
{
    unsigned count = 0;

    for (unsigned port = 1; port <= UINT8_MAX; port++)
        count += known_cable(fabric, (struct cable_end){guid, port}).to.guid != 0;
    return count;
}

/* The switch of a fabric that has but one is known by the only cable that matters: the master's. */
static const struct node *find_lone_successor(const struct fabric *fabric, uint64_t absent)
{
    const struct sorted *all = known_all(fabric);
    const struct node *found = NULL;
    size_t count;

    for (size_t i = 0; i < all->count; i++) {
        const struct known_switch *known = all->items[i];

        if (!known->forgotten && known->guid != absent)
            return NULL;
    }

    struct node *const *nodes = topology_nodes(fabric->topology, &count);
    for (size_t i = 0; i < count; i++) {
        if (nodes[i]->type != NODE_SWITCH)
            continue;
        if (found)
            return NULL;
        found = nodes[i];
    }
    return found;
}

/* A switch that has as many links of its own has a place already, and was only given more. */
static const struct node *find_successor(const struct fabric *fabric, uint64_t absent)
{
    struct wirings wirings = cabling_wirings(fabric);
    unsigned taken = 0;
    uint64_t guid = wirings_find_successor(&wirings, absent, &taken);
    const struct node *node = guid ? topology_node(fabric->topology, guid) : NULL;

    if (!node)
        return find_lone_successor(fabric, absent);
    return node->type == NODE_SWITCH && count_links(fabric, guid) < taken ? node : NULL;
}

/* Port for port, so that a cable that went into another port of the new switch is still noticed. */
static void pass_on_links(struct fabric *fabric, uint64_t absent, const struct node *successor)
{
    known_save(fabric, edit_as_present(fabric, successor));
    for (unsigned port = 1; port <= successor->port_count; port++) {
        struct cable cable = known_cable(fabric, (struct cable_end){absent, port});

        if (!cable.to.guid)
            continue;
        cable.from.guid = successor->guid;
        if (cable.to.guid == absent)
            cable.to.guid = successor->guid;
        save_port(fabric, cable);
        save_port(fabric, (struct cable){cable.to, cable.from, cable.mode});
    }
}

void cabling_seek_replacement(struct fabric *fabric, uint64_t guid)
{
    if (topology_node(fabric->topology, guid) || !known_switch(fabric, guid))
        return;

    const struct node *successor = find_successor(fabric, guid);
    if (!successor)
        return;
    log_notice("switch \"%s\" (" GUID_FORMAT ") replaces \"%s\" (" GUID_FORMAT
               "), whose cables it has",
               node_name(fabric->policy, successor).text, successor->guid,
               known_name(fabric, guid).text, guid);
    pass_on_links(fabric, guid, successor);
    forget_switch(fabric, guid);
}

void cabling_accept(struct fabric *fabric, const struct cabling_fault *fault)
{
    if (fault->kind == FAULT_MISSING_SWITCH)
        forget_switch(fabric, fault->expected.from.guid);
    else
        save_port(fabric, (struct cable){.from = fault->expected.from});
    if (fault->kind == FAULT_SWAPPED)
        save_port(fabric, (struct cable){.from = fault->other.from});
}
