/* Carries packets over the links, by directed route or by the switches' tables. */
#include "tests/model/internal.h"

struct model_packet *model_packet_new(struct model *model, const uint8_t *mad, size_t size)
{
    struct model_packet *packet = model->spare_packets;

    if (packet) {
        model->spare_packets = packet->next;
    } else {
        packet = xcalloc(1, sizeof(*packet));
        packet->next_allocated = model->packets;
        model->packets = packet;
    }
    packet->timer.context = packet;
    packet->size = MAX(size, MAD_SIZE);
    packet->data = size > MAD_SIZE ? xcalloc(1, size) : packet->small;
    memcpy(packet->data, mad, size);
    memset(packet->data + size, 0, packet->size - size);
    return packet;
}

void model_packet_free(struct model *model, struct model_packet *packet)
{
    fake_timer_stop(&model->clock, &packet->timer);
    if (packet->data != packet->small)
        free(packet->data);
    packet->data = packet->small;
    packet->next = model->spare_packets;
    model->spare_packets = packet;
}

struct model_port *model_cross(const struct model_node *node, unsigned exit, enum port_state least)
{
    if (exit == 0 || exit > node->port_count || model_state(&node->ports[exit]) < least)
        return NULL;
    struct model_port *peer = node->ports[exit].peer;
    return model_state(peer) >= MIN(least, PORT_ARMED) ? peer : NULL;
}

static struct model_port *walk_directed(struct model_port *at, uint8_t *mad, unsigned *hops)
{
    bool back = ib_get(mad, SMP_DIRECTION);

    *hops = ib_get(mad, SMP_HOP_COUNT);
    for (unsigned hop = 1; hop <= *hops && at; hop++) {
        unsigned exit =
            back ? mad[SMP_RETURN_PATH_OFFSET + *hops + 1 - hop] : mad[SMP_PATH_OFFSET + hop];

        if (at->node->type != NODE_SWITCH && (hop > 1 || exit != at->number))
            return NULL;
        at = model_cross(at->node, exit, PORT_INIT);
        if (at && !back)
            mad[SMP_RETURN_PATH_OFFSET + hop] = at->number;
    }
    ib_set(mad, SMP_HOP_POINTER, back ? 0 : *hops + 1);
    return at;
}

static bool takes_lid(const struct model_port *end, uint16_t lid)
{
    return model_port_owns_lid(end, lid) || (end->virtualization && vports_take_lid(end, lid));
}

static struct model_port *walk_tables(const struct model_port *from, uint16_t lid,
                                      enum port_state least, unsigned *hops)
{
    struct model_port *at = model_physical_port(from);

    *hops = 0;
    if (from->physical && model_state(from) != PORT_ACTIVE)
        return NULL;
    if (takes_lid(at, lid))
        return model_state(at) >= least ? at : NULL;
    if (at->number)
        at = model_cross(at->node, at->number, least);
    for (; at && at->node->type == NODE_SWITCH && *hops < SMP_HOPS_MAX; ++*hops) {
        uint8_t exit = model_route(at->node, lid);

        if (exit == 0)
            break;
        at = model_cross(at->node, exit, least);
    }
    return at && takes_lid(model_end_port(at), lid) ? at : NULL;
}

struct model_port *model_trace(const struct model_port *from, uint16_t lid)
{
    unsigned hops;
    struct model_port *at = walk_tables(from, lid, PORT_ACTIVE, &hops);

    return at ? model_end_port(at) : NULL;
}

/* Finds the receiver's index for the sender's P_Key. Two limited members cannot talk. */
static bool match_pkey(uint16_t pkey, const struct model_port *to, uint16_t *index)
{
    for (unsigned i = 0; pkey & ~PKEY_FULL && i < model_port_pkey_capacity(to); i++) {
        uint16_t own = model_pkey(to, i);

        if (((own ^ pkey) & ~PKEY_FULL) == 0 && (own | pkey) & PKEY_FULL) {
            *index = i;
            return true;
        }
    }
    return false;
}

static bool route_by_lid(struct model_packet *packet, const struct mad_address *to, bool is_smp,
                         unsigned *hops)
{
    struct model_port *from = packet->origin;

    packet->arrival = walk_tables(from, to->lid, is_smp ? PORT_INIT : PORT_ACTIVE, hops);
    if (packet->arrival && packet->arrival->virtualization)
        packet->arrival = vports_addressee(packet->arrival, to);
    if (!packet->arrival || (from->physical && !to->has_grh))
        return false;
    packet->from = (struct mad_address){
        .lid = model_lid(from) | to->path_bits,
        .qpn = !is_smp,
        .sl = to->sl,
        .path_bits = to->lid ^ model_lid(packet->arrival),
        .has_grh = to->has_grh,
    };
    if (to->has_grh) {
        ib_set(packet->from.gid, IB_FIELD(0, 64), ib_get(from->info, PI_GID_PREFIX));
        ib_set(packet->from.gid, IB_FIELD(64, 64), from->guid);
    }
    return is_smp || match_pkey(model_pkey(from, to->pkey_index), model_end_port(packet->arrival),
                                &packet->from.pkey_index);
}

static void arrive_at_kernel(void *context)
{
    struct model_packet *packet = context;

    if (!packet->arrival->node->off)
        kernel_receive(packet);
    model_packet_free(packet->arrival->node->model, packet);
}

static enum model_fate choose_fate(const struct model_packet *packet)
{
    struct model_node *node = packet->arrival->node;
    struct model *model = node->model;

    if (node->off || node->silent)
        return MODEL_LOSE_REQUEST;
    if (model_chance(model, node->loss_percent) || model_chance(model, model->loss_percent))
        return model_chance(model, 50) ? MODEL_LOSE_REQUEST : MODEL_LOSE_ANSWER;
    if (!model->before_smp)
        return MODEL_DELIVER;
    return model->before_smp(model->hook_context,
                             &(struct model_smp){
                                 .node = node,
                                 .origin = packet->origin,
                                 .entry = packet->arrival,
                                 .method = ib_get(packet->data, MAD_METHOD),
                                 .attribute = ib_get(packet->data, MAD_ATTRIBUTE),
                                 .modifier = ib_get(packet->data, MAD_MODIFIER),
                                 .data = packet->data + SMP_DATA_OFFSET,
                             });
}

static bool is_sm_info(const struct model_packet *packet)
{
    return ib_get(packet->data, MAD_ATTRIBUTE) == ATTR_SM_INFO;
}

/* SMInfo passes straight to the kernel, and a TrapRepress needs no answer. */
static bool takes_buffer(const struct model_packet *packet)
{
    return !is_sm_info(packet) && ib_get(packet->data, MAD_METHOD) != METHOD_TRAP_REPRESS;
}

static void arrive_at_device(void *context)
{
    struct model_packet *packet = context;
    struct model_node *node = packet->arrival->node;
    enum model_fate fate = choose_fate(packet);

    node->queued -= takes_buffer(packet);
    if (fate != MODEL_LOSE_REQUEST && !node->off) {
        if (!is_sm_info(packet)) {
            node->smp_sent_at = packet->sent_at;
            firmware_serve(packet, fate == MODEL_DELIVER);
        } else {
            /* No agent has the serial 0, so that the answer will match no request. */
            if (fate == MODEL_LOSE_ANSWER)
                ib_set(packet->data, MAD_TID_AGENT, 0);
            kernel_receive(packet);
        }
    }
    model_packet_free(node->model, packet);
}

static bool is_slow(const uint8_t *mad)
{
    uint64_t attribute = ib_get(mad, MAD_ATTRIBUTE), modifier = ib_get(mad, MAD_MODIFIER);

    return (attribute == ATTR_PORT_INFO && (modifier & 0xff) == 0) ||
           (attribute == ATTR_SL_TO_VL && modifier >> 16);
}

/* VL15 has no credits: what does not fit is dropped. */
static bool queue_at_device(struct model_packet *packet, usec_t *when)
{
    struct model_node *node = packet->arrival->node;

    packet->timer.fire = arrive_at_device;
    if (!takes_buffer(packet))
        return true;
    if (node->queued >= node->smp_buffers) {
        node->model->counters.overflows++;
        return false;
    }
    node->queued++;
    *when = node->busy_until = MAX(*when, node->busy_until) + node->smp_time +
                               (is_slow(packet->data) ? node->slow_smp_time : 0);
    return true;
}

void model_wire_send(struct model_port *from, const struct mad_address *to,
                     struct model_packet *packet)
{
    struct model *model = from->node->model;
    unsigned class = ib_get(packet->data, MAD_CLASS), method = ib_get(packet->data, MAD_METHOD);
    bool is_smp = class == CLASS_SMP_DIRECTED || class == CLASS_SMP_LID, routed;
    unsigned hops;

    if (from->node->off) {
        model_packet_free(model, packet);
        return;
    }
    packet->origin = model_end_port(from);
    packet->sent_at = model_now(model);
    if (class == CLASS_SMP_DIRECTED) {
        packet->from = (struct mad_address){.lid = LID_PERMISSIVE};
        packet->arrival = walk_directed(from, packet->data, &hops);
        routed = packet->arrival;
    } else {
        routed = route_by_lid(packet, to, is_smp, &hops);
    }

    usec_t when = model_now(model) + (hops + 1) * model->hop_time;
    packet->timer.fire = arrive_at_kernel;
    if (routed && is_smp && !(method & METHOD_RESPONSE) && method != METHOD_TRAP)
        routed = queue_at_device(packet, &when);
    if (routed && pma_is_asked(packet->data))
        when += pma_take(packet, to);
    if (routed)
        fake_timer_set(&model->clock, &packet->timer, when);
    else
        model_packet_free(model, packet);
}

void model_wire_answer(const struct model_packet *request, uint16_t status)
{
    struct model_packet *answer =
        model_packet_new(request->arrival->node->model, request->data, MAD_SIZE);

    ib_set(answer->data, MAD_METHOD, METHOD_GET_RESPONSE);
    ib_set(answer->data, MAD_STATUS, status);
    ib_set(answer->data, SMP_DIRECTION, ib_get(answer->data, MAD_CLASS) == CLASS_SMP_DIRECTED);
    model_wire_send(request->arrival, &request->from, answer);
}
