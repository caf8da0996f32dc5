/* Results that cover the whole fabric, made a slice at a time so that the owner never stalls. */
#pragma once

#include "base/slice.h"
#include "base/sorted.h"
#include "smd/control/call.h"

#define WALK_TIMEOUT (120 * SECOND)

/* These move the call's cursor on, in order of GUID or of key. NULL after the last. */
const struct node *walk_next_node(struct call *call);
const void *walk_next_item(struct call *call, const struct sorted *items, size_t key_size);

/* Whether a part that has these rows may take more. */
bool part_has_room(const json_t *rows, struct slice *slice);

typedef void node_visitor(struct call *call, const struct node *node, json_t *rows);

/* Visits the next nodes, and sends their rows as the array `key`, if any. True after the last. */
bool walk_nodes(struct call *call, const char *key, node_visitor *visit);
