/*
 * The fabric as the history has told it so far, with the nodes that have left. What differs from
 * the topology is yet to be told. An event is in the same delta as the records that it brings up to
 * date, so each change is told once, by whichever node is master by then.
 *
 * While the table may not be used, each node keeps its own records in memory instead.
 */
#pragma once

#include "smd/features/history/state.h"
#include "smd/topology/topology.h"

#define FALLS_MAX 32
/* The GUID whose record says that the first fabric has been noted. */
#define TOLD_START 0

/* NULL if it was never seen. Valid until its record changes. */
const State__ToldNode *told_node(const struct control *control, uint64_t guid);

bool told_is_switch(const struct control *control, uint64_t guid);

/* NULL if the node is, or if the port never had a link. */
const State__ToldPort *told_port(const State__ToldNode *node, unsigned number);

/* Whether the port's last link led there. */
bool told_leads_to(const State__ToldPort *port, uint64_t guid, unsigned number);

struct link_mode told_mode(const State__ToldPort *port);

/* A host that is starting has a factory's description, so the one before is kept. */
struct name told_description(const State__ToldNode *known, const struct node *node);

/* As node_name and node_label, for any GUID. */
struct name told_name(const struct control *control, uint64_t guid);
struct name told_label(const struct control *control, uint64_t guid);

/* Of all nodes that are known or present, some of them twice. The caller frees them. */
uint64_t *told_guids(const struct control *control, size_t *count);

/* A copy that may be changed, with a place for each port. It borrows from the old record. */
struct draft {
    State__ToldNode node;
    State__ToldPort ports[UINT8_MAX + 1]; /* by number; used if `peer_guid` is set */
    unsigned last_port;
};

void draft_begin(struct draft *draft, const State__ToldNode *old, unsigned last_port);

/* These two are for the master, unless the table may not be used. */
void told_put(struct control *control, uint64_t guid, struct draft *draft);
/* Forgets the nodes that have been absent longest, if there are too many. */
void told_prune(struct control *control);

void told_drop_unshared(struct control *control, uint64_t guid);
void told_close(struct control *control);

#define TABLE_TOLD_NODES 113
extern const struct table told_nodes_table;
