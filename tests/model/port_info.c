/* PortInfo: what a Set may say, what it does, and what a Get shows. */
#include "smd/features/fdr10/fdr10.h"
#include "tests/model/internal.h"

/* A field of enabled modes, with its codes for "all supported" and, if it has one, for "none". */
static const struct mode_field {
    const char *name;
    ib_field enabled, supported;
    unsigned all, none;
    bool extended;
} mode_fields[] = {
    {"LinkWidthEnabled", PI_WIDTH_ENABLED, PI_WIDTH_SUPPORTED, 255, 0, false},
    {"LinkSpeedEnabled", PI_SPEED_ENABLED, PI_SPEED_SUPPORTED, 15, 0, false},
    {"LinkSpeedExtEnabled", PI_SPEED_EXT_ENABLED, PI_SPEED_EXT_SUPPORTED, 31, 30, true},
    {"LinkSpeedExtEnabled2", PI_SPEED_EXT2_ENABLED, PI_SPEED_EXT2_SUPPORTED, 7, 6, true},
};

static bool is_base_port0(const struct model_port *port)
{
    return !port->number && !ib_get(port->node->switch_info, SI_ENHANCED_PORT0);
}

/* NDR switches show extended speeds only to an SM that says it understands them. */
static bool withholds_extended(const struct model_port *port, uint32_t modifier)
{
    return port->node->type == NODE_SWITCH && !(modifier & PORT_INFO_EXTENDED) &&
           ib_get(port->node->ports[0].info, PI_CAPABILITIES2) & CAP2_NDR;
}

static const char *invalid_mode(const struct model_port *port, const uint8_t *data)
{
    for (const struct mode_field *f = mode_fields; f < mode_fields + COUNT_OF(mode_fields); f++) {
        unsigned value = ib_get(data, f->enabled);

        if (value && f->extended && !model_port_has(port, CAP_EXTENDED_SPEEDS))
            return f->name;
        if (value != f->all && value != f->none && value & ~ib_get(port->info, f->supported))
            return f->name;
    }
    return NULL;
}

static bool is_unicast(unsigned lid)
{
    return lid && lid <= LID_UNICAST_MAX;
}

static const char *invalid_address(const struct model_port *port, const uint8_t *data)
{
    unsigned lid = ib_get(data, PI_LID), lmc = ib_get(data, PI_LMC);

    if (!is_unicast(lid) || lid & ((1U << lmc) - 1))
        return "LID";
    if (lmc && is_base_port0(port))
        return "LMC";
    if (!is_unicast(ib_get(data, PI_SM_LID)))
        return "MasterSMLID";
    if (ib_get(data, PI_CLIENT_REREGISTER) && !model_port_has(port, CAP_CLIENT_REREGISTER))
        return "ClientReregister";
    return NULL;
}

static const char *invalid_field(const struct model_port *port, const uint8_t *data)
{
    unsigned state = ib_get(data, PI_STATE), mtu = ib_get(data, PI_NEIGHBOR_MTU);
    unsigned physical = ib_get(data, PI_PHYSICAL_STATE);
    const char *address = model_port_is_end(port) ? invalid_address(port, data) : NULL;

    if (address)
        return address;
    if (state == PORT_INIT || state > PORT_ACTIVE)
        return "PortState";
    if (physical > PHYSICAL_DISABLED || (physical && state > PORT_DOWN))
        return "PortPhysicalState";
    if (ib_get(data, PI_LINK_DOWN_DEFAULT) > PHYSICAL_POLLING)
        return "LinkDownDefaultState";
    if (!is_base_port0(port) && (!mtu || mtu > ib_get(port->info, PI_MTU_CAP)))
        return "NeighborMTU";
    if (ib_get(data, PI_OPERATIONAL_VLS) > ib_get(port->info, PI_VL_CAP))
        return "OperationalVLs";
    return invalid_mode(port, data);
}

static void copy_fields(uint8_t *to, const uint8_t *from, const ib_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ib_set(to, fields[i], ib_get(from, fields[i]));
}

static void set_address(struct model_port *port, const uint8_t *data)
{
    static const ib_field fields[] = {
        PI_M_KEY, PI_GID_PREFIX,       PI_LID,   PI_SM_LID,         PI_M_KEY_LEASE,
        PI_LMC,   PI_M_KEY_PROTECTION, PI_SM_SL, PI_SUBNET_TIMEOUT, PI_MULTICAST_TRAP_SUPPRESSION,
    };
    bool moved = ib_get(data, PI_LID) != model_lid(port);
    bool new_prefix = ib_get(data, PI_GID_PREFIX) != ib_get(port->info, PI_GID_PREFIX);

    copy_fields(port->info, data, fields, COUNT_OF(fields));
    if (!ib_get(data, PI_M_KEY_VIOLATIONS))
        ib_set(port->info, PI_M_KEY_VIOLATIONS, 0);
    if (moved)
        kernel_notify(port, MODEL_LID_CHANGE);
    if (new_prefix)
        kernel_notify(port, MODEL_GID_CHANGE);
    if (ib_get(data, PI_CLIENT_REREGISTER)) {
        port->reregistrations++;
        port->node->model->counters.reregistrations++;
        kernel_notify(port, MODEL_REREGISTER);
    }
}

static void set_link(struct model_port *port, const uint8_t *data, bool ignore_extended)
{
    static const ib_field fields[] = {
        PI_NEIGHBOR_MTU,       PI_VL_HIGH_LIMIT,       PI_VL_STALL_COUNT,   PI_HOQ_LIFE,
        PI_ENFORCE_INBOUND,    PI_ENFORCE_OUTBOUND,    PI_LOCAL_PHY_ERRORS, PI_OVERRUN_ERRORS,
        PI_FILTER_RAW_INBOUND, PI_FILTER_RAW_OUTBOUND,
    };

    copy_fields(port->info, data, fields, COUNT_OF(fields));
    if (ib_get(data, PI_OPERATIONAL_VLS))
        ib_set(port->info, PI_OPERATIONAL_VLS, ib_get(data, PI_OPERATIONAL_VLS));
    if (ib_get(data, PI_LINK_DOWN_DEFAULT))
        ib_set(port->info, PI_LINK_DOWN_DEFAULT, ib_get(data, PI_LINK_DOWN_DEFAULT));
    for (const struct mode_field *f = mode_fields; f < mode_fields + COUNT_OF(mode_fields); f++) {
        unsigned value = ib_get(data, f->enabled);

        if (value && !(f->extended && ignore_extended))
            ib_set(port->info, f->enabled,
                   value == f->none ? 0 : value & ib_get(port->info, f->supported));
    }
}

static uint16_t set_state(struct model_port *port, const uint8_t *data)
{
    unsigned state = ib_get(data, PI_STATE), physical = ib_get(data, PI_PHYSICAL_STATE);

    if (physical && port->number) {
        model_link_retrain(port, physical);
    } else if (state == PORT_DOWN) {
        model_link_reset(port);
    } else if (state) {
        if (model_state(port) + 1 != state ||
            (state == PORT_ACTIVE && port->peer && model_state(port->peer) < PORT_ARMED)) {
            port->node->model->counters.refused_transitions++;
            return STATUS_BAD_FIELD;
        }
        ib_set(port->info, PI_STATE, state);
        if (state == PORT_ACTIVE)
            kernel_notify(port, MODEL_PORT_ACTIVE);
    }
    return 0;
}

static bool names_modes(const uint8_t *data)
{
    for (const struct mode_field *f = mode_fields; f < mode_fields + COUNT_OF(mode_fields); f++)
        if (ib_get(data, f->enabled))
            return true;
    return false;
}

/* An invalid Set changes nothing, but one whose transition is refused changes all the rest. */
static uint16_t set_port_info(struct model_port *port, const struct access *access)
{
    const char *invalid = invalid_field(port, access->data);

    if (invalid)
        return model_violation(port->node, "port %u was given an invalid %s", port->number,
                               invalid);
    if (port->node->refuses_modes && names_modes(access->data))
        return STATUS_BAD_FIELD;
    if (model_port_is_end(port))
        set_address(port, access->data);
    set_link(port, access->data, withholds_extended(port, access->modifier));
    return is_base_port0(port) ? 0 : set_state(port, access->data);
}

uint16_t firmware_port_info(const struct access *access)
{
    static const uint8_t zeros[PORT_INFO_SIZE];
    static const ib_field extended[] = {
        PI_SPEED_EXT_ACTIVE,  PI_SPEED_EXT_SUPPORTED,  PI_SPEED_EXT_ENABLED,
        PI_SPEED_EXT2_ACTIVE, PI_SPEED_EXT2_SUPPORTED, PI_SPEED_EXT2_ENABLED,
    };
    struct model_port *port = access_port(access, access->modifier & ~PORT_INFO_EXTENDED);

    if (!port)
        return STATUS_BAD_FIELD;
    if (access->modifier & PORT_INFO_EXTENDED && !model_port_has(port, CAP_EXTENDED_SPEEDS))
        return model_violation(port->node, "modifier bit 31 without extended speeds");

    uint16_t status = access->set ? set_port_info(port, access) : 0;
    bool echo = access->set && ib_get(access->data, PI_CLIENT_REREGISTER);
    memcpy(access->data, port->info, PORT_INFO_SIZE);
    ib_set(access->data, PI_LOCAL_PORT, access->entry->number);
    ib_set(access->data, PI_CLIENT_REREGISTER, echo);
    /* A ConnectX-3 shows a legacy speed beside an extended one only to an SM that needs it. */
    if (access->modifier & PORT_INFO_EXTENDED && ib_get(port->info, PI_SPEED_EXT_ACTIVE))
        ib_set(access->data, PI_SPEED_ACTIVE, 0);
    if (access->hide_m_key)
        ib_set(access->data, PI_M_KEY, 0);
    if (withholds_extended(port, access->modifier))
        copy_fields(access->data, zeros, extended, COUNT_OF(extended));
    return status;
}

uint16_t firmware_vendor_port_info(const struct access *access)
{
    struct model_port *port = access_port(access, access->modifier);
    uint8_t *data = access->data;

    if (!port)
        return STATUS_BAD_FIELD;
    if (!port->fdr10 && !model_port_has(port, CAP_EXTENDED_SPEEDS))
        return STATUS_BAD_ATTRIBUTE;
    if (access->set && ib_get(data, VPI_STATE_CHANGE_ENABLE) & 1) {
        bool enable = ib_get(data, VPI_FDR10_ENABLED);

        if (enable && !(port->fdr10 & VENDOR_SPEED_SUPPORTED))
            return model_violation(port->node, "port %u has no FDR10", port->number);
        port->fdr10 = (port->fdr10 & ~VENDOR_SPEED_ENABLED) | (enable ? VENDOR_SPEED_ENABLED : 0);
    }
    if (access->set)
        port->sharp_and_sls = (uint16_t)(data[0] << 8 | data[55]);
    memset(data, 0, SMP_DATA_SIZE);
    data[0] = port->sharp_and_sls >> 8;
    data[55] = port->sharp_and_sls & 0xff;
    ib_set(data, VPI_FDR10_SUPPORTED, !!(port->fdr10 & VENDOR_SPEED_SUPPORTED));
    ib_set(data, VPI_FDR10_ENABLED, !!(port->fdr10 & VENDOR_SPEED_ENABLED));
    ib_set(data, VPI_FDR10_ACTIVE, !!(port->fdr10 & VENDOR_SPEED_ACTIVE));
    return 0;
}
