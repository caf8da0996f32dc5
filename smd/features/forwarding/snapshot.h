/* The fabric at one moment, as routing sees it. It never changes, so any thread may read it. */
#pragma once

#include "smd/features/forwarding/forward.h"
#include "smd/route/graph.h"

struct switch_facts {
    uint16_t mft_capacity;
    bool live;      /* a port is Active, so traffic may depend on its tables */
    bool obeys_top; /* it forwards no MLID above MulticastFDBTop */
};

/* Where an end port hangs on a switch. */
struct attachment {
    uint64_t guid;
    uint32_t at;
    uint8_t port;
};

struct snapshot {
    size_t holders;
    struct route_graph graph;   /* switches in order of GUID */
    struct switch_facts *facts; /* likewise */
    size_t facts_capacity;
    uint64_t hash;                  /* of the graph, and the same on every node */
    uint32_t lid_count;             /* whole blocks, covering every LID */
    unsigned positions;             /* of the largest multicast table */
    struct attachment *attachments; /* a hash table, of 2 to the power `attachment_bits` */
    unsigned attachment_bits;

    /* This node's port holds master_sm_lid, and is in the graph by its home LID. Or both are 0. */
    uint16_t moving_lid;
    struct route_destination home;
};

/* A snapshot in the making. Starts as zeros. */
struct draft {
    struct snapshot *snapshot;
    uint64_t version; /* of the topology, which it reads in slices */
    size_t nodes_done, switches_done;
};

/* Adds a few milliseconds' work, or starts again if the topology changed. True once it is whole. */
bool draft_extend(struct draft *draft, const struct forward_env *env);
/* Does all that is left, and empties the draft. */
struct snapshot *draft_finish(struct draft *draft, const struct forward_env *env);
void draft_discard(struct draft *draft);

struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

/* The switch's index, or ROUTE_NO_SWITCH. */
uint32_t snapshot_find(const struct snapshot *snapshot, uint64_t guid);

/* NULL if the port is absent or has no LID. */
const struct attachment *snapshot_attachment(const struct snapshot *snapshot, uint64_t port_guid);

/* How many blocks of a table with `lid_count` entries fit the switch. */
unsigned snapshot_lft_blocks(const struct snapshot *snapshot, uint32_t at, size_t lid_count);

/* The size of the switch's multicast table. */
unsigned snapshot_mft_blocks(const struct snapshot *snapshot, uint32_t at);
unsigned snapshot_mft_positions(const struct snapshot *snapshot, uint32_t at);
