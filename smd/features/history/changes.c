#include "smd/features/history/changes.h"

#include "smd/config/name_map.h"

/* One node, before and after. */
struct comparison {
    struct control *control;
    struct changes *changes;
    struct untold untold;
    const State__ToldNode *known;
    const struct node *node;
};

/* NULL unless it has a link. */
static const struct port *linked_port(const struct node *node, unsigned number)
{
    return node && number <= node->port_count && node->ports[number].peer_guid
               ? &node->ports[number]
               : NULL;
}

static bool modes_differ(struct link_mode a, struct link_mode b)
{
    return a.speed != b.speed || a.lanes != b.lanes;
}

/* A port that has not been read says nothing of its mode. */
static bool has_new_mode(const State__ToldPort *was, const struct port *port)
{
    struct link_mode mode = port_link_mode(port);

    return link_mode_mbps(mode) && modes_differ(mode, told_mode(was));
}

static bool port_has_changed(const State__ToldPort *was, const struct port *port)
{
    if (!was)
        return port;
    if (was->untold_falls)
        return true;
    if (!port)
        return was->up;
    return !told_leads_to(was, port->peer_guid, port->peer_number) || !was->up ||
           has_new_mode(was, port);
}

static unsigned last_port(const struct node *node)
{
    return node ? node->port_count : 0;
}

bool node_has_changed(const struct control *control, uint64_t guid)
{
    const State__ToldNode *known = told_node(control, guid);
    const struct node *node = topology_node(control->fabric->topology, guid);

    if (!node || !known || !known->present)
        return node || (known && known->present);
    for (unsigned i = 1; i <= node->port_count; i++)
        if (port_has_changed(told_port(known, i), linked_port(node, i)))
            return true;
    return strcmp(told_description(known, node).text, known->description) != 0;
}

static struct change *add(const struct comparison *at, enum change_kind kind)
{
    struct changes *changes = at->changes;

    changes->list =
        grow(changes->list, &changes->capacity, changes->count + 1, sizeof(*changes->list));
    changes->list[changes->count] =
        (struct change){.kind = kind, .time_ms = at->untold.since_ms, .guid = at->untold.guid};
    return &changes->list[changes->count++];
}

/* Of the link as it is; or without a port, as it was. */
static void add_link(const struct comparison *at, enum change_kind kind, const State__ToldPort *was,
                     const struct port *port)
{
    struct change *change = add(at, kind);

    if (was) {
        change->number = (uint8_t)was->number;
        change->peer_guid = change->former_guid = was->peer_guid;
        change->peer_number = change->former_number = (uint8_t)was->peer_number;
        change->former_mode = told_mode(was);
        change->falls = was->untold_falls;
    }
    if (port) {
        change->number = port->number;
        change->peer_guid = port->peer_guid;
        change->peer_number = port->peer_number;
        change->mode = port_link_mode(port);
    }
}

static bool add_new_mode(const struct comparison *at, const State__ToldPort *was,
                         const struct port *port)
{
    uint32_t before = link_mode_mbps(told_mode(was));

    if (!before || !has_new_mode(was, port))
        return false;
    add_link(at, link_mode_mbps(port_link_mode(port)) < before ? LINK_SLOWER : LINK_FASTER, was,
             port);
    return true;
}

static bool is_present(const struct comparison *at, uint64_t guid)
{
    return topology_node(at->control->fabric->topology, guid);
}

/* Whether it neither came nor went. */
static bool has_stayed(const struct comparison *at, uint64_t guid)
{
    const State__ToldNode *known = told_node(at->control, guid);

    return known && known->present && is_present(at, guid);
}

/* What is known of a link's other end, if that is a switch's and this end must speak for it. */
static bool speaks_for(const struct comparison *at, unsigned number, uint64_t peer_guid,
                       unsigned peer_number, const State__ToldPort **far)
{
    const State__ToldNode *peer = told_node(at->control, peer_guid);

    *far = told_port(peer, peer_number);
    if (!told_leads_to(*far, at->untold.guid, number))
        *far = NULL;
    return peer && peer->is_switch && (peer_guid != at->untold.guid || number < peer_number);
}

static void compare_switch_port(const struct comparison *at, const State__ToldPort *was,
                                const struct port *port)
{
    bool same = port && told_leads_to(was, port->peer_guid, port->peer_number);
    bool stayed = has_stayed(at, at->untold.guid);
    const State__ToldPort *far;

    if (was && was->up && !same && stayed && has_stayed(at, was->peer_guid) &&
        speaks_for(at, was->number, was->peer_guid, was->peer_number, &far) && far && far->up)
        add_link(at, LINK_GONE, was, NULL);
    if (!port || !speaks_for(at, port->number, port->peer_guid, port->peer_number, &far))
        return;
    if (same && far && has_new_mode(far, port) && add_new_mode(at, was, port))
        return;
    if (!stayed || !has_stayed(at, port->peer_guid))
        return;
    if (same && was->up && was->untold_falls && !has_new_mode(was, port))
        add_link(at, LINK_FELL, was, port);
    else if ((!same || !was->up) && !(far && far->up))
        add_link(at, same ? LINK_BACK : LINK_NEW, was, port);
}

static void compare_switch(const struct comparison *at, unsigned last)
{
    if (!at->node == !(at->known && at->known->present))
        return;

    struct change *change = add(at, !at->node ? SWITCH_GONE : at->known ? SWITCH_BACK : SWITCH_NEW);
    change->away_ms = at->known ? at->untold.since_ms - at->known->since_ms : 0;
    change->peers = xcalloc(last, sizeof(*change->peers));
    for (unsigned i = 1; i <= last; i++) {
        const State__ToldPort *was = told_port(at->known, i);
        const struct port *port = linked_port(at->node, i);

        if (port || (was && was->up))
            change->peers[change->peer_count++] = port ? port->peer_guid : was->peer_guid;
    }
}

/* The absent adapter that was last cabled where this port is. */
static bool find_predecessor(const struct comparison *at, const struct port *port,
                             State__Predecessor *found)
{
    const State__ToldPort *place =
        told_port(told_node(at->control, port->peer_guid), port->peer_number);

    if (!place)
        return false;

    uint64_t guid =
        place->peer_guid == at->untold.guid ? place->former_peer_guid : place->peer_guid;
    const State__ToldNode *former = told_node(at->control, guid);
    if (!former || former->is_switch || is_present(at, guid))
        return false;

    /* One that is known by another name, or by none, has only been given the other's cable. */
    struct name name = told_name(at->control, at->untold.guid);
    if (at->known &&
        (is_factory_name(name.text) || strcmp(told_name(at->control, guid).text, name.text) != 0))
        return false;
    for (size_t i = 0; i < former->n_ports; i++)
        if (told_leads_to(former->ports[i], port->peer_guid, port->peer_number)) {
            *found = (State__Predecessor)STATE__PREDECESSOR__INIT;
            found->node_guid = guid;
            found->port_guid = former->ports[i]->guid;
            found->time_ms = at->untold.since_ms;
            return true;
        }
    return false;
}

/* Returns whether it has a predecessor. */
static bool compare_adapter_port(const struct comparison *at, const State__ToldPort *was,
                                 const struct port *port, State__Predecessor *predecessor)
{
    if (!port) {
        if (was && was->up && is_present(at, was->peer_guid))
            add_link(at, HOST_GONE, was, NULL);
    } else if (told_leads_to(was, port->peer_guid, port->peer_number)) {
        if (has_stayed(at, port->peer_guid) && (!was->up || was->untold_falls))
            add_link(at, was->up ? HOST_FELL : HOST_BACK, was, port);
        add_new_mode(at, was, port);
    } else if (find_predecessor(at, port, predecessor)) {
        add_link(at, ADAPTER_REPLACED, was, port);
        return true;
    } else if (has_stayed(at, port->peer_guid)) {
        add_link(at, was ? ADAPTER_MOVED : HOST_NEW, was, port);
    }
    return false;
}

static void update_port(State__ToldPort *known, const struct port *port)
{
    known->up = port != NULL;
    known->has_untold_falls = false;
    if (!port)
        return;
    if (known->peer_guid && known->peer_guid != port->peer_guid) {
        known->has_former_peer_guid = true;
        known->former_peer_guid = known->peer_guid;
    }
    if (has_new_mode(known, port)) {
        known->speed = port_link_mode(port).speed;
        known->lanes = port_link_mode(port).lanes;
    }
    known->peer_guid = port->peer_guid;
    known->peer_number = port->peer_number;
    known->has_guid = port_is_end(port);
    known->guid = port->guid;
}

unsigned changes_take(struct control *control, struct untold untold, struct changes *changes)
{
    struct comparison at = {control, changes, untold, told_node(control, untold.guid),
                            topology_node(control->fabric->topology, untold.guid)};
    struct name description = told_description(at.known, at.node);
    State__Predecessor predecessors[UINT8_MAX + 1];
    struct draft draft;

    if (!at.known && !at.node)
        return 0;
    draft_begin(&draft, at.known, last_port(at.node));
    if (draft.node.present != (at.node != NULL))
        draft.node.since_ms = untold.since_ms;
    draft.node.present = at.node != NULL;
    draft.node.is_switch = at.node ? at.node->type == NODE_SWITCH : draft.node.is_switch;
    draft.node.description = description.text;
    if (draft.node.is_switch)
        compare_switch(&at, draft.last_port);
    for (unsigned i = 1; i <= draft.last_port; i++) {
        const State__ToldPort *was = told_port(at.known, i);
        const struct port *port = linked_port(at.node, i);

        if (!port_has_changed(was, port))
            continue;
        if (draft.node.is_switch)
            compare_switch_port(&at, was, port);
        else if (compare_adapter_port(&at, was, port, &predecessors[i]))
            draft.ports[i].predecessor = &predecessors[i];
        update_port(&draft.ports[i], port);
    }
    told_put(control, untold.guid, &draft);
    return draft.last_port;
}

void changes_free(struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        free(changes->list[i].peers);
    free(changes->list);
}
