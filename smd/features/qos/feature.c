/* Quality of service: SLs for paths, and the tables that map them to VLs and arbitrate. */
#include "smd/features/feature.h"
#include "smd/features/partitions/settings.h"
#include "smd/features/qos/parse.h"
#include "smd/features/qos/sa_records.h"
#include "smd/features/qos/settings.h"
#include "smd/features/qos/tables.h"
#include "smd/program/attributes.h"
#include "smd/program/refusals.h"
#include "smd/program/wanted.h"

static const struct attribute mapping;

static enum port_kind port_kind_of(const struct port *port)
{
    if (is_switch(port))
        return port->number == 0 ? PORT_KIND_SWITCH_PORT0 : PORT_KIND_SWITCH_EXTERNAL;
    return port->node->type == NODE_ROUTER ? PORT_KIND_ROUTER : PORT_KIND_ADAPTER;
}

/* A running port has tables that work, and there may be thousands to read. Hosts move first. */
static bool can_wait(const struct port *port)
{
    return hosts_come_first(sweep_of(device_of(port))) && !port->qos &&
           port_state(port) == PORT_ACTIVE && device_carries_traffic(device_of(port));
}

/* Unknown tables are read first only where writing them could disturb traffic. */
static void add(struct blocks *blocks, const struct port *port, struct block block)
{
    block.write_unread = port_state(port) != PORT_ACTIVE;
    block.modifier |= is_switch(port) ? port->number : 0;
    blocks_add(blocks, &block);
}

static struct port_qos *tables_of(struct port *port)
{
    if (!port->qos)
        port->qos = xcalloc(1, sizeof(*port->qos));
    return port->qos;
}

static void forget_tables(struct port *port)
{
    free(port->qos);
    port->qos = NULL;
}

/* VL arbitration. */

static bool list_arbitration(const struct port *port, struct blocks *blocks)
{
    if (!qos_settings(policy_of(device_of(port)))->qos || is_base_port0(port) ||
        ib_get(port->info, PI_VL_CAP) <= 1)
        return true;
    if (can_wait(port))
        return false;
    for (unsigned i = 0; i < VL_ARBITRATION_BLOCKS; i++) {
        ib_field cap = i < 2 ? PI_VL_ARBITRATION_LOW_CAP : PI_VL_ARBITRATION_HIGH_CAP;
        uint8_t wanted[SMP_DATA_SIZE];
        size_t entries =
            policy_vl_arbitration(policy_of(device_of(port)), port_kind_of(port), wanted_vls(port),
                                  i + 1, ib_get(port->info, cap), wanted);

        if (entries > 0)
            add(blocks, port,
                (struct block){.modifier = (i + 1) << 16,
                               .size = 2 * entries,
                               .held = port->qos ? port->qos->vl_arbitration[i] : NULL,
                               .wanted = wanted});
    }
    return true;
}

/* Both attributes are stored together, and this one is written first. */
static bool take_arbitration(struct port *port, uint32_t modifier, const uint8_t *data)
{
    if (!port->qos)
        attribute_forget(port, &mapping);
    memcpy(tables_of(port)->vl_arbitration[(modifier >> 16) - 1], data, SMP_DATA_SIZE);
    return true;
}

static const struct attribute arbitration = {
    .id = ATTR_VL_ARBITRATION,
    .name = "VL arbitration table",
    .stage = STAGE_TABLES,
    .need = NEED_WANTED,
    .refusal = REFUSED_VL_ARBITRATION,
    .list = list_arbitration,
    .take = take_arbitration,
    .forget = forget_tables,
};

/* SL-to-VL: a switch's port has a block for each entry port. */

/* Whether one Set can give the mapping from every entry port. */
static bool maps_at_once(const struct port *port)
{
    return is_switch(port) && ib_get(port->node->switch_info, SI_OPTIMIZED_SL_TO_VL) & 1 &&
           !(port_end(port)->refused & attribute_refusal(port, &mapping));
}

static bool list_mapping(const struct port *port, struct blocks *blocks)
{
    uint8_t wanted[SL_TO_VL_SIZE];

    if (!qos_settings(policy_of(device_of(port)))->qos || is_base_port0(port) ||
        (port_is_end(port) && !(port_capabilities(port) & CAP_SL_MAPPING)))
        return true;
    if (can_wait(port))
        return false;
    policy_sl_to_vl(policy_of(device_of(port)), port_kind_of(port), wanted_vls(port), wanted);

    bool at_once = maps_at_once(port);
    unsigned last = is_switch(port) && !at_once ? port->node->port_count : 0;
    for (unsigned entry = 0; entry <= last; entry++)
        add(blocks, port,
            (struct block){.modifier = at_once ? SL_TO_VL_ALL_ENTRIES : entry << 8,
                           .size = SL_TO_VL_SIZE,
                           .held = port->qos ? port->qos->sl_to_vl : NULL,
                           .wanted = wanted});
    return true;
}

static bool take_mapping(struct port *port, uint32_t modifier UNUSED, const uint8_t *data)
{
    memcpy(tables_of(port)->sl_to_vl, data, SL_TO_VL_SIZE);
    return true;
}

/* The optimized form cannot be read. The last entry port, written last, stands for all. */
static uint32_t modifier_to_read(const struct port *port, uint32_t modifier)
{
    uint32_t last = port->node->port_count;

    return modifier & SL_TO_VL_ALL_ENTRIES ? (last - (port->number == last)) << 8 | port->number
                                           : modifier;
}

static bool map_each_entry(struct port *port, const struct smp_request *refused)
{
    if (!(refused->modifier & SL_TO_VL_ALL_ENTRIES))
        return false;
    refusal_note(device_of(port)->end, attribute_refusal(port, &mapping), true);
    return true;
}

static const struct attribute mapping = {
    .id = ATTR_SL_TO_VL,
    .name = "SL-to-VL table",
    .stage = STAGE_TABLES,
    .need = NEED_WANTED,
    .refusal = REFUSED_SL_TO_VL,
    .uniform = true,
    .list = list_mapping,
    .take = take_mapping,
    .forget = forget_tables,
    .modifier_to_read = modifier_to_read,
    .fall_back = map_each_entry,
};

static void want_high_limit(const struct port *port, uint8_t *wanted)
{
    if (qos_settings(policy_of(device_of(port)))->qos)
        ib_set(wanted, PI_VL_HIGH_LIMIT,
               policy_vl_high_limit(policy_of(device_of(port)), port_kind_of(port)));
}

static const struct program_hooks program = {
    .attributes = LIST_OF(attribute, &arbitration, &mapping),
    .want_port_info = want_high_limit,
};

static bool settle_keys(struct policy *policy, const struct origin *origin UNUSED)
{
    struct partitions_settings *partitions = policy->settings[FEATURE_PARTITIONS];

    partitions->sls_apply = qos_settings(policy)->qos;
    return true;
}

const struct feature qos_feature = {
    .keys = qos_keys,
    .files = LIST_OF(policy_file, &qos_file),
    .settle_keys = settle_keys,
    .sa = &qos_sa,
    .program = &program,
};
