#include "smd/topology/ask.h"

#include <utlist.h>

#include "smd/topology/observe.h"
#include "smd/topology/reach.h"

struct query {
    struct view *view;
    struct port *port; /* NULL when the local node is asked who it is */
    answer_handler *handler;
    void (*local_handler)(struct view *, const struct mad_result *);
    bool to_device;   /* else to whatever is at the end of a path */
    usec_t late_at;   /* NEVER once its way has been asked about */
    uint64_t retried; /* the window's count, when it was submitted */
    struct query *prev, *next;
};

/* A port without a key takes any, and is about to get the policy's. */
uint64_t ask_key(const struct view *view, const struct device *device)
{
    return device && device->m_key ? device->m_key : view->fabric->policy->m_key;
}

static void on_result(void *context, const struct mad_result *result)
{
    struct query *query = context;
    struct view *view = query->view;

    view->now = result->now;
    DL_DELETE(view->queries, query);
    if (query->port) {
        struct device *device = device_of(query->port);

        device->asking--;
        if (query->to_device && result->outcome != MAD_LOST) {
            if (device->look == LOOK_UNANSWERED)
                device->look = LOOK_ANSWERED;
            if (result->other_key)
                device->m_key = result->request->m_key;
        }
        query->handler(query->port, result);
    } else {
        query->local_handler(view, result);
    }
    free(query);
}

static void submit(struct query query, const struct smp_request *request)
{
    struct query *copy = xmemdup(&query, sizeof(query));
    bool shows_key = request->attribute == ATTR_PORT_INFO && port_is_end(query.port);

    copy->late_at =
        query.view->now + (usec_t)query.view->fabric->policy->transaction_timeout * MSEC;
    copy->retried = window_stats(query.view->requests->window)->retried;
    DL_APPEND(query.view->queries, copy);
    if (query.port)
        device_of(query.port)->asking++;
    requests_submit(query.view->requests,
                    &(struct mad_request){
                        .smp = *request,
                        .fallback = shows_key ? M_KEY_UNTIL_SHOWN : M_KEY_UNTIL_ANSWERED,
                        .device = query.to_device ? query.port->node->guid : 0,
                        .owner = query.view,
                        .callback = on_result,
                        .context = copy,
                    });
}

static void ask_device(struct port *port, struct smp_request *request, answer_handler *handler)
{
    struct view *view = device_of(port)->view;

    request->m_key = ask_key(view, device_of(port));
    request->slow = request->attribute == ATTR_SL_TO_VL
                        ? request->modifier & SL_TO_VL_ALL_ENTRIES
                        : request->attribute == ATTR_PORT_INFO && port->number == 0;
    if (reach_path(device_of(port), &request->path))
        submit((struct query){view, port, handler, .to_device = true}, request);
    else
        handler(port, &(struct mad_result){MAD_LOST, .abandoned = true, .request = request});
}

void ask_get(struct port *port, uint16_t attribute, uint32_t modifier, answer_handler *handler)
{
    struct smp_request request = {
        .method = METHOD_GET, .attribute = attribute, .modifier = modifier};

    ask_device(port, &request, handler);
}

void ask_set(struct port *port, uint16_t attribute, uint32_t modifier, const uint8_t *data,
             answer_handler *handler)
{
    struct smp_request request = {
        .method = METHOD_SET, .attribute = attribute, .modifier = modifier};

    memcpy(request.data, data, SMP_DATA_SIZE);
    ask_device(port, &request, handler);
}

void ask_who(struct port *port, const struct dr_path *path, const struct device *expected,
             answer_handler *handler)
{
    struct view *view = device_of(port)->view;

    submit(
        (struct query){view, port, handler, .to_device = false},
        &(struct smp_request){*path, METHOD_GET, ATTR_NODE_INFO, .m_key = ask_key(view, expected)});
}

void ask_local_node(struct view *view, void (*handler)(struct view *, const struct mad_result *))
{
    submit((struct query){view, .local_handler = handler},
           &(struct smp_request){
               .method = METHOD_GET, .attribute = ATTR_NODE_INFO, .m_key = ask_key(view, NULL)});
}

/* Any other news of the port is left to the next look, which follows it up. */
static void on_way(struct port *exit, const struct mad_result *result)
{
    if (result->outcome == MAD_ANSWERED && ib_get(result->data, PI_STATE) == PORT_DOWN)
        observe_port(exit, result);
}

usec_t ask_about_delay(struct view *view)
{
    struct query *oldest = view->queries;

    if (!oldest || !oldest->port || oldest->handler == on_way)
        return NEVER;
    if (oldest->late_at > view->now)
        return oldest->late_at;
    /* While no request at all goes unanswered, this one is only waiting for its turn. */
    if (oldest->retried == window_stats(view->requests->window)->retried)
        return NEVER;
    oldest->late_at = NEVER;

    struct device *each = device_of(oldest->port);
    for (unsigned hops = 0; each && hops < SMP_HOPS_MAX; hops++, each = reach_parent(each)) {
        struct port *exit = each->uplink;

        if (exit && is_switch(exit) && !device_is_silent(device_of(exit)))
            ask_get(exit, ATTR_PORT_INFO, port_info_modifier(exit), on_way);
    }
    return NEVER;
}

void ask_cancel(struct view *view)
{
    struct query *query, *next;

    requests_cancel(view->requests, view);
    DL_FOREACH_SAFE (view->queries, query, next) {
        if (query->port)
            device_of(query->port)->asking--;
        free(query);
    }
    view->queries = NULL;
}
