/* A device's management agent: the M_Key check, and the attributes of a whole node. */
#include "tests/model/internal.h"

static bool admit(struct model_port *end, const uint8_t *mad, bool *hide_m_key)
{
    struct model *model = end->node->model;
    uint64_t key = ib_get(end->info, PI_M_KEY);

    if (!key)
        return true;
    struct model_port_timers *timers = model_port_timers(end);
    if (timers->m_key_expiry && model_now(model) >= timers->m_key_expiry) {
        ib_set(end->info, PI_M_KEY_PROTECTION, 0);
        timers->m_key_expiry = 0;
    }
    if (ib_get(mad, SMP_M_KEY) == key) {
        timers->m_key_expiry = 0;
        return true;
    }
    unsigned protection = ib_get(end->info, PI_M_KEY_PROTECTION);
    *hide_m_key = protection == 1;
    if (ib_get(mad, MAD_METHOD) == METHOD_GET && protection < 2)
        return true;

    usec_t lease = (usec_t)ib_get(end->info, PI_M_KEY_LEASE) * SECOND;
    if (lease && !timers->m_key_expiry)
        timers->m_key_expiry = model_now(model) + lease;
    ib_set(end->info, PI_M_KEY_VIOLATIONS, MIN(ib_get(end->info, PI_M_KEY_VIOLATIONS) + 1, 0xffff));
    model->counters.m_key_refusals++;
    model_trap_bad_m_key(end);
    return false;
}

struct model_port *access_port(const struct access *access, uint32_t number)
{
    struct model_node *node = access->entry->node;

    if (node->type != NODE_SWITCH && number == 0)
        number = access->entry->number;
    if (number > node->port_count) {
        model_violation(node, "there is no port %" PRIu32, number);
        return NULL;
    }
    if (access->set && node->type != NODE_SWITCH && number != access->entry->number) {
        model_violation(node, "an adapter's port can be set only through that port");
        return NULL;
    }
    node->ports[number].sets += access->set;
    return &node->ports[number];
}

static uint16_t serve_description(const struct access *access)
{
    const char *text = access->entry->node->description;

    memset(access->data, 0, SMP_DATA_SIZE);
    memcpy(access->data, text, strnlen(text, NODE_DESCRIPTION_SIZE));
    return 0;
}

static uint16_t serve_node_info(const struct access *access)
{
    const struct model_node *node = access->entry->node;
    uint8_t *data = access->data;

    memset(data, 0, SMP_DATA_SIZE);
    ib_set(data, NI_BASE_VERSION, 1);
    ib_set(data, NI_CLASS_VERSION, 1);
    ib_set(data, NI_TYPE, node->type);
    ib_set(data, NI_PORT_COUNT, node->port_count);
    ib_set(data, NI_SYSTEM_GUID, node->system_guid);
    ib_set(data, NI_GUID, node->guid);
    ib_set(data, NI_PORT_GUID, model_end_port(access->entry)->guid);
    ib_set(data, NI_PARTITION_CAP, node->partition_cap);
    ib_set(data, NI_DEVICE_ID, node->device_id);
    ib_set(data, NI_LOCAL_PORT, access->entry->number);
    ib_set(data, NI_VENDOR_ID, node->vendor_id);
    return 0;
}

static uint16_t set_switch_info(struct model_node *node, const uint8_t *data)
{
    uint8_t *info = node->switch_info;
    unsigned top = ib_get(data, SI_LINEAR_TOP), multicast_top = ib_get(data, SI_MULTICAST_TOP);

    if (top >= ib_get(info, SI_LINEAR_CAP))
        return model_violation(node, "LinearFDBTop %u is beyond the table", top);
    if (node->refuses_multicast_top && multicast_top)
        return STATUS_BAD_FIELD;
    if (model_port_has(node->ports, CAP_MULTICAST_TOP)) {
        if (multicast_top && (multicast_top < LID_UNICAST_MAX ||
                              multicast_top > LID_UNICAST_MAX + ib_get(info, SI_MULTICAST_CAP)))
            return model_violation(node, "MulticastFDBTop 0x%x is beyond the table", multicast_top);
        ib_set(info, SI_MULTICAST_TOP, multicast_top);
    }
    ib_set(info, SI_LINEAR_TOP, top);
    ib_set(info, SI_LIFETIME, ib_get(data, SI_LIFETIME));
    if (ib_get(data, SI_PORT_STATE_CHANGE))
        ib_set(info, SI_PORT_STATE_CHANGE, 0);
    return 0;
}

static uint16_t serve_switch_info(const struct access *access)
{
    struct model_node *node = access->entry->node;
    uint16_t status = access->set ? set_switch_info(node, access->data) : 0;

    memset(access->data, 0, SMP_DATA_SIZE);
    memcpy(access->data, node->switch_info, SWITCH_INFO_SIZE);
    return status;
}

static uint16_t serve_adaptive_routing(const struct access *access)
{
    memset(access->data, 0, SMP_DATA_SIZE);
    access->data[3] = 0x0e | access->entry->node->adaptive_routing; /* the rest is "supported" */
    return 0;
}

static uint16_t serve_attribute(const struct access *access, uint16_t attribute)
{
    static const struct {
        uint16_t attribute;
        bool writable, switch_only;
        uint16_t (*serve)(const struct access *access);
    } table[] = {
        {ATTR_PORT_INFO, true, false, firmware_port_info},
        {ATTR_LFT, true, true, firmware_lft},
        {ATTR_NODE_INFO, false, false, serve_node_info},
        {ATTR_NODE_DESCRIPTION, false, false, serve_description},
        {ATTR_SWITCH_INFO, true, true, serve_switch_info},
        {ATTR_MFT, true, true, firmware_mft},
        {ATTR_PKEY_TABLE, true, false, firmware_pkeys},
        {ATTR_GUID_INFO, true, false, firmware_guids},
        {ATTR_SL_TO_VL, true, false, firmware_sl_to_vl},
        {ATTR_VL_ARBITRATION, true, false, firmware_vl_arbitration},
        {ATTR_VENDOR_PORT_INFO, true, false, firmware_vendor_port_info},
        {0xff20, false, true, serve_adaptive_routing},
    };
    const struct model_node *node = access->entry->node;

    if (attribute >= 0xffb0 && attribute <= 0xffb6)
        return firmware_vports(access, attribute);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].attribute == attribute && (table[i].writable || !access->set) &&
            (!table[i].switch_only || node->type == NODE_SWITCH))
            return table[i].serve(access);
    if (access->set)
        model_violation(node, "attribute 0x%x cannot be set", attribute);
    return STATUS_BAD_ATTRIBUTE;
}

static void count(struct model_node *node, const struct model_smp *smp)
{
    struct model_counters *counters = &node->model->counters;

    if (smp->method == METHOD_SET) {
        counters->sets[MODEL_SLOT(smp->attribute)]++;
        counters->all_sets++;
        node->sets++;
    } else {
        counters->gets[MODEL_SLOT(smp->attribute)]++;
        counters->all_gets++;
        node->gets++;
    }
}

void model_fail_sets(struct model_node *node, uint16_t attribute, enum model_sets how)
{
    node->faulty_attribute = attribute;
    node->faulty_sets = how;
}

void firmware_serve(struct model_packet *packet, bool answer)
{
    uint8_t *mad = packet->data;
    struct model_port *end = model_end_port(packet->arrival);
    struct model *model = end->node->model;
    struct model_smp smp = {
        .node = end->node,
        .origin = packet->origin,
        .method = ib_get(mad, MAD_METHOD),
        .attribute = ib_get(mad, MAD_ATTRIBUTE),
        .modifier = ib_get(mad, MAD_MODIFIER),
        .data = mad + SMP_DATA_OFFSET,
    };
    struct access access = {
        .entry = packet->arrival,
        .set = smp.method == METHOD_SET,
        .modifier = smp.modifier,
        .data = mad + SMP_DATA_OFFSET,
    };

    if (!admit(end, mad, &access.hide_m_key))
        return;
    if (smp.method == METHOD_TRAP_REPRESS) {
        model_trap_repress(end, mad);
        return;
    }
    if (ib_get(mad, MAD_BASE_VERSION) != 1 || ib_get(mad, MAD_CLASS_VERSION) != 1 ||
        (smp.method != METHOD_GET && !access.set)) {
        model_violation(end->node, "an SMP of an unknown version or method");
        return;
    }
    count(end->node, &smp);
    enum model_sets how = access.set && smp.attribute == end->node->faulty_attribute
                              ? end->node->faulty_sets
                              : MODEL_TAKES_SETS;
    if (how == MODEL_DROPS_SETS)
        return;
    if (how != MODEL_TAKES_SETS) {
        access.set = false;
        if (smp.attribute == ATTR_SL_TO_VL)
            access.modifier &= 0xffff; /* the optimized forms cannot be read */
    }
    uint16_t status = serve_attribute(&access, smp.attribute);
    if (answer)
        model_wire_answer(packet, how == MODEL_REFUSES_SETS ? STATUS_BAD_FIELD : status);
    if (access.set && !status && model->after_set)
        model->after_set(model->hook_context, &smp);
}
