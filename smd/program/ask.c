/* Sends the sweep's requests, and keeps count of those that a round must wait for. */
#include <utlist.h>

#include "smd/program/internal.h"

struct query {
    struct sweep *sweep;
    struct notes *notes; /* NULL when the local node is asked who it is */
    answer_handler *handler;
    void (*local_handler)(struct sweep *, const struct mad_result *);
    bool to_device; /* else to whatever is at the end of a path */
    struct query *prev, *next;
};

/* A port without a key takes any, and is about to get the policy's. */
uint64_t ask_key(const struct sweep *sweep, const struct device *device)
{
    return device && device->m_key ? device->m_key : sweep->fabric->policy->m_key;
}

static void on_result(void *context, const struct mad_result *result)
{
    struct query *query = context;
    struct sweep *sweep = query->sweep;

    sweep->now = result->now;
    DL_DELETE(sweep->queries, query);
    if (query->notes) {
        struct device *device = query->notes->device;

        device->asking--;
        if (query->to_device && result->outcome != MAD_LOST) {
            device->heard = true;
            if (result->other_key)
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
    bool shows_key = request->attribute == ATTR_PORT_INFO && port_is_end(query.notes->port);

    DL_APPEND(query.sweep->queries, copy);
    if (query.notes)
        query.notes->device->asking++;
    requests_submit(query.sweep->requests,
                    &(struct mad_request){
                        .smp = *request,
                        .fallback = shows_key ? M_KEY_UNTIL_SHOWN : M_KEY_UNTIL_ANSWERED,
                        .device = query.to_device ? query.notes->port->node->guid : 0,
                        .owner = query.sweep,
                        .callback = on_result,
                        .context = copy,
                    });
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
        handler(notes, &(struct mad_result){MAD_LOST, .abandoned = true, .request = request});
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

void ask_local_node(struct sweep *sweep, void (*handler)(struct sweep *, const struct mad_result *))
{
    submit((struct query){sweep, .local_handler = handler},
           &(struct smp_request){
               .method = METHOD_GET, .attribute = ATTR_NODE_INFO, .m_key = ask_key(sweep, NULL)});
}

void ask_cancel(struct sweep *sweep)
{
    struct query *query, *next;

    requests_cancel(sweep->requests, sweep);
    DL_FOREACH_SAFE (sweep->queries, query, next) {
        if (query->notes)
            query->notes->device->asking--;
        free(query);
    }
    sweep->queries = NULL;
}
