/* The forms that values take in every command's result. */
#pragma once

#include <jansson.h>

#include "base/log.h"
#include "smd/config/config.h"
#include "smd/ib/rate.h"
#include "smd/topology/topology.h"

/* Any bytes as a string: those that are not printable ASCII become '?'. NULL becomes null. */
json_t *json_text(const char *text);

/* GUIDs, epochs and digests: "0x" and sixteen digits. */
json_t *json_hex(uint64_t value);

/* P_Keys and MLIDs: "0x" and four digits. */
json_t *json_hex16(uint16_t value);

json_t *json_gid(const uint8_t *gid);

/* A rate code, as nominal Gb/s. */
json_t *json_rate(uint8_t rate);

/* Milliseconds, or null for NEVER. */
json_t *json_duration(usec_t duration);

/* The name of a node, or of the node that has a port. Null if there is no such node. */
json_t *json_name(const struct fabric *fabric, const struct node *node);
json_t *json_name_at(const struct fabric *fabric, uint64_t port_guid);

/* {name, guid, port, lid}. The GUID and the LID of a switch's port are the switch's. */
json_t *json_port(const struct fabric *fabric, const struct port *port);

/* "4x HDR", for example. */
json_t *json_link_mode(struct link_mode mode);

/* The names of the parts in a result of policy_differences(). */
json_t *json_policy_parts(unsigned parts);

json_t *json_warnings(const struct config *config);

/* A port that was never read counts as down. */
enum port_state port_known_state(const struct port *port);

const char *port_state_name(enum port_state state);
const char *node_type_name(enum node_type type);
const char *level_name(enum log_level level);

/* Adds members to an object, and takes them. One call a member reads better than json_pack. */
void put(json_t *object, const char *key, json_t *value);
void put_text(json_t *object, const char *key, const char *text);
void put_number(json_t *object, const char *key, uint64_t number);
void put_flag(json_t *object, const char *key, bool flag);

/* Adds a reply's text to a result, whose arrays it continues. False if that is no object. */
bool result_add_part(json_t *result, const char *text);

/* Adds a line of text to an array. */
PRINTF_LIKE(2, 3) void append_text(json_t *list, const char *format, ...);

/* Read members. One that is missing or null gives "-", 0 or false. */
const char *text_of(const json_t *object, const char *key);
long long number_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);
uint64_t hex_of(const json_t *object, const char *key);

/* Runs the statement that follows for each item of an array. Anything else has no items. */
#define FOR_EACH_ITEM(each, array)                                                                 \
    for (size_t each##_index = 0; each##_index == 0; each##_index = SIZE_MAX)                      \
        for (json_t * (each); ((each) = json_array_get(array, each##_index)); each##_index++)
