/* The layouts here are written out apart from smd's, so that a mistake in those would show. */
#include "tests/model/vports.h"

#include <stdio.h>
#include <utlist.h>

#include "tests/model/internal.h"

#define AT(byte, bytes) IB_FIELD(8 * (byte), 8 * (bytes))
#define STATES_PER_BLOCK 128

/* In byte 4 of VirtualizationInfo, and in byte 0 of VPortInfo. */
enum {
    ENABLE = 0x80,
    REREGISTER_ALL = 0x40,
    STATE_CHANGE = 0x20,
    REREGISTER = 0x08,
    LID_REQUIRED = 0x04,
};

static struct model_vport *find(const struct model_port *port, unsigned index)
{
    struct model_vport *vport;

    LL_SEARCH_SCALAR(port->virtualization->vports, vport, index, index);
    return vport;
}

static uint16_t lid_of(const struct model_vport *vport)
{
    if (vport->needs_lid)
        return vport->own_lid;

    const struct model_vport *sibling = find(vport->port.physical, vport->lid_index);
    return sibling && sibling->own_lid ? sibling->own_lid : model_lid(vport->port.physical);
}

static void tell(struct model_vport *vport, enum model_port_event event)
{
    const uint8_t *physical = vport->port.physical->info;

    ib_set(vport->port.info, PI_SM_LID, ib_get(physical, PI_SM_LID));
    ib_set(vport->port.info, PI_GID_PREFIX, ib_get(physical, PI_GID_PREFIX));
    vport->port.reregistrations += event == MODEL_REREGISTER;
    kernel_notify(&vport->port, event);
}

static void send_trap(struct model_port *port, unsigned number, uint16_t index)
{
    uint8_t notice[SMP_DATA_SIZE] = {4};

    ib_set(notice, AT(1, 3), port->node->vendor_id);
    ib_set(notice, AT(4, 2), port->node->device_id);
    ib_set(notice, AT(6, 2), model_lid(port));
    ib_set(notice, AT(12, 2), model_lid(port));
    ib_set(notice, AT(18, 2), index != 0);
    ib_set(notice, AT(22, 2), index);
    ib_set(notice, AT(62, 2), number);
    if (port->virtualization->enabled && model_state(port) == PORT_ACTIVE)
        model_send_trap(port, notice);
}

void vports_follow(const struct model_port *port)
{
    struct model_virtualization *virtualization = port->virtualization;

    for (struct model_vport *vport = virtualization->vports; vport; vport = vport->next) {
        bool up = vport->plugged && virtualization->enabled && model_state(port) == PORT_ACTIVE;

        if (up == (model_state(&vport->port) > PORT_DOWN))
            continue;
        ib_set(vport->port.info, PI_STATE, up ? PORT_INIT : PORT_DOWN);
        vport->own_lid = 0;
        virtualization->state_changed = true;
        tell(vport, MODEL_PORT_DOWN);
        send_trap(vport->port.physical, 1146, 0);
    }
    for (struct model_vport *vport = virtualization->vports; vport; vport = vport->next) {
        if (lid_of(vport) == model_lid(&vport->port))
            continue;
        ib_set(vport->port.info, PI_LID, lid_of(vport));
        tell(vport, MODEL_LID_CHANGE);
    }
}

struct model_virtualization *model_virtualize(struct model_port *port)
{
    ib_set(port->info, PI_CAPABILITIES, ib_get(port->info, PI_CAPABILITIES) | CAP_CAPABILITIES2);
    ib_set(port->info, PI_CAPABILITIES2, ib_get(port->info, PI_CAPABILITIES2) | 0x0004);
    if (!port->virtualization)
        port->virtualization =
            xmemdup(&(struct model_virtualization){.capacity = 255}, sizeof(*port->virtualization));
    return port->virtualization;
}

struct model_vport *model_add_vport(struct model_port *port, uint16_t index, uint64_t guid)
{
    struct model_virtualization *virtualization = model_virtualize(port);
    struct model_vport *vport = xcalloc(1, sizeof(*vport));

    assert(index > 0 && index <= virtualization->capacity && !find(port, index));
    *vport = (struct model_vport){
        .port = {.node = port->node, .number = port->number, .guid = guid, .physical = port},
        .index = index,
        .needs_lid = true,
    };
    ib_set(vport->port.info, PI_STATE, PORT_DOWN);
    ib_set(vport->port.info, PI_GID_PREFIX, GID_PREFIX_DEFAULT);
    snprintf(vport->description, sizeof(vport->description), "guest-%u", index);
    LL_PREPEND(virtualization->vports, vport);
    model_plug_vport(vport, true);
    return vport;
}

void model_plug_vport(struct model_vport *vport, bool plugged)
{
    vport->plugged = plugged;
    vports_follow(vport->port.physical);
}

void model_rename_vport(struct model_vport *vport, const char *description)
{
    snprintf(vport->description, sizeof(vport->description), "%s", description);
    send_trap(vport->port.physical, 1144, vport->index);
}

void vports_forget(struct model_port *port)
{
    port->virtualization->enabled = false;
    vports_follow(port);
    for (struct model_vport *vport = port->virtualization->vports; vport; vport = vport->next) {
        free(vport->port.pkeys);
        vport->port.pkeys = NULL;
    }
}

void vports_free(struct model_port *port)
{
    struct model_vport *vport, *next;
    struct model_agent *agent, *next_agent;

    LL_FOREACH_SAFE (port->virtualization->vports, vport, next) {
        LL_FOREACH_SAFE (vport->port.agents, agent, next_agent)
            free(agent);
        free(vport->port.pkeys);
        free(vport);
    }
    free(port->virtualization);
}

bool vports_take_lid(const struct model_port *port, uint16_t lid)
{
    for (struct model_vport *vport = port->virtualization->vports; vport; vport = vport->next)
        if (lid && vport->own_lid == lid)
            return true;
    return false;
}

struct model_port *vports_addressee(struct model_port *port, const struct mad_address *to)
{
    for (struct model_vport *vport = port->virtualization->vports; vport; vport = vport->next)
        if (to->has_grh && ib_get(to->gid, AT(8, 8)) == vport->port.guid &&
            to->lid == model_lid(&vport->port) && model_state(&vport->port) == PORT_ACTIVE)
            return &vport->port;
    return model_port_owns_lid(port, to->lid) ? port : NULL;
}

/* The attributes. */

static unsigned top_index(const struct model_virtualization *virtualization)
{
    unsigned top = 0;

    for (struct model_vport *vport = virtualization->vports; vport; vport = vport->next)
        top = MAX(top, vport->index);
    return top;
}

static void set_virtualization(struct model_port *port, uint8_t flags)
{
    struct model_virtualization *virtualization = port->virtualization;

    virtualization->sets++;
    virtualization->state_changed &= !(flags & STATE_CHANGE);
    virtualization->enabled = flags & ENABLE && !virtualization->forgets_enable;
    vports_follow(port);
    for (struct model_vport *vport = virtualization->vports; vport; vport = vport->next)
        if (flags & REREGISTER_ALL && model_state(&vport->port) > PORT_DOWN)
            tell(vport, MODEL_REREGISTER);
}

static uint16_t serve_virtualization(const struct access *access)
{
    const struct model_virtualization *virtualization = access->entry->virtualization;
    uint8_t *data = access->data, asked = access->set ? data[4] : 0;

    if (access->modifier || asked & 0x1f)
        return model_violation(access->entry->node, "reserved bits of VirtualizationInfo are set");
    if (access->set)
        set_virtualization(access->entry, asked);
    memset(data, 0, SMP_DATA_SIZE);
    ib_set(data, AT(0, 2), virtualization->capacity);
    ib_set(data, AT(2, 2), top_index(virtualization));
    data[4] = (virtualization->enabled ? ENABLE : asked & ENABLE) |
              (virtualization->state_changed ? STATE_CHANGE : 0);
    return 0;
}

static uint16_t serve_states(const struct access *access)
{
    const struct model_port *port = access->entry;

    if (access->modifier > port->virtualization->capacity / STATES_PER_BLOCK)
        return model_violation(port->node, "there is no such block of virtual ports");
    memset(access->data, 0, SMP_DATA_SIZE);
    for (unsigned i = 0; i < STATES_PER_BLOCK; i++) {
        unsigned index = access->modifier * STATES_PER_BLOCK + i;
        const struct model_vport *vport = find(port, index);
        unsigned state = vport ? model_state(&vport->port) : index ? PORT_DOWN : model_state(port);

        access->data[i / 2] |= state << (i % 2 ? 0 : 4);
    }
    return 0;
}

/* As with PortInfo, a refused transition leaves the other fields changed. */
static uint16_t set_vport(struct model_vport *vport, const uint8_t *data)
{
    const struct model_node *node = vport->port.node;
    unsigned state = data[0] >> 4, before = model_state(&vport->port);
    uint16_t lid = ib_get(data, AT(8, 2));

    if (vport->needs_lid ? lid == 0 || lid > LID_UNICAST_MAX : lid != 0)
        return model_violation(node, "virtual port %u was given LID %u", vport->index, lid);
    if (state > PORT_ACTIVE || state == PORT_INIT || (state > PORT_INIT && !vport->port.guid))
        return model_violation(node, "virtual port %u cannot take state %u", vport->index, state);
    vport->own_lid = lid;
    vports_follow(vport->port.physical);
    if (data[0] & REREGISTER)
        tell(vport, MODEL_REREGISTER);
    if (!state)
        return 0;
    if (state <= before ||
        (state > before + 1 && vport->port.physical->virtualization->needs_arming)) {
        node->model->counters.refused_transitions++;
        return STATUS_BAD_FIELD;
    }
    ib_set(vport->port.info, PI_STATE, state);
    if (state == PORT_ACTIVE)
        tell(vport, MODEL_PORT_ACTIVE);
    return 0;
}

static uint16_t serve_vport(const struct access *access, struct model_vport *vport)
{
    const struct model_virtualization *virtualization = access->entry->virtualization;
    uint16_t status = access->set ? set_vport(vport, access->data) : 0;
    unsigned state = virtualization->shows_wrong_state ? PORT_ARMED : model_state(&vport->port);
    uint8_t *data = access->data;

    memset(data, 0, SMP_DATA_SIZE);
    data[0] = state << 4 | (vport->needs_lid ? LID_REQUIRED : 0);
    data[1] = 1;
    ib_set(data, AT(8, 2), vport->own_lid);
    ib_set(data, AT(10, 2), vport->lid_index);
    ib_set(data, AT(12, 8), vport->port.guid);
    return status;
}

static uint16_t serve_pkeys(const struct access *access, struct model_port *port)
{
    unsigned first = (access->modifier & 0xffff) * PKEYS_PER_BLOCK;
    unsigned capacity = port->node->partition_cap;

    if (first >= capacity)
        return model_violation(port->node, "a virtual port has no such block of P_Keys");
    if (access->set && !port->pkeys) {
        port->pkeys = xcalloc(capacity, sizeof(*port->pkeys));
        port->pkeys[0] = PKEY_FULL | PKEY_DEFAULT;
    }
    for (unsigned i = 0; i < PKEYS_PER_BLOCK; i++) {
        if (access->set && first + i < capacity)
            port->pkeys[first + i] = ib_get(access->data, AT(2 * i, 2));
        ib_set(access->data, AT(2 * i, 2), model_pkey(port, first + i));
    }
    if (access->set)
        tell((struct model_vport *)port, MODEL_PKEY_CHANGE);
    return 0;
}

static uint16_t serve_index(const struct access *access, uint16_t attribute,
                            struct model_vport *vport)
{
    if (attribute == 0xffb6)
        return serve_pkeys(access, &vport->port);
    if (access->modifier & 0xffff)
        return model_violation(vport->port.node, "attribute 0x%x has no blocks", attribute);
    if (attribute == 0xffb1)
        return serve_vport(access, vport);
    memset(access->data, 0, SMP_DATA_SIZE);
    if (attribute == 0xffb4) {
        memcpy(access->data, vport->description, strlen(vport->description));
    } else {
        ib_set(access->data, AT(0, 2), vport->port.node->partition_cap);
        access->data[2] = access->data[3] = 1;
        ib_set(access->data, AT(4, 8), vport->port.guid ^ 0xff00);
    }
    return 0;
}

static uint16_t serve_physical(const struct access *access, uint16_t attribute)
{
    struct model_port *port = access->entry;
    struct model_vport shown = {.port = *port, .needs_lid = true, .own_lid = model_lid(port)};

    if (access->set)
        return model_violation(port->node, "a Set for a virtual port hits the physical one");
    shown.port.guid += port->virtualization->shows_wrong_first;
    return serve_index(access, attribute, &shown);
}

uint16_t firmware_vports(const struct access *access, uint16_t attribute)
{
    const struct model_port *port = access->entry;
    const struct model_virtualization *virtualization = port->virtualization;

    if (!virtualization)
        return model_violation(port->node, "it does not advertise virtual ports");
    if (attribute == 0xffb0)
        return serve_virtualization(access);
    if (access->set && attribute != 0xffb1 && attribute != 0xffb6)
        return model_violation(port->node, "attribute 0x%x cannot be set", attribute);
    if (!virtualization->enabled && !virtualization->shows_wrong_first)
        return STATUS_BAD_FIELD;
    if (attribute == 0xffb3)
        return serve_states(access);

    unsigned index = virtualization->ignores_modifier ? 0 : access->modifier >> 16;
    struct model_vport *vport = find(port, index);
    if (index > virtualization->capacity)
        return model_violation(port->node, "there is no virtual port %u", index);
    if (index == 0)
        return serve_physical(access, attribute);
    /* It may have gone since it was read. */
    if (!vport || model_state(&vport->port) == PORT_DOWN)
        return STATUS_BAD_FIELD;
    vport->port.sets += access->set;
    return serve_index(access, attribute, vport);
}
