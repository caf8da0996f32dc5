/* Lists that cover the whole fabric, made a slice at a time so that the owner never stalls. */
#pragma once

#include "base/slice.h"
#include "smd/control/command.h"

#define ROWS_PER_SLICE 128 /* bounds the size of a reply */
#define WALK_TIMEOUT (120 * SECOND)

/* Starts as zeros. It goes by GUID, so it survives changes to the topology between slices. */
struct walk {
    uint64_t next_guid;
};

/* The index of the next node to visit, in the result of topology_nodes(). */
size_t walk_resume(const struct walk *walk, struct node *const *nodes, size_t count);

/* Whether a part that has these rows may take more. */
bool part_has_room(const json_t *rows, struct slice *slice);

typedef void node_visitor(struct call *call, const struct node *node, json_t *rows);

/* Visits the next nodes, and sends their rows as the array `key`, if any. True after the last. */
bool walk_nodes(struct call *call, struct walk *walk, const char *key, node_visitor *visit);

/*
 * Takes the row, and keeps it if it passes the argument "filter": terms joined by commas, each a
 * text that some field contains, FIELD=VALUE or FIELD!=VALUE. An unknown field fails the call.
 */
void add_row(struct call *call, json_t *rows, json_t *row);

/* Takes the rows, and sends them as the array `key`. The last of them end the call. */
void send_rows(struct call *call, const char *key, json_t *rows, bool last);
