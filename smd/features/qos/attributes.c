/*
 * SL-to-VL and VL arbitration tables. A port's are a row of parts: the blocks of arbitration, then
 * the mapping from each entry port. Those of a running port that we know nothing of are read first.
 */
#include "smd/features/qos/settings.h"
#include "smd/features/qos/tables.h"
#include "smd/program/internal.h"

#define REFUSED_QOS (REFUSED_SL_TO_VL | REFUSED_VL_ARBITRATION)

struct part {
    uint16_t attribute;
    uint32_t modifier;
    uint8_t data[SMP_DATA_SIZE];
    size_t size; /* 0 if the port has no such part */
    bool confirmed;
};

static size_t arbitration_block(const struct port *port, unsigned index, uint8_t *data)
{
    ib_field cap = index < 2 ? PI_VL_ARBITRATION_LOW_CAP : PI_VL_ARBITRATION_HIGH_CAP;

    if (is_base_port0(port) || ib_get(port->info, PI_VL_CAP) <= 1)
        return 0;
    return 2 * policy_vl_arbitration(policy_of(device_of(port)), port_kind_of(port),
                                     wanted_vls(port), index + 1, ib_get(port->info, cap), data);
}

static size_t mapping(const struct port *port, uint8_t *data)
{
    if (is_base_port0(port) || (port_is_end(port) && !(port_capabilities(port) & CAP_SL_MAPPING)))
        return 0;
    policy_sl_to_vl(policy_of(device_of(port)), port_kind_of(port), wanted_vls(port), data);
    return SL_TO_VL_SIZE;
}

static void wanted_tables(const struct port *port, struct port_qos *qos)
{
    memset(qos, 0, sizeof(*qos));
    mapping(port, qos->sl_to_vl);
    for (unsigned i = 0; i < VL_ARBITRATION_BLOCKS; i++)
        arbitration_block(port, i, qos->vl_arbitration[i]);
}

/* A running port has tables that work, and there may be thousands to read. Hosts move first. */
static bool can_wait(const struct port *port)
{
    const struct sweep *sweep = device_of(port)->sweep;

    return (sweep->doubting || sweep->taking_over) && !port->qos &&
           port_state(port) == PORT_ACTIVE && device_carries_traffic(device_of(port));
}

bool qos_differs(const struct port *port)
{
    struct port_qos wanted;

    if (!qos_settings(policy_of(device_of(port)))->qos || !port_is_ready(port) || can_wait(port))
        return false;
    wanted_tables(port, &wanted);
    return !port->qos || port->refused & REFUSED_QOS ||
           memcmp(&wanted, port->qos, sizeof(wanted)) != 0;
}

static bool reads_first(const struct port *port)
{
    return !port->qos && port_state(port) == PORT_ACTIVE;
}

/* Whether one Set can give the mapping from every entry port. */
static bool maps_at_once(const struct port *port)
{
    return is_switch(port) && ib_get(port->node->switch_info, SI_OPTIMIZED_SL_TO_VL) & 1 &&
           !device_of(port)->no_optimized_mapping;
}

static unsigned part_count(const struct port *port)
{
    return VL_ARBITRATION_BLOCKS + 1 +
           (is_switch(port) && !maps_at_once(port) ? port->node->port_count : 0);
}

static uint8_t table_of_part(unsigned index)
{
    return index < VL_ARBITRATION_BLOCKS ? REFUSED_VL_ARBITRATION : REFUSED_SL_TO_VL;
}

static void describe(const struct port *port, unsigned index, struct part *part)
{
    uint32_t exit = is_switch(port) ? port->number : 0;
    const uint8_t *held;

    *part = (struct part){0};
    if (index < VL_ARBITRATION_BLOCKS) {
        part->attribute = ATTR_VL_ARBITRATION;
        part->modifier = (index + 1) << 16 | exit;
        part->size = arbitration_block(port, index, part->data);
        held = port->qos ? port->qos->vl_arbitration[index] : NULL;
    } else {
        part->attribute = ATTR_SL_TO_VL;
        part->modifier = exit | (maps_at_once(port) ? SL_TO_VL_ALL_ENTRIES
                                                    : (index - VL_ARBITRATION_BLOCKS) << 8);
        part->size = mapping(port, part->data);
        held = port->qos ? port->qos->sl_to_vl : NULL;
    }
    part->confirmed = part->size == 0 || (held && !(port->refused & table_of_part(index)) &&
                                          memcmp(held, part->data, part->size) == 0);
}

/* The optimized form cannot be read. The last entry port, written last, stands for all. */
static uint32_t modifier_to_read(const struct port *port, const struct part *part)
{
    uint32_t last = port->node->port_count;

    if (part->attribute != ATTR_SL_TO_VL || !maps_at_once(port))
        return part->modifier;
    return (last - (port->number == last)) << 8 | port->number;
}

static void go_on(struct notes *notes);

/* Describes the present part. Returns false, having ended the job, if the request was lost. */
static bool resume(struct notes *notes, const struct mad_result *result, struct part *part)
{
    struct port *port = notes->port;

    if (result->outcome == MAD_LOST)
        port_fail(notes, "its QoS tables");
    if (result->outcome == MAD_LOST || notes->device->sweep->round.outdated ||
        !port_is_ready(port)) {
        free(port->qos);
        port->qos = NULL;
        return false;
    }
    describe(port, notes->qos_cursor, part);
    return true;
}

/* Goes on to the next part if the answer shows this one to be right. */
static bool confirm(struct notes *notes, const struct mad_result *result, const struct part *part)
{
    if (result->outcome != MAD_ANSWERED || memcmp(result->data, part->data, part->size) != 0)
        return false;
    notes->qos_cursor++;
    go_on(notes);
    return true;
}

/* A port is worth more without QoS than out of service. What it will not show counts as zeros. */
static void on_read_back(struct notes *notes, const struct mad_result *result)
{
    static const uint8_t zeros[SMP_DATA_SIZE];
    const uint8_t *held = result->outcome == MAD_ANSWERED ? result->data : zeros;
    unsigned index = notes->qos_cursor;
    struct part part;

    if (!resume(notes, result, &part) || confirm(notes, result, &part))
        return;
    if (!notes->qos_held) {
        notes->qos_held = xcalloc(1, sizeof(*notes->qos_held));
        wanted_tables(notes->port, notes->qos_held);
    }
    notes->qos_refused |= table_of_part(index);
    if (index < VL_ARBITRATION_BLOCKS) {
        memcpy(notes->qos_held->vl_arbitration[index], held, part.size);
        notes->qos_cursor++;
    } else {
        memcpy(notes->qos_held->sl_to_vl, held, part.size);
        notes->qos_cursor = (uint16_t)part_count(notes->port);
    }
    go_on(notes);
}

static void on_written(struct notes *notes, const struct mad_result *result)
{
    struct part part;

    if (!resume(notes, result, &part))
        return;
    if (result->outcome == MAD_REFUSED && result->request->attribute == ATTR_SL_TO_VL &&
        result->request->modifier & SL_TO_VL_ALL_ENTRIES) {
        notes->device->no_optimized_mapping = true;
        go_on(notes);
    } else if (!confirm(notes, result, &part)) {
        ask_get(notes, part.attribute, modifier_to_read(notes->port, &part), on_read_back);
    }
}

static void on_read(struct notes *notes, const struct mad_result *result)
{
    struct part part;

    if (resume(notes, result, &part) && !confirm(notes, result, &part))
        ask_set(notes, part.attribute, part.modifier, part.data, on_written);
}

static void finish(struct notes *notes)
{
    struct port *port = notes->port;

    free(port->qos);
    port->qos = notes->qos_held;
    notes->qos_held = NULL;
    if (!port->qos) {
        port->qos = xcalloc(1, sizeof(*port->qos));
        wanted_tables(port, port->qos);
    }
    refusal_note(port, REFUSED_QOS, notes->qos_refused);
    notes->device->dirty = true;
}

static void go_on(struct notes *notes)
{
    struct port *port = notes->port;
    struct part part;

    /* Some parts may be new and some old, and what is wanted of the rest is no longer known. */
    if (notes->device->sweep->round.outdated || !port_is_ready(port)) {
        free(port->qos);
        port->qos = NULL;
        return;
    }
    for (; notes->qos_cursor < part_count(port); notes->qos_cursor++) {
        describe(port, notes->qos_cursor, &part);
        if (part.confirmed)
            continue;
        if (reads_first(port))
            ask_get(notes, part.attribute, modifier_to_read(port, &part), on_read);
        else
            ask_set(notes, part.attribute, part.modifier, part.data, on_written);
        return;
    }
    finish(notes);
}

void qos_write(struct notes *notes)
{
    if (qos_differs(notes->port)) {
        notes->qos_cursor = notes->qos_refused = 0;
        free(notes->qos_held);
        notes->qos_held = NULL;
        go_on(notes);
    }
}
