/* FDR10: a link speed that PortInfo shows as QDR. A vendor's attribute tells of it, and sets it. */
#include "smd/features/feature.h"
#include "smd/config/keys.h"
#include "smd/features/fdr10/fdr10.h"
#include "smd/program/attributes.h"

#define NVIDIA_DEFAULT 255
#define VENDOR_BULL 0x119f

/* The key. */

static bool parse_fdr10(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t value;

    if (text_to_number(text, &value) && value == NVIDIA_DEFAULT)
        value = POLICY_FDR10_ENABLE;
    else if (!read_number(reader, key->name, text, 0, POLICY_FDR10_DISABLE, &value))
        return false;
    *(uint8_t *)field = (uint8_t)value;
    return true;
}

static const struct key_type type_fdr10 = {.parse = parse_fdr10, .print = key_print_number};

static const struct key keys[] = {
    CLUSTER_KEY(fdr10_settings, fdr10, &type_fdr10, "1", TO_ALL_PORTS),
    {0},
};

/* The attribute. */

/* Other devices may misread the attribute. The ranges are those that OpenSM asks. */
static bool knows_attribute(const struct node *node)
{
    static const struct {
        uint32_t vendor; /* 0: any, because Mellanox chips are sold under many names */
        uint16_t first, last;
    } devices[] = {
        {0, 0x1003, 0x101b}, {0, 0xa2d2, 0xa2d2},           {0, 0xc738, 0xc73b},
        {0, 0xc839, 0xc839}, {0, 0xcb20, 0xcb20},           {0, 0xcf08, 0xcf09},
        {0, 0xd2f0, 0xd2f0}, {VENDOR_BULL, 0x1b02, 0x1bf0},
    };
    uint64_t vendor = ib_get(node->info, NI_VENDOR_ID), device = ib_get(node->info, NI_DEVICE_ID);

    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if ((!devices[i].vendor || devices[i].vendor == vendor) && device >= devices[i].first &&
            device <= devices[i].last)
            return true;
    return false;
}

static uint8_t policy_for(const struct port *port)
{
    return fdr10_settings(policy_of(device_of(port)))->fdr10;
}

static bool list(const struct port *port, struct blocks *blocks)
{
    uint8_t held = (port->vendor_speed & VENDOR_SPEED_ENABLED) != 0;
    uint8_t wanted = policy_for(port) == POLICY_FDR10_ENABLE;
    bool differs =
        port->vendor_speed & VENDOR_SPEED_SUPPORTED && held != wanted && policy_for(port);

    blocks_add(blocks, &(struct block){.modifier = port->number,
                                       .size = 1,
                                       .held = &held,
                                       .wanted = differs ? &wanted : NULL});
    return true;
}

static bool hold(struct port *port, uint8_t speed)
{
    bool changed = speed != port->vendor_speed;

    topology_set_vendor_speed(view_of(port)->topology, port, speed);
    return changed;
}

static bool take(struct port *port, uint32_t modifier UNUSED, const uint8_t *data)
{
    return hold(port, (ib_get(data, VPI_FDR10_SUPPORTED) ? VENDOR_SPEED_SUPPORTED : 0) |
                          (ib_get(data, VPI_FDR10_ENABLED) ? VENDOR_SPEED_ENABLED : 0) |
                          (ib_get(data, VPI_FDR10_ACTIVE) ? VENDOR_SPEED_ACTIVE : 0));
}

/* The attribute also holds SHARP's enable bit and masks of SLs, which go back as they were read. */
static bool amend(const struct port *port, uint32_t modifier UNUSED, uint8_t *data)
{
    bool enable = policy_for(port) == POLICY_FDR10_ENABLE,
         differs = ib_get(data, VPI_FDR10_ENABLED) != enable;

    ib_set(data, VPI_STATE_CHANGE_ENABLE, 1);
    ib_set(data, VPI_FDR10_ENABLED, enable);
    return differs;
}

static const struct attribute attribute = {
    .id = ATTR_VENDOR_PORT_INFO,
    .name = "FDR10",
    .stage = STAGE_LINKS,
    .need = NEED_OPTIONAL, /* the link works either way */
    .list = list,
    .take = take,
    .amend = amend,
};

/* At any other speed than QDR it is either outrun or out of reach, and is not worth a request. */
static void port_read(struct port *port)
{
    struct speed_source source = port_speed_source(port);

    source.vendor_speed = 0;
    if (port->number > 0 && port_state(port) > PORT_DOWN &&
        link_mode_active(&source).speed == SPEED_QDR && policy_for(port) &&
        knows_attribute(port->node)) {
        attribute_read(port, &attribute);
    } else {
        device_of(port)->dirty |= hold(port, 0);
        attribute_forget(port, &attribute);
    }
}

/* What the last master read is believed only until the port is next looked at. */
static void attached(struct device *device)
{
    FOR_EACH_PORT (port, device)
        attribute_forget(port, &attribute);
}

static const struct discovery_hooks discovery = {.attached = attached, .port_read = port_read};
static const struct program_hooks program = {.attributes = LIST_OF(attribute, &attribute)};

const struct feature fdr10_feature = {
    .keys = keys,
    .discovery = &discovery,
    .program = &program,
};
