/*
 * Each switch's wanted unicast table. The log carries only the hashes of a table's chunks; their
 * bytes stay in memory, and travel beside the log. Until a chunk arrives, its older bytes serve.
 */
#pragma once

#include "proto/forwarding.pb-c.h"
#include "smd/core/fabric.h"
#include "smd/ib/attributes.h"
#include "smd/ib/smp.h"
#include "smd/route/graph.h"

#define CHUNK_BLOCKS 64
#define CHUNK_LIDS (CHUNK_BLOCKS * LIDS_PER_BLOCK)
#define LFT_CHUNKS_MAX 12

struct lft {
    uint8_t *ports;     /* by LID */
    uint32_t lid_count; /* whole blocks */
};

/* In constant time. A switch without a table has an empty one. Valid until the next change. */
const struct lft *forwarding_table(const struct fabric *fabric, uint64_t switch_guid);

/* Grows with each change of a table. */
uint64_t forwarding_version(const struct fabric *fabric);

static inline uint8_t lft_port(const struct lft *lft, uint16_t lid)
{
    return lid < lft->lid_count ? lft->ports[lid] : LFT_NO_PORT;
}

/* The 64 bytes of a block, or NULL past the table's end. */
static inline const uint8_t *lft_block(const struct lft *lft, unsigned block)
{
    return block < lft->lid_count / LIDS_PER_BLOCK ? lft->ports + block * LIDS_PER_BLOCK : NULL;
}

/* Moving chunks between nodes. One holds at most CHUNK_LIDS bytes. */

struct chunk_id {
    uint64_t switch_guid;
    uint64_t hash;
    uint32_t index;
};

/* Lists up to `max` chunks that this node lacks, and returns how many it lacks in all. */
size_t forwarding_missing(const struct fabric *fabric, struct chunk_id *out, size_t max);

/* Has no data if this node lacks the chunk. Valid until the next change. */
struct bytes forwarding_chunk(const struct fabric *fabric, struct chunk_id id);

/* Returns false, and changes nothing, unless the chunk is missing and these are its bytes. */
bool forwarding_fill(struct fabric *fabric, struct chunk_id id, struct bytes bytes);

/* What the log says of a table. */

struct lft_record {
    uint32_t lid_count;
    uint64_t hashes[LFT_CHUNKS_MAX];
    uint64_t unsettled[LFT_CHUNKS_MAX]; /* a bit for each block that the switch may not hold */
};

/* NULL if the switch has none. */
const struct lft_record *forwarding_record(const struct fabric *fabric, uint64_t switch_guid);

/* A bit for each chunk of the switch's table that this node lacks. */
unsigned forwarding_missing_of(const struct fabric *fabric, uint64_t switch_guid);

static inline unsigned lft_chunk_count(uint32_t lid_count)
{
    return (lid_count + CHUNK_LIDS - 1) / CHUNK_LIDS;
}

/* One of a table's chunks, and its hash. These two are safe on any thread. */
struct bytes lft_chunk(const struct lft *lft, unsigned index);
uint64_t lft_chunk_hash(struct bytes chunk);

/* How the tables came about, or NULL if nothing was routed yet. Valid until the next change. */
const State__Routing *forwarding_routing(const struct fabric *fabric);

/*
 * Memory that holds tables. It is shared rather than copied, because tables reach 200 MB: a store
 * with more than one holder never changes, so another thread may read it.
 */
struct lft_store;

/* Takes over `memory`, which came from the heap. The caller is the first holder. */
struct lft_store *lft_store_new(uint8_t *memory);
void lft_store_release(struct lft_store *store);

/* Keeps forwarding_table's bytes as they are until the result, which may be NULL, is released. */
struct lft_store *forwarding_hold(const struct fabric *fabric, uint64_t switch_guid);

/* On the master. */

/* `ports` lies in `store`, and has the record's length and hashes. */
void forwarding_put(struct fabric *fabric, uint64_t switch_guid, const struct lft_record *record,
                    struct lft_store *store, uint8_t *ports);
void forwarding_put_unsettled(struct fabric *fabric, uint64_t switch_guid,
                              const uint64_t unsettled[LFT_CHUNKS_MAX]);
/* Erases the tables of switches that are not in the graph, which has them in order of GUID. */
void forwarding_erase_others(struct fabric *fabric, const struct route_graph *graph);

#define TABLE_FORWARDING 32
#define TABLE_ROUTING 33
extern const struct table lfts_table, routing_table;
