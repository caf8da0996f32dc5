#include "smd/features/migration/shadow.h"

#include <uthash.h>

#include "smd/config/policy.h"
#include "smd/features/vports/wire.h"
#include "smd/mad/requests.h"
#include "smd/program/attributes.h"
#include "smd/program/sweep.h"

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
    {ATTR_VIRTUALIZATION_INFO, "VirtualizationInfo"},
    {ATTR_VPORT_INFO, "VPortInfo"},
    {ATTR_VPORT_PKEY_TABLE, "VPortPKeyTable"},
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

/* A Set to the device of the end port `end`. */
struct write {
    const struct policy *policy;
    const struct port *end;
    uint16_t attribute;
    uint32_t modifier;
    const uint8_t *data, *before;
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
    for (unsigned i = 0; !(is_switch(write->end) && write->modifier >> 16) && i < PKEYS_PER_BLOCK;
         i++) {
        unsigned from = ib_get(write->before, PKEY_AT(i)), to = ib_get(write->data, PKEY_AT(i));
        bool same_partition = (from & PKEY_BASE) == (to & PKEY_BASE);

        if (to & PKEY_BASE && (!same_partition || to > from))
            NOTE(forecast, CHANGE_PKEY_GAINED, write, 0, ": 0x%04x", to);
        if (from & PKEY_BASE && (!same_partition || to < from))
            NOTE(forecast, CHANGE_PKEY_LOST, write, 0, ": 0x%04x", from);
    }
}

static void add_virtualization(struct forecast *forecast, const struct write *write, uint8_t *after)
{
    if (differs(write, after, VI_ENABLED))
        NOTE(forecast, CHANGE_PORT_SETTINGS, write, 0, ": virtual ports are %s",
             ib_get(after, VI_ENABLED) ? "enabled" : "disabled");
    ib_set(after, VI_STATE_CHANGE,
           ib_get(write->before, VI_STATE_CHANGE) && !ib_get(after, VI_STATE_CHANGE));
    ib_set(after, VI_CLIENT_REREGISTER, 0);
}

static void add_vport_info(struct forecast *forecast, const struct write *write, uint8_t *after)
{
    unsigned index = write->modifier >> 16, had = ib_get(write->before, VPORT_INFO_LID);

    if (ib_get(after, VPORT_INFO_STATE) == PORT_ACTIVE)
        NOTE(forecast, CHANGE_PORT_ACTIVATED, write, 0, ": virtual port %u", index);
    if (ib_get(after, VPORT_INFO_STATE) == PORT_NO_CHANGE)
        ib_set(after, VPORT_INFO_STATE, ib_get(write->before, VPORT_INFO_STATE));
    if (differs(write, after, VPORT_INFO_LID))
        NOTE(forecast, had ? CHANGE_LID_CHANGED : CHANGE_LID_GIVEN, write, 0,
             ": virtual port %u, from LID %u to %u", index, had,
             (unsigned)ib_get(after, VPORT_INFO_LID));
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

/* Adds the write, and works out what the attribute would then read. */
static void forecast_add(struct forecast *forecast, const struct write *write, uint8_t *after)
{
    for (size_t i = 0; i < FORECAST_ATTRIBUTES; i++)
        forecast->sets[i] += forecast_attributes[i].id == write->attribute;
    memcpy(after, write->data, SMP_DATA_SIZE);
    if (write->attribute == ATTR_PORT_INFO)
        add_port_info(forecast, write, after);
    else if (write->attribute == ATTR_SWITCH_INFO)
        add_switch_info(forecast, write, after);
    else if (write->attribute == ATTR_PKEY_TABLE || write->attribute == ATTR_VPORT_PKEY_TABLE)
        add_pkeys(forecast, write);
    else if (write->attribute == ATTR_VIRTUALIZATION_INFO)
        add_virtualization(forecast, write, after);
    else if (write->attribute == ATTR_VPORT_INFO)
        add_vport_info(forecast, write, after);
    else
        add_table(forecast, write);
}

static struct device_kind *latencies_kind_of(struct latencies *latencies, const struct node *node)
{
    struct device_kind new = {.type = node->type,
                              .vendor_id = (uint32_t)ib_get(node->info, NI_VENDOR_ID),
                              .device_id = (uint16_t)ib_get(node->info, NI_DEVICE_ID)};

    for (struct device_kind *kind = latencies->kinds; kind < latencies->kinds + latencies->count;
         kind++)
        if (kind->type == new.type && kind->vendor_id == new.vendor_id &&
            kind->device_id == new.device_id)
            return kind;
    if (latencies->count < DEVICE_KINDS_MAX)
        latencies->kinds[latencies->count++] = new;
    return &latencies->kinds[latencies->count - 1];
}

/* One block of one attribute of one device. */
struct shadow_block {
    struct block_key {
        uint64_t port_guid;
        uint32_t attribute, modifier;
    } key;
    bool written;
    uint8_t data[SMP_DATA_SIZE];
    UT_hash_handle hh;
};

void shadow_destroy(struct shadow *shadow)
{
    struct shadow_block *block = shadow->blocks;

    HASH_CLEAR(hh, shadow->blocks);
    for (struct shadow_block *next; block; block = next) {
        next = block->hh.next;
        free(block);
    }
}

/* The end port that a request's route leads to, or NULL if the view does not know yet. */
static const struct port *addressee(const struct shadow *shadow, const uint8_t *mad)
{
    const struct port *port = topology_port(sweep_view(shadow->sm->sweep), shadow->sm->port.guid);

    for (unsigned hop = 1; port && hop <= ib_get(mad, SMP_HOP_COUNT); hop++) {
        uint8_t exit = mad[SMP_PATH_OFFSET + hop];

        port = exit <= port->node->port_count ? port->node->ports[exit].peer : NULL;
    }
    return port ? port_end(port) : NULL;
}

static struct block_key key_of(const struct port *end, uint16_t attribute, uint32_t modifier)
{
    return (struct block_key){end->guid, attribute,
                              attribute == ATTR_PORT_INFO ? modifier & ~PORT_INFO_EXTENDED
                                                          : modifier};
}

static struct block_key key_in(const struct port *end, const uint8_t *mad)
{
    return key_of(end, (uint16_t)ib_get(mad, MAD_ATTRIBUTE), (uint32_t)ib_get(mad, MAD_MODIFIER));
}

static struct shadow_block *find(const struct shadow *shadow, struct block_key key)
{
    struct shadow_block *block;

    HASH_FIND(hh, shadow->blocks, &key, sizeof(key), block);
    return block;
}

/* SL-to-VL tables may be millions, and none is read again once it is written. */
static bool is_worth_keeping(uint32_t attribute)
{
    for (size_t i = 0; i < FORECAST_ATTRIBUTES; i++)
        if (forecast_attributes[i].id == attribute)
            return attribute != ATTR_SL_TO_VL;
    return false;
}

static void keep(struct shadow *shadow, struct block_key key, const uint8_t *data, bool written)
{
    if (!is_worth_keeping(key.attribute))
        return;

    struct shadow_block *block = find(shadow, key);
    if (!block) {
        block = xcalloc(1, sizeof(*block));
        block->key = key;
        HASH_ADD(hh, shadow->blocks, key, sizeof(key), block);
    }
    block->written = written;
    memcpy(block->data, data, SMP_DATA_SIZE);
}

static void pretend(struct shadow *shadow, struct block_key key, ib_field field, uint64_t value)
{
    struct shadow_block *block = find(shadow, key);

    if (block) {
        ib_set(block->data, field, value);
        block->written = true;
    }
}

static void reset_peer(struct shadow *shadow, const struct port *port)
{
    if (!port->peer)
        return;

    const struct port *end = port_end(port->peer);
    pretend(shadow, key_of(end, ATTR_PORT_INFO, port->peer->number), PI_STATE, PORT_INIT);
    pretend(shadow, key_of(end, ATTR_SWITCH_INFO, 0), SI_PORT_STATE_CHANGE, 1);
}

/* Replaces the data of a Set with what the device would then hold. */
static void take_set(struct shadow *shadow, const struct port *end, uint8_t *mad,
                     const uint8_t *before)
{
    struct block_key key = key_in(end, mad);
    uint8_t *data = mad + SMP_DATA_OFFSET, after[SMP_DATA_SIZE];

    forecast_add(&shadow->forecast,
                 &(struct write){shadow->sm->fabric->policy, end, (uint16_t)key.attribute,
                                 key.modifier, data, before},
                 after);
    if (key.attribute == ATTR_PORT_INFO && ib_get(data, PI_STATE) == PORT_DOWN)
        reset_peer(shadow, &end->node->ports[key.modifier]);
    keep(shadow, key, after, true);
    memcpy(data, after, sizeof(after));
}

/* A Set of what was never read goes out as a Get, so that the forecast can compare the two. */
static void send_as_get(const struct shadow *shadow, const struct mad_address *to,
                        const uint8_t *mad, unsigned timeout_ms)
{
    _Alignas(8) uint8_t get[MAD_SIZE];

    memcpy(get, mad, MAD_SIZE);
    ib_set(get, MAD_METHOD, METHOD_GET);
    memset(get + SMP_DATA_OFFSET, 0, SMP_DATA_SIZE);
    if (ib_get(get, MAD_ATTRIBUTE) == ATTR_SL_TO_VL)
        ib_set(get, MAD_MODIFIER, ib_get(get, MAD_MODIFIER) & ~SL_TO_VL_ALL_ENTRIES);
    shadow->wire.send(shadow->wire.context, to, get, MAD_SIZE, timeout_ms);
}

static void send_smp(struct shadow *shadow, const struct mad_address *to, const uint8_t *mad,
                     unsigned timeout_ms)
{
    struct latencies *latencies = &shadow->latencies;
    struct exchange *exchange = &shadow->exchanges[ib_get(mad, MAD_TID_LOW) % WINDOW_SLOTS];
    const struct port *end = addressee(shadow, mad);
    const struct shadow_block *block = end ? find(shadow, key_in(end, mad)) : NULL;
    struct device_kind *kind = end ? latencies_kind_of(latencies, end->node) : NULL;
    bool is_set = ib_get(mad, MAD_METHOD) == METHOD_SET;

    *(kind ? &kind->needed : &latencies->needed_unplaced) += 1;
    memcpy(exchange->mad, mad, MAD_SIZE);
    if (block && (is_set || block->written)) {
        exchange->state = EXCHANGE_MADE_UP;
        if (is_set)
            take_set(shadow, end, exchange->mad, block->data);
        else
            memcpy(exchange->mad + SMP_DATA_OFFSET, block->data, SMP_DATA_SIZE);
        return;
    }
    exchange->state = EXCHANGE_ON_WIRE;
    exchange->sent_at = shadow->sm->now;
    /* Silence is how some devices say that they do not know a vendor's attribute. */
    exchange->kind = ib_get(mad, MAD_ATTRIBUTE) < ATTR_VENDOR_FIRST ? kind : NULL;
    if (exchange->kind)
        exchange->kind->asked++;
    send_as_get(shadow, to, mad, timeout_ms);
}

void shadow_send(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                 unsigned timeout_ms)
{
    struct shadow *shadow = context;

    if (ib_get(mad, MAD_CLASS) == CLASS_SMP_DIRECTED)
        send_smp(shadow, to, mad, timeout_ms);
    else if (ib_get(mad, MAD_METHOD) == METHOD_GET)
        shadow->wire.send(shadow->wire.context, to, mad, size, timeout_ms);
}

static void answer_in_place(struct shadow *shadow, struct exchange *exchange)
{
    exchange->state = EXCHANGE_OVER;
    ib_set(exchange->mad, MAD_METHOD, METHOD_GET_RESPONSE);
    requests_receive(shadow->sm->requests, shadow->sm->now,
                     &(struct mad_in){.data = exchange->mad, .size = MAD_SIZE});
}

static void note_own_port(struct shadow *shadow, const struct port *own, struct block_key key,
                          const uint8_t *data)
{
    size_t first = (size_t)key.modifier * PKEYS_PER_BLOCK;

    if (key.attribute == ATTR_PORT_INFO && key.modifier == own->number)
        memcpy(shadow->own_info, data, PORT_INFO_SIZE);
    if (key.attribute == ATTR_PKEY_TABLE && first < OWN_PKEYS_MAX)
        for (unsigned i = 0; i < PKEYS_PER_BLOCK; i++)
            shadow->own_pkeys[first + i] = (uint16_t)ib_get(data, PKEY_AT(i));
}

void shadow_receive(struct shadow *shadow, const struct mad_in *mad)
{
    uint64_t tid = ib_get(mad->data, MAD_TID_LOW);
    struct exchange *exchange = &shadow->exchanges[tid % WINDOW_SLOTS];
    const uint8_t *data = mad->data + SMP_DATA_OFFSET;
    usec_t now = shadow->sm->now;

    if (ib_get(mad->data, MAD_CLASS) != CLASS_SMP_DIRECTED) {
        requests_receive(shadow->sm->requests, now, mad);
        return;
    }
    if (exchange->state != EXCHANGE_ON_WIRE || ib_get(exchange->mad, MAD_TID_LOW) != tid)
        return;
    exchange->state = EXCHANGE_OVER;
    if (!mad->failed && exchange->kind) {
        exchange->kind->answered++;
        exchange->kind->total += now - exchange->sent_at;
        exchange->kind->longest = MAX(exchange->kind->longest, now - exchange->sent_at);
    }

    const struct port *end = addressee(shadow, exchange->mad);
    bool has_data = end && !mad->failed && ib_get(mad->data, SMP_STATUS) == 0;
    if (has_data && ib_get(exchange->mad, MAD_METHOD) == METHOD_SET) {
        take_set(shadow, end, exchange->mad, data);
        answer_in_place(shadow, exchange);
        return;
    }
    if (has_data)
        keep(shadow, key_in(end, exchange->mad), data, false);
    if (has_data && end->guid == shadow->sm->port.guid)
        note_own_port(shadow, end, key_in(end, exchange->mad), data);
    requests_receive(shadow->sm->requests, now, mad);
}

bool shadow_step(struct shadow *shadow)
{
    bool any = false;

    for (size_t i = 0; i < WINDOW_SLOTS; i++) {
        if (shadow->exchanges[i].state == EXCHANGE_MADE_UP) {
            answer_in_place(shadow, &shadow->exchanges[i]);
            any = true;
        }
    }
    return any;
}
