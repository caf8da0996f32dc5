#include "smd/features/paths/crossings.h"

void crossings_forget(struct crossings *crossings)
{
    guid_table_free_all(&crossings->index);
}

/* By the node's address, which saves reading it. */
struct crossing *crossing_of(struct crossings *crossings, const struct node *node)
{
    if (!node)
        return NULL;

    struct crossing *crossing = guid_table_find(&crossings->index, (uintptr_t)node);
    if (!crossing) {
        crossing = xcalloc(1, sizeof(*crossing) + (node->port_count + 1) * sizeof(struct exit));
        crossing->node = node;
        crossing->port_count = node->port_count;
        crossing->lft = *forwarding_table(crossings->fabric, node->guid);
        guid_table_add(&crossings->index, (uintptr_t)node, crossing);
    }
    return crossing;
}

const struct exit *exit_of(struct crossings *crossings, struct crossing *crossing, unsigned number)
{
    struct exit *exit = &crossing->exits[number];

    if (!exit->capacity.mtu) {
        const struct port *port = &crossing->node->ports[number];

        exit->next = crossing_of(crossings, switch_of(port->peer));
        exit->capacity = link_capacity(port);
    }
    return exit;
}

const struct exit *exit_toward(struct crossings *crossings, struct crossing *crossing, uint16_t lid)
{
    unsigned number = lft_port(&crossing->lft, lid);
    const struct exit *exit =
        number <= crossing->port_count ? exit_of(crossings, crossing, number) : NULL;

    return exit && exit->next ? exit : NULL;
}
