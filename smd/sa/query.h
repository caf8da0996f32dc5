/* One request while it is being answered, and the answer as it grows. */
#pragma once

#include "base/sorted.h"
#include "smd/core/sm.h"
#include "smd/sa/directory.h"

/* Not a status: the handler has used up its slice, and goes on if it is called again. */
#define QUERY_PAUSED 0xffff

struct query {
    struct sa *sa;
    struct sm *sm;
    struct fabric *fabric;
    struct directory *directory;
    usec_t now;
    const struct mad_address *from;
    const struct endport *requester;
    bool trusted;    /* the request gave the SA_Key */
    bool privileged; /* and that is a secret, so it may see keys and act for other ports */

    struct bytes request; /* the whole MAD */
    const struct sa_record *kind;
    uint8_t method;
    uint64_t mask;
    uint8_t wanted[SA_DATA_SIZE]; /* a copy of the request's record, which a handler may adjust */
    bool needs_receipt;           /* the write would fail if it were repeated */
    bool reveals_promise;         /* as kind->is_promise, unless the handler sets it */

    struct slice *slice;

    /* Where a paused query goes on. It holds keys, since the fabric may change meanwhile. */
    struct sorted_pass list_pass;
    uint64_t last_node; /* the GUID of the node last visited, or 0 */
    void *progress;     /* the handler's own, from the heap. It is freed with the query */

    size_t record_size, record_count;
    bool overflowed;
    uint8_t *large; /* the answer, once it has outgrown `small` */
    size_t large_capacity;
    _Alignas(8) uint8_t small[MAD_SIZE];
};

/* `request` must outlive the query. */
void query_start(struct query *query, struct sa *sa, const struct sa_record *kind,
                 const struct mad_address *from, struct bytes request);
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

/* For a record that starts with a LID: offers those of the nodes that the query can concern. */
query_handler query_scan_topology;

/* Visits the items of a list, whose keys have this size. */
uint16_t query_scan_list(struct query *query, const struct sorted *list, size_t key_size,
                         void (*visit)(struct query *, const void *));

/* Whether the port or its switch has a LID, and the requester may see it. */
bool query_sees(const struct query *query, const struct port *port);

/* Components to ignore: an adapter's LID names its port, so its port numbers are reserved. */
static inline uint64_t unless_switch(const struct port *port, uint64_t components)
{
    return switch_of(port) ? 0 : components;
}

/* Turns any of a port's LIDs in the request into its base LID. Returns the port, or NULL. */
const struct port *query_settle_lid(struct query *query, ib_field field);

/* Logs why the request is refused, and returns `status`. */
uint16_t query_refuse(struct query *query, uint16_t status, const char *why);
