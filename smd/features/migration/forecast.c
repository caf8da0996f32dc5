#include "smd/features/migration/forecast.h"

#include "smd/config/policy.h"
#include "smd/program/attributes.h"

const struct forecast_attribute forecast_attributes[FORECAST_ATTRIBUTES] = {
    {ATTR_SWITCH_INFO, "SwitchInfo"},
    {ATTR_GUID_INFO, "GUIDInfo"},
    {ATTR_PORT_INFO, "PortInfo"},
    {ATTR_PKEY_TABLE, "P_KeyTable"},
    {ATTR_SL_TO_VL, "SLtoVLMappingTable"},
    {ATTR_VL_ARBITRATION, "VLArbitrationTable"},
    {ATTR_LFT, "LinearForwardingTable"},
    {ATTR_MFT, "MulticastForwardingTable"},
    {ATTR_VENDOR_PORT_INFO, "ExtendedPortInfo"},
};

/* A Set of zero leaves these as they are. */
static const ib_field optional_fields[] = {
    PI_STATE,         PI_PHYSICAL_STATE,    PI_LINK_DOWN_DEFAULT,  PI_WIDTH_ENABLED,
    PI_SPEED_ENABLED, PI_SPEED_EXT_ENABLED, PI_SPEED_EXT2_ENABLED,
};

/* The fields that a person would call a port's settings. */
static const struct {
    ib_field field;
    const char *name;
} settings[] = {
    {PI_M_KEY, "M_Key"},
    {PI_M_KEY_PROTECTION, "M_Key protection level"},
    {PI_GID_PREFIX, "subnet prefix"},
    {PI_NEIGHBOR_MTU, "MTU"},
    {PI_OPERATIONAL_VLS, "VLs"},
    {PI_ENFORCE_INBOUND, "partition enforcement"},
    {PI_ENFORCE_OUTBOUND, "partition enforcement"},
    {PI_WIDTH_ENABLED, "enabled widths"},
    {PI_SPEED_ENABLED, "enabled speeds"},
    {PI_SPEED_EXT_ENABLED, "enabled speeds"},
    {PI_SPEED_EXT2_ENABLED, "enabled speeds"},
    {PI_VL_HIGH_LIMIT, "VL high limit"},
    {PI_HOQ_LIFE, "head-of-queue lifetime"},
    {PI_VL_STALL_COUNT, "VL stall count"},
    {PI_SUBNET_TIMEOUT, "subnet timeout"},
    {PI_SM_SL, "SL to the SA"},
    {PI_M_KEY_LEASE, "M_Key lease"},
    {PI_LOCAL_PHY_ERRORS, "error thresholds"},
    {PI_OVERRUN_ERRORS, "error thresholds"},
    {PI_LINK_DOWN_DEFAULT, "state when down"},
};

static struct place place_at(const struct write *write, unsigned number)
{
    const struct node *node = write->end->node;
    bool on_switch = node->type == NODE_SWITCH && number <= node->port_count;

    return port_name(write->policy, on_switch ? &node->ports[number] : write->end);
}

/* Names are costly to make, and only the first few cases need one. */
#define NOTE(forecast, change, write, port, format, ...)                                           \
    finding_add(&(forecast)->changes[change], "%s" format,                                         \
                finding_has_room(&(forecast)->changes[change]) ? place_at(write, port).text : "",  \
                __VA_ARGS__)

static bool differs(const struct write *write, const uint8_t *after, ib_field field)
{
    return ib_get(after, field) != ib_get(write->before, field);
}

static void add_port_info(struct forecast *forecast, const struct write *write, uint8_t *after)
{
    unsigned port = write->modifier & 0xff, had = ib_get(write->before, PI_LID);
    uint64_t state = ib_get(write->data, PI_STATE);

    for (size_t i = 0; i < COUNT_OF(optional_fields); i++)
        if (!ib_get(after, optional_fields[i]))
            ib_set(after, optional_fields[i], ib_get(write->before, optional_fields[i]));
    if (state == PORT_DOWN) {
        ib_set(after, PI_STATE, PORT_INIT);
        NOTE(forecast, CHANGE_LINK_RESET, write, port, "%s", "");
    } else if (state == PORT_ACTIVE) {
        NOTE(forecast, CHANGE_PORT_ACTIVATED, write, port, "%s", "");
    }
    if (ib_get(write->data, PI_CLIENT_REREGISTER))
        NOTE(forecast, CHANGE_REREGISTRATION, write, port, "%s", "");
    if (differs(write, after, PI_LID) || differs(write, after, PI_LMC))
        NOTE(forecast, had ? CHANGE_LID_CHANGED : CHANGE_LID_GIVEN, write, port,
             ": from LID %u, LMC %u, to LID %u, LMC %u", had,
             (unsigned)ib_get(write->before, PI_LMC), (unsigned)ib_get(after, PI_LID),
             (unsigned)ib_get(after, PI_LMC));
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (differs(write, after, settings[i].field)) {
            NOTE(forecast, CHANGE_PORT_SETTINGS, write, port, ": its %s", settings[i].name);
            break;
        }
}

/* A switch's external ports only follow their hosts, and are not counted again. */
static void add_pkeys(struct forecast *forecast, const struct write *write)
{
    for (unsigned i = 0; write->modifier >> 16 == 0 && i < PKEYS_PER_BLOCK; i++) {
        unsigned from = ib_get(write->before, PKEY_AT(i)), to = ib_get(write->data, PKEY_AT(i));
        bool same_partition = (from & PKEY_BASE) == (to & PKEY_BASE);

        if (to & PKEY_BASE && (!same_partition || to > from))
            NOTE(forecast, CHANGE_PKEY_GAINED, write, 0, ": 0x%04x", to);
        if (from & PKEY_BASE && (!same_partition || to < from))
            NOTE(forecast, CHANGE_PKEY_LOST, write, 0, ": 0x%04x", from);
    }
}

static void add_table(struct forecast *forecast, const struct write *write)
{
    const struct attribute *attribute = attribute_numbered(write->attribute);
    size_t size = write->attribute == ATTR_SL_TO_VL ? SL_TO_VL_SIZE : SMP_DATA_SIZE;
    unsigned low = write->modifier & 0xff, block = write->modifier & 0xffff;

    if (memcmp(write->data, write->before, size) == 0)
        return;
    if (write->attribute == ATTR_SL_TO_VL)
        NOTE(forecast, CHANGE_QOS_TABLE, write, low, ": %s", "SL-to-VL");
    else if (write->attribute == ATTR_VL_ARBITRATION)
        NOTE(forecast, CHANGE_QOS_TABLE, write, low, ": %s", "VL arbitration");
    else if (write->attribute == ATTR_LFT)
        NOTE(forecast, CHANGE_UNICAST_BLOCK, write, 0, ": block %u", block);
    else if (write->attribute == ATTR_MFT)
        NOTE(forecast, CHANGE_MULTICAST_BLOCK, write, 0, ": block %u", block);
    else if (attribute && attribute->stage == STAGE_LINKS)
        NOTE(forecast, CHANGE_PORT_SETTINGS, write, low, ": %s", attribute->name);
}

static void add_switch_info(struct forecast *forecast, const struct write *write, uint8_t *after)
{
    const char *what = differs(write, after, SI_LIFETIME)        ? "packet lifetime"
                       : differs(write, after, SI_LINEAR_TOP)    ? "highest LID"
                       : differs(write, after, SI_MULTICAST_TOP) ? "highest MLID"
                                                                 : NULL;

    ib_set(after, SI_PORT_STATE_CHANGE, 0);
    if (what)
        NOTE(forecast, CHANGE_SWITCH_SETTINGS, write, 0, ": its %s", what);
}

void forecast_add(struct forecast *forecast, const struct write *write, uint8_t *after)
{
    for (size_t i = 0; i < FORECAST_ATTRIBUTES; i++)
        forecast->sets[i] += forecast_attributes[i].id == write->attribute;
    memcpy(after, write->data, SMP_DATA_SIZE);
    if (write->attribute == ATTR_PORT_INFO)
        add_port_info(forecast, write, after);
    else if (write->attribute == ATTR_SWITCH_INFO)
        add_switch_info(forecast, write, after);
    else if (write->attribute == ATTR_PKEY_TABLE)
        add_pkeys(forecast, write);
    else
        add_table(forecast, write);
}
