/* Sends the sweep's requests. A port that does not take its supposed M_Key is offered the others.
 */
#include <utlist.h>

#include "smd/core/policy.h"
#include "smd/program/internal.h"

struct query {
    struct sweep *sweep;
    struct notes *notes; /* NULL when the local node is asked who it is */
    answer_handler *handler;
    void (*local_handler)(struct sweep *, const struct smp_result *);
    bool to_device; /* else to whatever is at the end of a path */
    uint64_t first_key;
    unsigned keys_tried;
    struct query *prev, *next;
};

/* A port without a key takes any, and is about to get the policy's. */
uint64_t ask_key(const struct sweep *sweep, const struct device *device)
{
    return device && device->m_key ? device->m_key : sweep->fabric->policy->m_key;
}

/* The policy's key, then the earlier ones; 0 when none is left. */
static uint64_t next_key(struct query *query)
{
    uint64_t keys[M_KEYS_MAX];
    size_t count = fabric_m_keys(query->sweep->fabric, keys);

    while (query->keys_tried < count) {
        uint64_t key = keys[query->keys_tried++];

        if (key && key != query->first_key)
            return key;
    }
    return 0;
}

/* With the wrong key a Get is ignored at protection levels 2 and 3, and shows none at level 1. */
static bool key_may_be_wrong(const struct query *query, const struct smp_result *result)
{
    if (result->request->method != METHOD_GET || result->abandoned)
        return false;
    if (result->outcome == SMP_LOST)
        return true;
    return result->outcome == SMP_ANSWERED && result->request->attribute == ATTR_PORT_INFO &&
           port_is_end(query->notes->port) && ib_get(result->data, PI_M_KEY) == 0 &&
           ib_get(result->data, PI_M_KEY_PROTECTION) == 1;
}

static void on_result(void *context, const struct smp_result *result)
{
    struct query *query = context;
    struct sweep *sweep = query->sweep;
    uint64_t key = key_may_be_wrong(query, result) ? next_key(query) : 0;

    if (key) {
        struct smp_request again = *result->request;

        again.m_key = key;
        window_submit(sweep->window, &again, result->device, on_result, query, 0);
        return;
    }
    DL_DELETE(sweep->queries, query);
    if (query->notes) {
        struct device *device = query->notes->device;

        device->asking--;
        if (query->to_device && result->outcome != SMP_LOST) {
            device->heard = true;
            if (result->request->m_key != query->first_key)
                device->m_key = result->request->m_key;
        }
        query->handler(query->notes, result);
    } else {
        query->local_handler(sweep, result);
    }
    free(query);
}

static void submit(struct query query, const struct smp_request *request)
{
    struct query *copy = xmemdup(&query, sizeof(query));

    copy->first_key = request->m_key;
    DL_APPEND(query.sweep->queries, copy);
    if (query.notes)
        query.notes->device->asking++;
    window_submit(query.sweep->window, request,
                  query.notes && query.to_device ? query.notes->port->node->guid : 0, on_result,
                  copy, 0);
}

static bool is_slow(const struct port *port, const struct smp_request *request)
{
    if (request->attribute == ATTR_SL_TO_VL)
        return request->modifier & SL_TO_VL_ALL_ENTRIES;
    return request->attribute == ATTR_PORT_INFO && port->number == 0;
}

static void ask_device(struct notes *notes, struct smp_request *request, answer_handler *handler)
{
    struct sweep *sweep = notes->device->sweep;

    request->m_key = ask_key(sweep, notes->device);
    request->slow = is_slow(notes->port, request);
    if (reach_path(notes->device, &request->path))
        submit((struct query){sweep, notes, handler, .to_device = true}, request);
    else
        handler(notes, &(struct smp_result){SMP_LOST, .abandoned = true, .request = request});
}

void ask_get(struct notes *notes, uint16_t attribute, uint32_t modifier, answer_handler *handler)
{
    struct smp_request request = {
        .method = METHOD_GET, .attribute = attribute, .modifier = modifier};

    ask_device(notes, &request, handler);
}

void ask_set(struct notes *notes, uint16_t attribute, uint32_t modifier, const uint8_t *data,
             answer_handler *handler)
{
    struct smp_request request = {
        .method = METHOD_SET, .attribute = attribute, .modifier = modifier};

    /* What is wanted now may not be committed. The next round takes the device up again. */
    if (notes->device->sweep->round.outdated)
        return;
    memcpy(request.data, data, SMP_DATA_SIZE);
    ask_device(notes, &request, handler);
}

void ask_who(struct notes *notes, const struct dr_path *path, const struct device *expected,
             answer_handler *handler)
{
    struct sweep *sweep = notes->device->sweep;

    submit((struct query){sweep, notes, handler, .to_device = false},
           &(struct smp_request){*path, METHOD_GET, ATTR_NODE_INFO,
                                 .m_key = ask_key(sweep, expected)});
}

void ask_local_node(struct sweep *sweep, void (*handler)(struct sweep *, const struct smp_result *))
{
    submit((struct query){sweep, .local_handler = handler},
           &(struct smp_request){
               .method = METHOD_GET, .attribute = ATTR_NODE_INFO, .m_key = ask_key(sweep, NULL)});
}

void ask_cancel(struct sweep *sweep)
{
    struct query *query, *next;

    window_cancel(sweep->window);
    DL_FOREACH_SAFE (sweep->queries, query, next) {
        if (query->notes)
            query->notes->device->asking--;
        free(query);
    }
    sweep->queries = NULL;
}
