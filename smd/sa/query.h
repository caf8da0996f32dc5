/* One request while it is being answered, and the answer as it grows. */
#pragma once

#include "base/slice.h"
#include "base/sorted.h"
#include "smd/ib/sa_match.h"
#include "smd/sa/directory.h"
#include "smd/sa/state.h"

/* Not a status: the handler has used up its slice, and goes on if it is called again. */
#define QUERY_PAUSED 0xffff

struct query {
    struct sa *sa;
    struct fabric *fabric;
    usec_t now;
    const struct mad_address *from;
    const struct port *requester;
    const struct endpoint *asker; /* the same port, in the directory */
    bool trusted;                 /* it gave the SA_Key */
    bool privileged; /* and that is a secret, so it may see keys and act for other ports */

    struct bytes request; /* the whole MAD */
    const struct sa_layout *layout;
    uint8_t method;
    uint64_t mask;
    uint8_t wanted[SA_DATA_SIZE]; /* a copy of the request's record, which a handler may adjust */
    bool needs_receipt;           /* the write would fail if it were repeated */

    struct slice *slice;

    /* Where a paused query goes on. It holds keys, since the fabric may change meanwhile. */
    struct {
        bool started;
        uint8_t key[64];
        uint64_t node_guid;
        struct path_cursor {
            uint64_t *guids; /* of the sources and then the destinations */
            size_t count, capacity, source_count;
            unsigned sides_listed;
            size_t pair;
            unsigned lid_pair;
            size_t found_before; /* that pair; in a MultiPathRecord, that pair of LIDs */
        } paths;
    } cursor;

    size_t record_size, record_count;
    bool overflowed;
    uint8_t *large; /* the answer, once it has outgrown `small` */
    size_t large_capacity;
    _Alignas(8) uint8_t small[MAD_SIZE];
};

/* Returns a status. */
typedef uint16_t query_handler(struct query *query);

/* `request` must outlive the query. */
void query_start(struct query *query, struct sa *sa, const struct mad_address *from,
                 struct bytes request);
void query_end(struct query *query);

/* Makes the answer, with the handler's status or one that the number of records calls for. */
struct bytes query_answer(struct query *query, uint16_t status);

static inline bool query_names(const struct query *query, unsigned component)
{
    return query->mask & SA_BIT(component);
}

static inline bool query_names_all(const struct query *query, uint64_t components)
{
    return (query->mask & components) == components;
}

/* Identifies the request: a retransmission has the same digest. */
uint64_t query_digest(const struct query *query);

/* Adds a record of zeros, for the caller to fill in. */
uint8_t *query_append(struct query *query);

/* Adds a copy of the record, and returns that. */
uint8_t *query_add(struct query *query, const uint8_t *record);

/* The same if the record matches in all but the `ignored` components; otherwise returns NULL. */
uint8_t *query_offer(struct query *query, const uint8_t *record, uint64_t ignored);

/* Whether further records would change nothing. */
bool query_is_full(const struct query *query);

/* Visits every node. */
uint16_t query_walk_nodes(struct query *query, void (*visit)(struct query *, const struct node *));

/* Visits the nodes that the query can concern, given a record that starts with a LID. */
uint16_t query_scan_nodes(struct query *query, void (*visit)(struct query *, const struct node *));

/* Visits the items of a list, whose keys have this size. */
uint16_t query_scan_list(struct query *query, const struct sorted *list, size_t key_size,
                         void (*visit)(struct query *, const void *));

/* Whether the port is an end port with a LID, or on a switch with one, that the requester may see.
 */
bool query_sees(const struct query *query, const struct port *port);

/* Turns any of a port's LIDs in the request into its base LID. Returns the port, or NULL. */
const struct port *query_settle_lid(struct query *query, ib_field field);

/* Logs that the requester has reached a limit, and returns the status for that. */
uint16_t query_over_limit(struct query *query, const char *what);
