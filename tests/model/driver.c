#include "tests/model/internal.h"
#include "tests/model/vports.h"

#define VL_DISCARD 15

void model_change_capabilities(struct model_port *port, uint32_t set, uint32_t clear)
{
    uint64_t old = ib_get(port->info, PI_CAPABILITIES), wanted = (old | set) & ~(uint64_t)clear;

    ib_set(port->info, PI_CAPABILITIES, wanted);
    if (wanted != old)
        model_trap_capabilities(port);
}

void driver_receive(const struct model_port *port, const struct model_packet *packet)
{
    uint8_t *mad = packet->data;
    bool directed = ib_get(mad, MAD_CLASS) == CLASS_SMP_DIRECTED;

    /* The model's hop pointer has taken the last step, which a real kernel takes itself. */
    if (directed && ib_get(mad, SMP_HOP_COUNT))
        ib_set(mad, SMP_HOP_POINTER, ib_get(mad, SMP_DIRECTION) ? 1 : ib_get(mad, SMP_HOP_COUNT));
    port->driver->receive(
        port->driver->context,
        &(struct model_datagram){
            .slid = packet->from.lid,
            .dlid = directed ? LID_PERMISSIVE : model_lid(port) | packet->from.path_bits,
            .sl = packet->from.sl,
            .data = mad,
            .size = MAD_SIZE,
        });
}

/* Whether the port's table has the partition; with `full`, only as a full member. */
static bool holds(const struct model_port *port, uint16_t pkey, bool full)
{
    for (unsigned i = 0; pkey & ~PKEY_FULL && i < model_port_pkey_capacity(port); i++) {
        uint16_t own = model_pkey(port, i);

        if (((own ^ pkey) & ~PKEY_FULL) == 0 && (own & PKEY_FULL || !full))
            return true;
    }
    return false;
}

/* A switch keeps a limited member from posing as a full one, and from reaching another. */
static bool may_enter(const struct model_port *port, uint16_t pkey)
{
    return !ib_get(port->info, PI_ENFORCE_INBOUND) || holds(port, pkey, pkey & PKEY_FULL);
}

static bool may_leave(const struct model_port *port, uint16_t pkey)
{
    return !ib_get(port->info, PI_ENFORCE_OUTBOUND) || holds(port, pkey, !(pkey & PKEY_FULL));
}

/* A device's firmware answers for its counters, and its host sees nothing of that. */
static bool serve_counters(const struct model_port *port, const struct model_datagram *request)
{
    struct model_port *end = model_end_port(port);
    _Alignas(8) uint8_t mad[MAD_SIZE];

    if (request->qp != 1 || request->size != MAD_SIZE || !pma_is_asked(request->data) ||
        !model_port_owns_lid(end, request->dlid))
        return false;
    memcpy(mad, request->data, MAD_SIZE);
    if (holds(end, request->pkey, !(request->pkey & PKEY_FULL)) &&
        pma_answer(end, request->qp, mad))
        model_transmit(end, &(struct model_datagram){
                                .source_qp = 1,
                                .qp = request->source_qp,
                                .qkey = request->qkey,
                                .slid = request->dlid,
                                .dlid = request->slid,
                                .pkey = (request->pkey & PKEY_BASE) |
                                        (holds(end, request->pkey, true) ? PKEY_FULL : 0),
                                .sl = request->sl,
                                .data = mad,
                                .size = MAD_SIZE,
                            });
    return true;
}

static void deliver(const struct model_port *port, const struct model_datagram *datagram)
{
    if (serve_counters(port, datagram))
        return;
    if (port->driver &&
        (datagram->dlid >= LID_MULTICAST_MIN || model_port_owns_lid(port, datagram->dlid)))
        port->driver->receive(port->driver->context, datagram);
    for (const struct model_vport *vport = port->virtualization ? port->virtualization->vports
                                                                : NULL;
         vport; vport = vport->next)
        if (model_state(&vport->port) == PORT_ACTIVE)
            deliver(&vport->port, datagram);
}

static bool forwards(const struct model_port *entry, uint16_t lid, unsigned exit)
{
    if (lid < LID_MULTICAST_MIN)
        return model_route(entry->node, lid) == exit;
    return exit != entry->number && model_forwards(entry->node, lid, exit);
}

/* Sends the datagram over the cable at `exit`, and on from there. False if it circles. */
static bool carry(const struct model_port *exit, uint8_t entered_by,
                  const struct model_datagram *datagram, unsigned hops)
{
    const struct model_port *entry = model_cross(exit->node, exit->number, PORT_ACTIVE);

    if (!entry || datagram->size > 128U << ib_get(exit->info, PI_NEIGHBOR_MTU) ||
        model_vl(exit, entered_by, datagram->sl) == VL_DISCARD ||
        !may_leave(exit, datagram->pkey) || !may_enter(entry, datagram->pkey))
        return true;
    if (entry->node->type != NODE_SWITCH) {
        deliver(entry, datagram);
        return true;
    }
    if (serve_counters(entry, datagram))
        return true;
    for (unsigned next = 1; next <= entry->node->port_count; next++)
        if (forwards(entry, datagram->dlid, next) &&
            (hops == SMP_HOPS_MAX ||
             !carry(&entry->node->ports[next], entry->number, datagram, hops + 1)))
            return false;
    return true;
}

void model_transmit(struct model_port *from, const struct model_datagram *datagram)
{
    if (!datagram->source_qp) {
        struct mad_address to = {
            .lid = datagram->dlid,
            .sl = datagram->sl,
            .path_bits = datagram->slid ^ model_lid(from),
        };

        model_wire_send(from, &to, model_packet_new(from->node->model, datagram->data, MAD_SIZE));
    } else if (from->node->type == NODE_SWITCH) {
        uint8_t exit = model_route(from->node, datagram->dlid);

        if (exit > 0 && exit <= from->node->port_count)
            carry(&from->node->ports[exit], 0, datagram, 0);
    } else if (model_state(from) == PORT_ACTIVE && model_port_owns_lid(from, datagram->dlid)) {
        deliver(from, datagram);
    } else if (!carry(model_physical_port(from), 0, datagram, 0) &&
               datagram->dlid >= LID_MULTICAST_MIN) {
        /* Unicast may circle while routes change, and dies. Multicast would multiply. */
        model_violation(from->node, "a packet for MLID 0x%x circles", datagram->dlid);
    }
}
