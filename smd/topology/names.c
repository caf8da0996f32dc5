/* How nodes and ports are named in messages. */
#include <stdio.h>

#include "smd/config/name_map.h"
#include "smd/config/policy.h"
#include "smd/topology/topology.h"

struct name node_name(const struct policy *policy, const struct node *node)
{
    char description[NODE_DESCRIPTION_SIZE + 1] = "";
    struct name name;

    memcpy(description, node->description, NODE_DESCRIPTION_SIZE);
    snprintf(name.text, sizeof(name.text), "%s",
             policy ? policy_node_name(policy, node->guid, description) : description);
    make_printable(name.text);
    if (!name.text[0])
        snprintf(name.text, sizeof(name.text), GUID_FORMAT, node->guid);
    return name;
}

struct name node_label(const struct policy *policy, const struct node *node)
{
    struct name name = node_name(policy, node);
    size_t length = strlen(name.text);

    /* A host chooses its name, which must not end the quotes and pass for smd's own words. */
    for (char *quote = name.text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    if (is_factory_name(name.text))
        snprintf(name.text + length, sizeof(name.text) - length, " " GUID_FORMAT, node->guid);
    return name;
}

struct place port_name(const struct policy *policy, const struct port *port)
{
    struct place place;

    snprintf(place.text, sizeof(place.text), "\"%s\" port %u", node_label(policy, port->node).text,
             port->number);
    return place;
}

struct place link_name(const struct policy *policy, const struct port *port)
{
    struct place place = port_name(policy, port);
    size_t length = strlen(place.text);

    if (port->peer)
        snprintf(place.text + length, sizeof(place.text) - length, " (to %s)",
                 port_name(policy, port->peer).text);
    return place;
}
