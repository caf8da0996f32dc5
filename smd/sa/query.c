#include "smd/sa/query.h"

#include <xxhash.h>

#include "smd/sa/quotas.h"
#include "smd/sa/state.h"

/* Past this, a table gets all its room at once: growing copies, and unused pages are free. */
#define GROWING_TABLE_MAX ((size_t)1 << 20)

void query_start(struct query *query, struct sa *sa, const struct sa_record *kind,
                 const struct mad_address *from, struct bytes request)
{
    bool trusted = ib_get(request.data, SA_KEY) != 0;

    *query = (struct query){
        .sa = sa,
        .sm = sa->env.sm,
        .fabric = sa->fabric,
        .directory = &sa->directory,
        .from = from,
        .trusted = trusted,
        .privileged = trusted && sa_key_is_secret(sa->fabric->policy),
        .request = request,
        .kind = kind,
        .method = (uint8_t)ib_get(request.data, MAD_METHOD),
        .mask = ib_get(request.data, SA_COMPONENTS),
        .reveals_promise = kind->is_promise,
        .list_pass.state = PASS_NEW,
        .record_size = kind->answer ? kind->answer->size : kind->layout.size,
    };
    memcpy(query->wanted, request.data + SA_HEADER_SIZE,
           MIN(request.size, MAD_SIZE) - SA_HEADER_SIZE);
}

void query_end(struct query *query)
{
    free(query->progress);
    free(query->large);
}

static bool wants_table(const struct query *query)
{
    return query->method == METHOD_GET_TABLE || query->method == METHOD_GET_MULTI;
}

static uint16_t status_of_records(const struct query *query)
{
    if (wants_table(query))
        return query->overflowed ? SA_NO_RESOURCES : SA_OK;
    if (query->record_count == 0)
        return SA_NO_RECORDS;
    return query->record_count == 1 ? SA_OK : SA_TOO_MANY_RECORDS;
}

struct bytes query_answer(struct query *query, uint16_t status)
{
    if (status == SA_OK)
        status = status_of_records(query);

    bool is_table = status == SA_OK && wants_table(query);
    uint8_t *mad = is_table && query->large ? query->large : query->small;
    if (status != SA_OK) {
        memset(mad, 0, MAD_SIZE);
        memcpy(mad + SA_HEADER_SIZE, query->request.data + SA_HEADER_SIZE,
               MIN(query->request.size, MAD_SIZE) - SA_HEADER_SIZE);
    } else if (query->record_count) {
        ib_set(mad, SA_RECORD_WORDS, query->record_size / 8);
    }

    memcpy(mad, query->request.data, MAD_HEADER_SIZE);
    ib_set(mad, MAD_METHOD,
           METHOD_RESPONSE | (query->method == METHOD_SET ? METHOD_GET : query->method));
    ib_set(mad, MAD_STATUS, status);
    ib_set(mad, SA_COMPONENTS, ib_get(query->request.data, SA_COMPONENTS));
    if (query->kind->answer)
        ib_set(mad, MAD_ATTRIBUTE, query->kind->answer->attribute);
    if (!is_table)
        return (struct bytes){mad, MAD_SIZE};
    ib_set(mad, SA_RMPP_VERSION, 1);
    ib_set(mad, SA_RMPP_TYPE, SA_RMPP_DATA);
    ib_set(mad, SA_RMPP_ACTIVE, 1);
    return (struct bytes){mad, SA_HEADER_SIZE + query->record_count * query->record_size};
}

uint64_t query_digest(const struct query *query)
{
    size_t size = MIN(query->request.size, SA_HEADER_SIZE + query->record_size);

    return XXH3_64bits_withSeed(query->request.data, size, query->requester->principal);
}

uint8_t *query_append(struct query *query)
{
    /* Once the table is refused, further records only need somewhere to go. */
    if ((query->record_count + 1) * query->record_size > TABLE_BYTES_MAX) {
        query->overflowed = true;
        query->record_count--;
    }

    size_t start = SA_HEADER_SIZE + query->record_count++ * query->record_size;
    size_t end = start + query->record_size;
    if (end <= MAD_SIZE)
        return query->small + start;

    bool moves = !query->large;
    query->large = grow(query->large, &query->large_capacity,
                        end > GROWING_TABLE_MAX ? SA_HEADER_SIZE + TABLE_BYTES_MAX : end, 1);
    if (moves)
        memcpy(query->large, query->small, MAD_SIZE);
    return memset(query->large + start, 0, query->record_size);
}

uint8_t *query_add(struct query *query, const uint8_t *record)
{
    return memcpy(query_append(query), record, query->record_size);
}

uint8_t *query_offer(struct query *query, const uint8_t *record, uint64_t ignored)
{
    bool subsets = ib_get(query->request.data, MAD_MODIFIER) & PIR_MATCH_SUBSET;

    if (query_is_full(query) ||
        sa_mismatch(&query->kind->layout, query->mask & ~ignored, query->wanted, record, subsets))
        return NULL;
    return query_add(query, record);
}

bool query_is_full(const struct query *query)
{
    return query->overflowed || (query->method == METHOD_GET && query->record_count > 1);
}

bool query_sees(const struct query *query, const struct port *port)
{
    struct pkey_set room;

    return port->known && port_lid(port) &&
           (port_end(port)->guid == query->requester->principal ||
            pkeys_common(query->requester->usable, pkeys_of(query->fabric, port, &room)));
}

const struct port *query_settle_lid(struct query *query, ib_field field)
{
    const struct port *port =
        topology_port_by_lid(query->fabric->topology, (uint16_t)ib_get(query->wanted, field));

    if (port)
        ib_set(query->wanted, field, port_lid(port));
    return port;
}

static size_t first_node_above(struct node *const *nodes, size_t count, uint64_t guid)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (nodes[middle]->guid <= guid)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

uint16_t query_walk_nodes(struct query *query, void (*visit)(struct query *, const struct node *))
{
    size_t count;
    struct node *const *nodes = topology_nodes(query->fabric->topology, &count);
    size_t i = query->last_node ? first_node_above(nodes, count, query->last_node) : 0;

    for (; i < count && !query_is_full(query); i++) {
        if (!slice_has_time(query->slice))
            return QUERY_PAUSED;
        visit(query, nodes[i]);
        query->last_node = nodes[i]->guid;
    }
    query->last_node = 0;
    return SA_OK;
}

static void offer_ports(struct query *query, const struct node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++)
        if (query_sees(query, &node->ports[i]))
            query->kind->offer_port(query, &node->ports[i]);
}

uint16_t query_scan_topology(struct query *query)
{
    void (*offer)(struct query *, const struct node *) =
        query->kind->offer_node ? query->kind->offer_node : offer_ports;

    if (!query_names(query, RECORD_HAS_LID))
        return query_walk_nodes(query, offer);

    const struct port *port = query_settle_lid(query, RECORD_LID);
    if (port)
        offer(query, port->node);
    return SA_OK;
}

uint16_t query_scan_list(struct query *query, const struct sorted *list, size_t key_size,
                         void (*visit)(struct query *, const void *))
{
    while (query->list_pass.state != PASS_OVER && !query_is_full(query)) {
        const void *item = sorted_next(list, key_size, &query->list_pass, query->slice);

        if (!item)
            return query->list_pass.state == PASS_OVER ? SA_OK : QUERY_PAUSED;
        visit(query, item);
    }
    return SA_OK;
}

uint16_t query_refuse(struct query *query, uint16_t status, const char *why)
{
    log_limited(&query->sa->refusal_log, query->now, LEVEL_WARNING, "refused a request from %s: %s",
                port_name(query->fabric->policy, query->requester->port).text, why);
    return status;
}
