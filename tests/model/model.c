/* Making devices, and resetting them. */
#include <stdarg.h>
#include <stdio.h>

#include "tests/model/internal.h"
#include "tests/model/pma.h"

#define MELLANOX 0x0002c9
#define MTU_4096 5
#define VLS_8 4

uint16_t model_violation(const struct model_node *node, const char *format, ...)
{
    char what[256];
    va_list args;

    va_start(args, format);
    vsnprintf(what, sizeof(what), format, args);
    va_end(args);
    if (!node->model->violations++)
        fail_with(&node->model->first_violation, "at %" PRId64 " us, %s: %s",
                  model_now(node->model), node->description, what);
    return STATUS_BAD_FIELD;
}

bool model_chance(struct model *model, unsigned percent)
{
    return percent && random_next(&model->random) % 100 < percent;
}

struct model *model_new(uint64_t seed)
{
    struct model *model = xcalloc(1, sizeof(*model));

    model->clock.now = SECOND;
    model->random = seed;
    model->hop_time = 1;
    model->training_time = 10 * MSEC;
    model->trap_interval = 200 * MSEC;
    return model;
}

static void forget_tables(struct model_port *port)
{
    free(port->pkeys);
    free(port->alias_guids);
    free(port->sl_to_vl);
    free(port->vl_arbitration);
    port->pkeys = NULL;
    port->alias_guids = NULL;
    port->sl_to_vl = NULL;
    port->vl_arbitration = NULL;
}

static void enable_all_modes(struct model_port *port)
{
    uint8_t *info = port->info;

    ib_set(info, PI_WIDTH_ENABLED, ib_get(info, PI_WIDTH_SUPPORTED));
    ib_set(info, PI_SPEED_ENABLED, ib_get(info, PI_SPEED_SUPPORTED));
    ib_set(info, PI_SPEED_EXT_ENABLED, ib_get(info, PI_SPEED_EXT_SUPPORTED));
    ib_set(info, PI_SPEED_EXT2_ENABLED, ib_get(info, PI_SPEED_EXT2_SUPPORTED));
    if (port->fdr10 & VENDOR_SPEED_SUPPORTED)
        port->fdr10 |= VENDOR_SPEED_ENABLED;
}

static void forget_port(struct model_port *port)
{
    static const ib_field written[] = {
        PI_M_KEY,          PI_GID_PREFIX,       PI_LID,
        PI_SM_LID,         PI_M_KEY_LEASE,      PI_M_KEY_PROTECTION,
        PI_SM_SL,          PI_VL_HIGH_LIMIT,    PI_LMC,
        PI_VL_STALL_COUNT, PI_HOQ_LIFE,         PI_ENFORCE_INBOUND,
        PI_SUBNET_TIMEOUT, PI_ENFORCE_OUTBOUND, PI_M_KEY_VIOLATIONS,
        PI_OVERRUN_ERRORS, PI_LOCAL_PHY_ERRORS,
    };
    bool enhanced = ib_get(port->node->switch_info, SI_ENHANCED_PORT0);

    for (size_t i = 0; i < COUNT_OF(written); i++)
        ib_set(port->info, written[i], 0);
    if (model_port_is_end(port))
        ib_set(port->info, PI_GID_PREFIX, GID_PREFIX_DEFAULT);
    ib_set(port->info, PI_STATE, port->number ? PORT_DOWN : enhanced ? PORT_INIT : PORT_ACTIVE);
    ib_set(port->info, PI_PHYSICAL_STATE, port->number ? PHYSICAL_POLLING : PHYSICAL_LINK_UP);
    ib_set(port->info, PI_LINK_DOWN_DEFAULT, PHYSICAL_POLLING);
    ib_set(port->info, PI_NEIGHBOR_MTU, 1);
    ib_set(port->info, PI_OPERATIONAL_VLS, 1);
    enable_all_modes(port);
    forget_tables(port);
    model_clear_counts(port);
    if (port->virtualization)
        vports_forget(port);
    if (port->timers) {
        fake_timer_stop(&port->node->model->clock, &port->timers->trap);
        port->timers->m_key_expiry = 0;
    }
}

void model_node_forget(struct model_node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++)
        forget_port(&node->ports[i]);
    free(node->lft);
    free(node->mft);
    node->lft = NULL;
    node->mft = NULL;
    node->lft_size = node->mft_size = 0;
    ib_set(node->switch_info, SI_LINEAR_TOP, 0);
    ib_set(node->switch_info, SI_MULTICAST_TOP, 0);
    ib_set(node->switch_info, SI_LIFETIME, 0);
}

static void free_node(struct model_node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++) {
        struct model_port *port = &node->ports[i];

        for (struct model_agent *agent = port->agents, *next; agent; agent = next) {
            next = agent->next;
            free(agent);
        }
        forget_tables(port);
        model_clear_counts(port);
        free(port->timers);
        if (port->virtualization)
            vports_free(port);
    }
    free(node->lft);
    free(node->mft);
    free(node->pma);
    free(node->ports);
    free(node);
}

void model_free(struct model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->node_count; i++)
        free_node(model->nodes[i]);
    for (struct model_packet *packet = model->packets, *next; packet; packet = next) {
        next = packet->next_allocated;
        if (packet->data != packet->small)
            free(packet->data);
        free(packet);
    }
    fake_clock_destroy(&model->clock);
    free(model->nodes);
    free(model);
}

static void make_port(struct model_node *node, uint8_t number)
{
    struct model_port *port = &node->ports[number];
    bool is_switch = node->type == NODE_SWITCH;

    port->node = node;
    port->number = number;
    ib_set(port->info, PI_MTU_CAP, MTU_4096);
    ib_set(port->info, PI_VL_CAP, VLS_8);
    ib_set(port->info, PI_VL_ARBITRATION_HIGH_CAP, 8);
    ib_set(port->info, PI_VL_ARBITRATION_LOW_CAP, 8);
    if (!model_port_is_end(port))
        return;
    ib_set(port->info, PI_CAPABILITIES,
           CAP_SL_MAPPING | (is_switch ? CAP_MULTICAST_TOP : CAP_CLIENT_REREGISTER));
    ib_set(port->info, PI_GUID_CAP, is_switch ? 1 : 32);
    ib_set(port->info, PI_RESPONSE_TIME, 16);
}

static struct model_node *add_node(struct model *model, enum node_type type, uint64_t guid,
                                   uint8_t ports)
{
    struct model_node *node = xcalloc(1, sizeof(*node));

    *node = (struct model_node){
        .model = model,
        .index = model->node_count,
        .type = type,
        .vendor_id = MELLANOX,
        .partition_cap = type == NODE_SWITCH ? 8 : 128,
        .port_count = ports,
        .ports = xcalloc(ports + 1U, sizeof(*node->ports)),
        .smp_buffers = 2,
        .smp_time = 20,
    };
    model->nodes = grow(model->nodes, &model->node_capacity, node->index + 1, sizeof(node));
    model->nodes[model->node_count++] = node;
    snprintf(node->description, sizeof(node->description), "%s-%zu",
             type == NODE_SWITCH ? "switch" : "host", node->index);
    for (unsigned i = 0; i <= ports; i++)
        make_port(node, i);
    model_set_guid(node, guid ? guid : ((uint64_t)MELLANOX << 40) + ((node->index + 1) << 8));
    model_node_forget(node);
    model_node_support(node, (struct link_mode){SPEED_EDR, 4});
    return node;
}

struct model_node *model_add_switch(struct model *model, uint64_t guid, uint8_t ports)
{
    struct model_node *node = add_node(model, NODE_SWITCH, guid, ports);

    ib_set(node->switch_info, SI_LINEAR_CAP, LID_UNICAST_MAX + 1);
    ib_set(node->switch_info, SI_MULTICAST_CAP, 1024);
    ib_set(node->switch_info, SI_PARTITION_CAP, 32);
    ib_set(node->switch_info, SI_OPTIMIZED_SL_TO_VL, 1);
    ib_set(node->switch_info, SI_INBOUND_ENFORCEMENT_CAP, 1);
    ib_set(node->switch_info, SI_OUTBOUND_ENFORCEMENT_CAP, 1);
    return node;
}

struct model_node *model_add_adapter(struct model *model, uint64_t guid, uint8_t ports)
{
    return add_node(model, NODE_ADAPTER, guid, ports);
}

void model_enhance_port0(struct model_node *node)
{
    ib_set(node->switch_info, SI_ENHANCED_PORT0, 1);
    ib_set(node->ports[0].info, PI_STATE, PORT_INIT);
}

void model_set_guid(struct model_node *node, uint64_t guid)
{
    node->guid = node->system_guid = guid;
    for (unsigned i = 0; i <= node->port_count; i++)
        if (model_port_is_end(&node->ports[i]))
            node->ports[i].guid = guid + i;
}

static void add_bits(uint8_t *info, ib_field field, uint64_t bits)
{
    ib_set(info, field, ib_get(info, field) | bits);
}

static void advertise(struct model_port *end, struct link_mode best)
{
    unsigned mask2 = (best.speed >= SPEED_HDR ? CAP2_HDR | CAP2_WIDTH_2X : 0) |
                     (best.speed >= SPEED_NDR ? CAP2_NDR : 0) |
                     (best.speed >= SPEED_XDR ? CAP2_EXTENDED_SPEEDS2 | CAP2_XDR : 0) |
                     (best.lanes == 2 ? CAP2_WIDTH_2X : 0);

    add_bits(end->info, PI_CAPABILITIES2, mask2);
    add_bits(end->info, PI_CAPABILITIES,
             (mask2 ? CAP_CAPABILITIES2 : 0) | (best.speed >= SPEED_FDR ? CAP_EXTENDED_SPEEDS : 0));
}

static uint16_t device_id(enum node_type type, enum lane_speed speed)
{
    static const uint16_t ids[][2] = {
        [SPEED_QDR] = {0x673c, 0xbd36}, [SPEED_FDR10] = {0x1003, 0xc738},
        [SPEED_FDR] = {0x1003, 0xc738}, [SPEED_EDR] = {0x1013, 0xcb20},
        [SPEED_HDR] = {0x101b, 0xd2f0}, [SPEED_NDR] = {0x1021, 0xd2f2},
        [SPEED_XDR] = {0x1023, 0xd2f4},
    };

    return ids[MAX(speed, SPEED_QDR)][type == NODE_SWITCH];
}

void model_port_support(struct model_port *port, struct link_mode best)
{
    unsigned speeds = (2U << best.speed) - 1;
    bool has_2x = best.lanes == 2 || (best.lanes > 2 && best.speed >= SPEED_HDR);

    ib_set(port->info, PI_WIDTH_SUPPORTED,
           1 | (has_2x ? 16 : 0) | (best.lanes >= 4 ? 2 : 0) | (best.lanes >= 8 ? 4 : 0) |
               (best.lanes >= 12 ? 8 : 0));
    ib_set(port->info, PI_SPEED_SUPPORTED, speeds >> SPEED_SDR & 7);
    ib_set(port->info, PI_SPEED_EXT_SUPPORTED, speeds >> SPEED_FDR & 15);
    ib_set(port->info, PI_SPEED_EXT2_SUPPORTED, best.speed == SPEED_XDR);
    port->fdr10 = best.speed >= SPEED_FDR10 && best.speed <= SPEED_EDR ? VENDOR_SPEED_SUPPORTED : 0;
    enable_all_modes(port);
    if (model_port_is_end(port)) {
        ib_set(port->info, PI_CAPABILITIES2, 0);
        ib_set(port->info, PI_CAPABILITIES,
               ib_get(port->info, PI_CAPABILITIES) & ~(CAP_EXTENDED_SPEEDS | CAP_CAPABILITIES2));
        port->node->device_id = device_id(port->node->type, best.speed);
    }
    advertise(model_end_port(port), best);
    if (!port->number || model_port_is_linked(port))
        model_link_choose_mode(port);
}

void model_node_support(struct model_node *node, struct link_mode best)
{
    for (unsigned i = 0; i <= node->port_count; i++)
        model_port_support(&node->ports[i], best);
}

bool model_step(struct model *model, usec_t limit)
{
    return fake_clock_step(&model->clock, limit);
}

void model_run_for(struct model *model, usec_t duration)
{
    usec_t end = model_now(model) + duration;

    while (model_step(model, end))
        ;
}

struct model_port_timers *model_port_timers(struct model_port *port)
{
    if (!port->timers) {
        port->timers = xcalloc(1, sizeof(*port->timers));
        port->timers->training = (struct fake_timer){.fire = model_link_trained, .context = port};
        port->timers->flap = (struct fake_timer){.fire = model_link_flap, .context = port};
        port->timers->trap = (struct fake_timer){.fire = model_trap_repeat, .context = port};
    }
    return port->timers;
}
