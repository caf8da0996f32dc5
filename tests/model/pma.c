#include "tests/model/pma.h"

#include "tests/model/internal.h"

#define DATA_OFFSET 64
#define STATUS_REDIRECT 0x0002
#define BYTES_AT(byte, bits) IB_FIELD((byte)*8, bits)

enum {
    CLASS_PORT_INFO = 0x01,
    PORT_COUNTERS = 0x12,
    PORT_COUNTERS_EXTENDED = 0x1d,
    EXTENDED_SPEEDS_COUNTERS = 0x1f,
};

enum {
    HAS_EXTENDED = 1 << 9,
    HAS_WAITS = 1 << 12,
    HAS_FEC = 1 << 14,
    HAS2_WIDE_ERRORS = 1 << 1,
};

struct model_pma *model_pma(struct model_node *node)
{
    if (!node->pma)
        node->pma = xcalloc(1, sizeof(*node->pma));
    return node->pma;
}

void model_count(struct model_port *port, enum model_count count, uint64_t more)
{
    if (!port->counts)
        port->counts = xcalloc(MODEL_COUNTS, sizeof(*port->counts));
    port->counts[count] += more;
}

void model_clear_counts(struct model_port *port)
{
    free(port->counts);
    port->counts = NULL;
}

/* A counter stops at its maximum. */
static void show(uint8_t *data, ib_field field, const struct model_port *port,
                 enum model_count count)
{
    ib_set(data, field, MIN(port->counts ? port->counts[count] : 0, ib_field_mask(field)));
}

static void show_narrow(uint8_t *data, const struct model_port *port, bool waits)
{
    /* From bit 32 on, without gaps. MODEL_COUNTS stands for bits that hold no such counter. */
    static const struct {
        enum model_count count;
        unsigned bits;
    } layout[] = {
        {MODEL_SYMBOL_ERRORS, 16},
        {MODEL_LINK_RECOVERIES, 8},
        {MODEL_LINK_DOWNS, 8},
        {MODEL_RECEIVE_ERRORS, 16},
        {MODEL_REMOTE_ERRORS, 16},
        {MODEL_RELAY_ERRORS, 16},
        {MODEL_TRANSMIT_DISCARDS, 16},
        {MODEL_TRANSMIT_CONSTRAINT_ERRORS, 8},
        {MODEL_RECEIVE_CONSTRAINT_ERRORS, 8},
        {MODEL_COUNTS, 8},
        {MODEL_INTEGRITY_ERRORS, 4},
        {MODEL_BUFFER_OVERRUNS, 4},
        {MODEL_COUNTS, 16},
        {MODEL_VL15_DROPS, 16},
        {MODEL_TRANSMIT_WORDS, 32},
        {MODEL_RECEIVE_WORDS, 32},
        {MODEL_TRANSMIT_PACKETS, 32},
        {MODEL_RECEIVE_PACKETS, 32},
        {MODEL_TRANSMIT_WAITS, 32},
    };

    for (unsigned i = 0, at = 32; i < COUNT_OF(layout) - !waits; at += layout[i++].bits)
        if (layout[i].count != MODEL_COUNTS)
            show(data, IB_FIELD(at, layout[i].bits), port, layout[i].count);
}

/* Four counters of unicast and multicast packets lie between the traffic and the errors. */
static void show_wide(uint8_t *data, const struct model_port *port, bool errors)
{
    for (unsigned count = 0; count <= (errors ? MODEL_TRANSMIT_WAITS : MODEL_RECEIVE_PACKETS);
         count++)
        show(data, BYTES_AT(8 * (count + (count < MODEL_SYMBOL_ERRORS ? 1 : 5)), 64), port, count);
}

static void show_fec(uint8_t *data, const struct model_port *port, bool by_lane)
{
    const unsigned lane = 2;

    /* Reed-Solomon's corrected symbols are where the other kind has corrected blocks. */
    show(data, BYTES_AT(44 + 4 * lane, 32), port, MODEL_CORRECTED_BLOCKS);
    if (by_lane) {
        show(data, BYTES_AT(92 + 4 * lane, 32), port, MODEL_UNCORRECTABLE_BLOCKS);
    } else {
        show(data, BYTES_AT(140, 32), port, MODEL_CORRECTED_BLOCKS);
        show(data, BYTES_AT(144, 32), port, MODEL_UNCORRECTABLE_BLOCKS);
        show(data, BYTES_AT(148, 32), port, MODEL_CORRECTED_BLOCKS);
    }
}

static void show_class_port_info(uint8_t *data, const struct model_pma *pma)
{
    bool all = pma->kind <= MODEL_PMA_FEC_BY_LANE || pma->kind == MODEL_PMA_BOASTING;

    data[0] = data[1] = 1;
    if (pma->kind != MODEL_PMA_NARROW)
        ib_set(data, BYTES_AT(2, 16), HAS_EXTENDED | HAS_WAITS | (all ? HAS_FEC : 0));
    ib_set(data, BYTES_AT(4, 27), all ? HAS2_WIDE_ERRORS : 0);
    ib_set(data, BYTES_AT(25, 4), pma->redirect.sl);
    ib_set(data, BYTES_AT(28, 16), pma->redirect.lid);
    ib_set(data, BYTES_AT(30, 16), pma->redirect.pkey);
    ib_set(data, BYTES_AT(33, 24), pma->redirect.qp);
    ib_set(data, BYTES_AT(36, 32), pma->redirect.qkey);
}

static uint16_t show_counters(uint8_t *data, uint64_t attribute, const struct model_port *port)
{
    const struct model_pma *pma = port->node->pma;

    if (attribute == PORT_COUNTERS)
        show_narrow(data, port, pma->kind != MODEL_PMA_NARROW);
    else if (attribute == PORT_COUNTERS_EXTENDED && pma->kind <= MODEL_PMA_WIDE_TRAFFIC)
        show_wide(data, port, pma->kind != MODEL_PMA_WIDE_TRAFFIC);
    else if (attribute == EXTENDED_SPEEDS_COUNTERS && pma->kind <= MODEL_PMA_FEC_BY_LANE)
        show_fec(data, port, pma->kind == MODEL_PMA_FEC_BY_LANE);
    else if (pma->kind == MODEL_PMA_BOASTING)
        return STATUS_BAD_ATTRIBUTE;
    else
        return model_violation(port->node, "a Get of counters that it does not offer");
    return 0;
}

static uint16_t serve(const struct model_port *end, uint32_t qp, uint8_t *mad)
{
    const struct model_node *node = end->node;
    uint64_t attribute = ib_get(mad, MAD_ATTRIBUTE);
    uint8_t *data = mad + DATA_OFFSET, number = data[1];
    bool redirects = node->pma->redirect.qp && qp != node->pma->redirect.qp;

    if (ib_get(mad, MAD_METHOD) != METHOD_GET)
        return model_violation(node, "a Set of its counters, which other tools read too");
    if (node->pma->kind == MODEL_PMA_REFUSING)
        return STATUS_BAD_ATTRIBUTE;
    if (redirects || attribute == CLASS_PORT_INFO) {
        show_class_port_info(data, node->pma);
        return redirects ? STATUS_REDIRECT : 0;
    }
    if (number > node->port_count || (node->type != NODE_SWITCH && number != end->number))
        return STATUS_BAD_FIELD;
    return show_counters(data, attribute, &node->ports[number]);
}

bool pma_is_asked(const uint8_t *mad)
{
    return ib_get(mad, MAD_CLASS) == CLASS_PERFORMANCE &&
           !(ib_get(mad, MAD_METHOD) & METHOD_RESPONSE);
}

bool pma_answer(struct model_port *end, uint32_t qp, uint8_t *mad)
{
    struct model_pma *pma = model_pma(end->node);

    pma->gets++;
    if (end->node->off || end->node->silent || pma->kind == MODEL_PMA_SILENT)
        return false;
    ib_set(mad, MAD_STATUS, serve(end, qp, mad));
    ib_set(mad, MAD_METHOD, METHOD_GET_RESPONSE);
    return true;
}

static void answer_packet(void *context)
{
    struct model_packet *packet = context;
    struct model_port *end = model_end_port(packet->arrival);

    if (packet->origin != model_pma(end->node)->deaf_to &&
        pma_answer(end, packet->qp, packet->data))
        model_wire_answer(packet, (uint16_t)ib_get(packet->data, MAD_STATUS));
    model_packet_free(end->node->model, packet);
}

usec_t pma_take(struct model_packet *packet, const struct mad_address *to)
{
    struct model_pma *pma = model_pma(packet->arrival->node);

    pma->last_sl = to->sl;
    pma->last_asker = packet->origin;
    packet->qp = to->qpn;
    packet->timer.fire = answer_packet;
    return pma->delay;
}
