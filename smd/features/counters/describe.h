/* Links and trends, as the results of commands have them. */
#pragma once

#include "smd/control/render.h"
#include "smd/features/counters/trend.h"

#define NOT_READ_YET "no pass has come to it yet"

const char *condition_name(enum condition condition);

/* Names both ends, by their nodes' GUIDs. */
json_t *describe_link(const struct fabric *fabric, const struct port *port);

/* The far end of such an object, as port_phrase gives the near one. */
struct phrase peer_phrase(const json_t *link);

/* Adds `state`, the rates, and the counters themselves. */
void put_trend(json_t *object, const struct trend *trend);

/* Of such an object: "12 symbol_errors, 1 link_downs", for those of `set` that are not 0. */
struct phrase counts_phrase(const json_t *object, const char *key, counter_set set);
