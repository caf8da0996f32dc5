#include "smd/control/json.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>

#include "smd/config/policy.h"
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

json_t *json_gid(const uint8_t *gid)
{
    char text[INET6_ADDRSTRLEN];

    return json_string(inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

json_t *json_rate(uint8_t rate)
{
    return json_real(strtod(rate_name(rate), NULL));
}

json_t *json_duration(usec_t duration)
{
    return duration == NEVER ? json_null() : json_real((double)duration / MSEC);
}

json_t *json_name(const struct fabric *fabric, const struct node *node)
{
    return json_text(node ? node_name(fabric->policy, node).text : NULL);
}

json_t *json_name_at(const struct fabric *fabric, uint64_t port_guid)
{
    const struct port *port = topology_port(fabric->topology, port_guid);

    return json_name(fabric, port ? port->node : NULL);
}

json_t *json_port(const struct fabric *fabric, const struct port *port)
{
    return json_pack("{s:o, s:o, s:i, s:i}", "name", json_name(fabric, port->node), "guid",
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

json_t *json_policy_parts(unsigned parts)
{
    json_t *names = json_array();

    for (int part = 0; part < PART_COUNT; part++)
        if (parts >> part & 1)
            json_array_append_new(names, json_string(policy_part_name(part)));
    return names;
}

json_t *json_warnings(const struct config *config)
{
    json_t *lines = json_array();

    for (size_t i = 0; i < config->warnings.count; i++)
        json_array_append_new(lines, json_text(config->warnings.lines[i]));
    return lines;
}

json_t *json_link_mode(struct link_mode mode)
{
    return json_string(link_mode_name(mode).text);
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

bool result_add_part(json_t *result, const char *text)
{
    json_t *part = json_loads(text, 0, NULL), *value;
    bool valid = json_is_object(part);
    const char *key;

    json_object_foreach (part, key, value)
        if (json_array_extend(json_object_get(result, key), value) < 0)
            json_object_set(result, key, value);
    json_decref(part);
    return valid;
}

void append_text(json_t *list, const char *format, ...)
{
    char text[4096];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    json_array_append_new(list, json_text(text));
}

const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "-";
}

long long number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool flag_of(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

uint64_t hex_of(const json_t *object, const char *key)
{
    return strtoull(text_of(object, key), NULL, 16);
}
