#include "smd/control/json.h"

#include "smd/core/fabric.h"

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();

    char *copy = make_printable(xstrdup(text));
    json_t *string = json_string_nocheck(copy);
    free(copy);
    return string;
}

json_t *json_hex(uint64_t value)
{
    return json_sprintf(GUID_FORMAT, value);
}

json_t *json_hex16(uint16_t value)
{
    return json_sprintf("0x%04x", value);
}

json_t *json_rate(uint8_t rate)
{
    return json_real(strtod(rate_name(rate), NULL));
}

json_t *json_duration(usec_t duration)
{
    return duration == NEVER ? json_null() : json_real((double)duration / MSEC);
}

json_t *json_port(const struct fabric *fabric, const struct port *port)
{
    return json_pack("{s:o, s:o, s:i, s:i}", "name",
                     json_text(node_name(fabric->policy, port->node).text), "guid",
                     json_hex(port->guid), "port", port->number, "lid", port_lid(port));
}

enum port_state port_known_state(const struct port *port)
{
    enum port_state state = port_state(port);

    return state < PORT_DOWN ? PORT_DOWN : MIN(state, PORT_ACTIVE); /* 5 is a form of Active */
}

const char *port_state_name(enum port_state state)
{
    static const char *const names[] = {[PORT_DOWN] = "down", "init", "armed", "active"};

    return names[state];
}

static const char *physical_state_name(const struct port *port)
{
    static const char *const names[] = {NULL,       "sleep",   "polling",    "disabled",
                                        "training", "link-up", "recovering", "testing"};
    uint64_t state = ib_get(port->info, PI_PHYSICAL_STATE);

    return state < COUNT_OF(names) ? names[state] : NULL;
}

const char *node_type_name(enum node_type type)
{
    if (type == NODE_SWITCH)
        return "switch";
    return type == NODE_ROUTER ? "router" : "adapter";
}

const char *level_name(enum log_level level)
{
    static const char *const names[] = {"error", "warning", "notice", "info", "debug"};

    return names[level];
}

json_t *json_port_details(const struct fabric *fabric, const struct port *port)
{
    struct speed_source source = port_speed_source(port);
    const struct port *peer = port->peer;
    json_t *row = json_port(fabric, port);
    bool up = port_known_state(port) != PORT_DOWN;

    put_text(row, "state", port_state_name(port_known_state(port)));
    put_text(row, "physical", physical_state_name(port));
    put(row, "link", up ? json_link_mode(link_mode_active(&source)) : json_null());
    put(row, "mtu",
        up ? json_integer(mtu_bytes((uint8_t)ib_get(port->info, PI_NEIGHBOR_MTU))) : json_null());
    put_text(row, "peer", peer ? node_name(fabric->policy, peer->node).text : NULL);
    put(row, "peer_guid", peer ? json_hex(peer->node->guid) : json_null());
    put(row, "peer_port", peer ? json_integer(peer->number) : json_null());
    return row;
}

json_t *json_link_mode(struct link_mode mode)
{
    return json_sprintf("%ux %s", mode.lanes, lane_speed_name(mode.speed));
}

void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, json_text(text));
}

void put_number(json_t *object, const char *key, uint64_t number)
{
    put(object, key, json_integer((json_int_t)number));
}

void put_flag(json_t *object, const char *key, bool flag)
{
    put(object, key, json_boolean(flag));
}
