/* Linux's MAD layer: agents, the matching of answers to requests, and what it will not send. */
#include <utlist.h>

#include "tests/model/internal.h"

#define RMPP_ACTIVE IB_FIELD(215, 1)

static struct model_agent *find_sm(const struct model_port *port)
{
    struct model_agent *agent;

    LL_SEARCH_SCALAR(port->agents, agent, is_sm, true);
    return agent;
}

struct model_agent *model_attach_client(struct model_port *port, model_receiver *receive,
                                        void *context)
{
    struct model_agent *agent = xcalloc(1, sizeof(*agent));

    assert(model_port_is_end(port));
    *agent = (struct model_agent){
        .port = port,
        .serial = ++port->node->model->agent_serial,
        .receive = receive,
        .context = context,
    };
    LL_PREPEND(port->agents, agent);
    return agent;
}

struct model_agent *model_attach_sm(struct model_port *port, model_receiver *receive, void *context)
{
    assert(!find_sm(port));
    struct model_agent *agent = model_attach_client(port, receive, context);

    agent->is_sm = true;
    model_change_capabilities(port, CAP_IS_SM, 0);
    return agent;
}

static void end_request(struct model_agent *agent, struct model_packet *request)
{
    DL_DELETE(agent->pending, request);
    model_packet_free(agent->port->node->model, request);
}

void model_detach(struct model_agent *agent)
{
    while (agent->pending)
        end_request(agent, agent->pending);
    if (agent->is_sm)
        model_change_capabilities(agent->port, 0, CAP_IS_SM);
    LL_DELETE(agent->port->agents, agent);
    free(agent);
}

void model_watch_port(struct model_agent *agent,
                      void (*notify)(void *context, enum model_port_event event))
{
    agent->notify = notify;
}

void kernel_notify(const struct model_port *port, enum model_port_event event)
{
    if (port->driver)
        port->driver->notify(port->driver->context, event);
    for (struct model_agent *agent = port->agents; agent; agent = agent->next)
        if (agent->notify)
            agent->notify(agent->context, event);
    if (port->virtualization)
        vports_follow(port);
}

static struct model_packet *find_request(const struct model_agent *agent, const uint8_t *mad)
{
    for (struct model_packet *request = agent->pending; request; request = request->next)
        if (ib_get(request->data, MAD_TID_LOW) == ib_get(mad, MAD_TID_LOW) &&
            ib_get(request->data, MAD_CLASS) == ib_get(mad, MAD_CLASS))
            return request;
    return NULL;
}

static void time_out(void *context)
{
    struct model_packet *request = context;
    struct model_agent *agent = request->agent;
    struct mad_address to = request->from;
    _Alignas(8) uint8_t header[MAD_SIZE] = {0};

    memcpy(header, request->data, MAD_HEADER_SIZE);
    end_request(agent, request);
    agent->port->node->model->counters.timeouts++;
    agent->last_sender = NULL;
    agent->receive(
        agent->context,
        &(struct mad_in){.from = to, .data = header, .size = MAD_HEADER_SIZE, .failed = true});
}

static void await_answer(struct model_agent *agent, const struct mad_address *to,
                         const uint8_t *mad, unsigned timeout_ms)
{
    struct model *model = agent->port->node->model;
    struct model_packet *request = model_packet_new(model, mad, MAD_HEADER_SIZE);

    request->agent = agent;
    request->from = *to;
    request->timer.fire = time_out;
    fake_timer_set(&model->clock, &request->timer, model_now(model) + timeout_ms * MSEC);
    DL_APPEND(agent->pending, request);
}

static const char *directed_fault(const struct model_port *port, const struct mad_address *to,
                                  const uint8_t *mad)
{
    unsigned hops = ib_get(mad, SMP_HOP_COUNT);
    bool is_answer = ib_get(mad, MAD_METHOD) & METHOD_RESPONSE;

    if (hops > SMP_HOPS_MAX)
        return "a directed route of more than 63 hops";
    if (to->lid != LID_PERMISSIVE || ib_get(mad, SMP_DR_SLID) != LID_PERMISSIVE ||
        ib_get(mad, SMP_DR_DLID) != LID_PERMISSIVE)
        return "a directed route without permissive LIDs";
    if (ib_get(mad, SMP_DIRECTION) != is_answer)
        return "a directed route with the wrong direction bit";
    if (ib_get(mad, SMP_HOP_POINTER) != (is_answer ? hops + 1 : 0))
        return "a directed route with the wrong hop pointer";
    if (!is_answer && hops && port->number && mad[SMP_PATH_OFFSET + 1] != port->number)
        return "a directed route that does not start at its own port";
    return NULL;
}

static bool is_request(const uint8_t *mad)
{
    unsigned method = ib_get(mad, MAD_METHOD);

    return !(method & METHOD_RESPONSE) && method != METHOD_TRAP_REPRESS;
}

static const char *send_fault(const struct model_agent *agent, const struct mad_address *to,
                              const struct model_packet *packet)
{
    unsigned class = ib_get(packet->data, MAD_CLASS);

    if (packet->size > MAD_SIZE && (class != CLASS_SA || !ib_get(packet->data, RMPP_ACTIVE)))
        return "more than 256 bytes without RMPP";
    if (is_request(packet->data) && find_request(agent, packet->data))
        return "a request whose TID is pending";
    return class == CLASS_SMP_DIRECTED ? directed_fault(agent->port, to, packet->data) : NULL;
}

static void send_mad(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                     unsigned timeout_ms)
{
    struct model_agent *agent = context;
    struct model_node *node = agent->port->node;
    struct model_packet *packet = model_packet_new(node->model, mad, size);
    const char *fault = send_fault(agent, to, packet);

    if (fault) {
        model_violation(node, "the kernel refuses to send %s", fault);
        model_packet_free(node->model, packet);
        return;
    }
    if (is_request(packet->data)) {
        ib_set(packet->data, MAD_TID_AGENT, agent->serial);
        if (timeout_ms)
            await_answer(agent, to, packet->data, timeout_ms);
    }
    model_wire_send(agent->port, to, packet);
}

struct mad_sender model_sender(struct model_agent *agent)
{
    return (struct mad_sender){.context = agent, .send = send_mad};
}

const struct model_port *model_last_sender(const struct model_agent *agent)
{
    return agent->last_sender;
}

static void hand_up(struct model_agent *agent, const struct model_packet *packet)
{
    agent->last_sender = packet->origin;
    agent->receive(
        agent->context,
        &(struct mad_in){.from = packet->from, .data = packet->data, .size = packet->size});
}

/* The source LID of an answer is not checked, so one node may answer for another. */
static void receive_answer(const struct model_port *port, const struct model_packet *packet)
{
    struct model_agent *agent;

    LL_SEARCH_SCALAR(port->agents, agent, serial, ib_get(packet->data, MAD_TID_AGENT));
    struct model_packet *request = agent ? find_request(agent, packet->data) : NULL;
    if (!request || request->from.has_grh != packet->from.has_grh ||
        request->from.path_bits != packet->from.path_bits)
        return;
    end_request(agent, request);
    hand_up(agent, packet);
}

void kernel_receive(const struct model_packet *packet)
{
    struct model_port *port = model_end_port(packet->arrival);
    unsigned method = ib_get(packet->data, MAD_METHOD);
    struct model_agent *agent;

    if (port->driver) {
        driver_receive(port, packet);
        return;
    }
    if (method & METHOD_RESPONSE) {
        receive_answer(port, packet);
        return;
    }
    LL_SEARCH_SCALAR(port->agents, agent, is_sm, (method != METHOD_REPORT));
    if (agent)
        hand_up(agent, packet);
    else if (method == METHOD_GET || method == METHOD_SET)
        model_wire_answer(packet, STATUS_BAD_ATTRIBUTE);
}
