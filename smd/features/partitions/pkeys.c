#include "smd/features/partitions/pkeys.h"

#include "base/bits.h"
#include "smd/features/partitions/regrant.h"
#include "smd/features/partitions/settings.h"
#include "smd/program/hazards.h"
#include "smd/program/ports.h"
#include "smd/program/refusals.h"
#include "smd/sa/access.h"

/* Queue pairs refer to P_Keys by index, so a table changes as little as it can. */

#define PKEY_VALUES 0x10000
/* No P_Key has a base of 0. While a table is laid, this marks an entry that was just vacated. */
#define VACATED PKEY_FULL

struct layout {
    uint16_t *table;
    size_t capacity;
    size_t next_free, next_vacated; /* no such entry comes before these */
    uint64_t unplaced[PKEY_VALUES / 64];
};

static bool take_unplaced(struct layout *layout, uint16_t pkey)
{
    bool was = bit_test(layout->unplaced, pkey);

    bit_clear(layout->unplaced, pkey);
    return was;
}

static size_t find(const struct layout *layout, uint16_t value, size_t index)
{
    while (index < layout->capacity && layout->table[index] != value)
        index++;
    return index;
}

/* An entry stays if it is wanted, or else if its partition is with the other membership. */
static void keep_entries(struct layout *layout)
{
    bool *kept = xcalloc(layout->capacity, sizeof(*kept));

    for (size_t i = 0; i < layout->capacity; i++)
        kept[i] = take_unplaced(layout, layout->table[i]);
    for (size_t i = 0; i < layout->capacity; i++) {
        uint16_t other = layout->table[i] ^ PKEY_FULL;

        if ((other & PKEY_BASE) == 0)
            layout->table[i] = 0;
        else if (!kept[i])
            layout->table[i] = take_unplaced(layout, other) ? other : VACATED;
    }
    free(kept);
}

static void put_first(struct layout *layout, uint16_t pkey)
{
    size_t index = find(layout, pkey, 0);

    if (index == 0)
        return;
    if (index < layout->capacity)
        layout->table[index] = VACATED;
    bit_set(layout->unplaced, layout->table[0]);
    take_unplaced(layout, pkey);
    layout->table[0] = pkey;
}

/* A vacated index comes last: its queue pairs would find themselves in another partition. */
static bool place(struct layout *layout, uint16_t pkey)
{
    size_t index = layout->next_free = find(layout, 0, layout->next_free);

    if (index == layout->capacity)
        index = layout->next_vacated = find(layout, VACATED, layout->next_vacated);
    if (index == layout->capacity)
        return false;
    layout->table[index] = pkey;
    return true;
}

size_t pkey_table_lay(uint16_t *table, size_t capacity, const struct pkey_set *set)
{
    struct layout layout = {.table = table, .capacity = capacity};
    uint16_t default_pkey = set->pkeys[0];

    if (capacity == 0)
        return set->count;
    for (size_t i = 0; i < set->count; i++)
        bit_set(layout.unplaced, set->pkeys[i]);
    keep_entries(&layout);

    /* IPoIB's parent interface uses index 0, so only `indx0` puts another partition there. */
    if (set->index0)
        put_first(&layout, set->index0);
    else if ((table[0] & PKEY_BASE) != (default_pkey & PKEY_BASE))
        put_first(&layout, default_pkey);

    /* Without the default partition a port cannot reach the SA. */
    if (take_unplaced(&layout, default_pkey) && !place(&layout, default_pkey))
        table[capacity - 1] = default_pkey;
    for (size_t i = 1; i < set->count; i++)
        if (take_unplaced(&layout, set->pkeys[i]) && !place(&layout, set->pkeys[i]))
            break;

    for (size_t i = 0; i < capacity; i++)
        if (table[i] == VACATED)
            table[i] = 0;
    return set->count > capacity ? set->count - capacity : 0;
}

/* The attribute. */

static const struct alarm_kind pkey_capacity_alarm = {
    .name = "pkey-capacity", .of_tenure = true, .of_port = true};

/* The entries that we look after: none for a port between switches. */
static unsigned capacity_of(const struct port *port)
{
    uint64_t capacity = 0;

    if (port_is_end(port))
        capacity = ib_get(port->node->info, NI_PARTITION_CAP);
    else if (port->peer && !is_switch(port->peer))
        capacity = ib_get(port->node->switch_info, SI_PARTITION_CAP);
    return port->refused & attribute_refusal(port, &pkeys_attribute)
               ? 0
               : (unsigned)MIN(capacity, PORT_PKEYS_MAX);
}

static uint32_t modifier_of(const struct port *port, unsigned first)
{
    return (is_switch(port) ? (uint32_t)port->number << 16 : 0) | first / PKEYS_PER_BLOCK;
}

static unsigned block_size(const struct port *port, unsigned first)
{
    return MIN(port->pkey_count - first, PKEYS_PER_BLOCK);
}

bool pkeys_are_unknown(const struct port *port)
{
    return port->pkey_count > 0 && attribute_is_unknown(port, &pkeys_attribute);
}

static void resize(struct port *port, unsigned capacity)
{
    if (port->pkey_count == capacity)
        return;
    free(port->pkeys);
    port->pkeys = capacity ? xcalloc(capacity, sizeof(*port->pkeys)) : NULL;
    port->pkey_count = (uint16_t)capacity;
    attribute_forget(port, &pkeys_attribute);
    device_of(port)->dirty = true;
}

/* Before the plan, since a key that stays must keep its index. */
void pkeys_read(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        resize(port, port->known ? capacity_of(port) : 0);
        if (pkeys_are_unknown(port) && port_is_ready(port))
            attribute_read(port, &pkeys_attribute);
    }
}

static const struct port *host_of(const struct port *port)
{
    return port_is_end(port) ? port : port->peer;
}

static void grant(const struct port *port, struct pkey_set *set)
{
    const struct port *end = host_of(port);
    struct policy_port who = {.guid = end->guid,
                              .type = end->node->type,
                              .is_member = port_is_cluster_members(end),
                              .fabric = view_of(port)->fabric};

    policy_port_pkeys(policy_of(device_of(port)), &who, set);
    if (port == end)
        return;

    /* A switch passes the packets of a limited key by its full one, and has few entries to spare.
     */
    size_t kept = 1;
    for (size_t i = 1; i < set->count; i++)
        if ((set->pkeys[i] | PKEY_FULL) != set->pkeys[kept - 1])
            set->pkeys[kept++] = set->pkeys[i];
    set->count = kept;
    pkeys_add_further(view_of(port)->fabric, end->guid, set);
}

/* Whether a switch port has room for all its host's partitions. */
static bool can_be_enforced(const struct port *port)
{
    unsigned capacity = capacity_of(port);
    struct pkey_set granted;

    if (capacity == 0)
        return false;
    grant(port, &granted);
    return granted.count <= capacity;
}

uint16_t *pkeys_by_policy(const struct port *port)
{
    struct fabric *fabric = view_of(port)->fabric;
    struct pkey_set granted;

    if (port->pkey_count == 0 || pkeys_are_unknown(port) || !port_is_ready(port))
        return NULL;
    grant(port, &granted);

    uint16_t *table = xmemdup(port->pkeys, port->pkey_count * sizeof(*port->pkeys));
    size_t left_out = pkey_table_lay(table, port->pkey_count, &granted);
    if (left_out > 0)
        alarm_raise(&fabric->alarms, &pkey_capacity_alarm, port_subject(port),
                    "%s holds %u P_Keys; %zu more do not fit%s",
                    link_name(fabric->policy, port).text, port->pkey_count, left_out,
                    port_is_end(port) ? "" : ", so it does not enforce partitions");
    else
        alarm_clear(&fabric->alarms, &pkey_capacity_alarm, port_subject(port));
    return table;
}

uint16_t *pkeys_wanted(const struct port *port)
{
    uint16_t *table = regrant_is_waiting(port) ? NULL : pkeys_by_policy(port);

    if (table && !hazard_holds_back(host_of(port), HAZARD_PKEY_GAIN) &&
        !hazard_holds_back(host_of(port), HAZARD_PKEY_LOSS) &&
        memcmp(table, port->pkeys, port->pkey_count * sizeof(*table)) != 0)
        return table;
    free(table);
    return NULL;
}

static bool list(const struct port *port, struct blocks *blocks)
{
    uint16_t *table = pkeys_wanted(port);
    unsigned count = table || pkeys_are_unknown(port) ? port->pkey_count : 0;

    for (unsigned first = 0; first < count; first += PKEYS_PER_BLOCK) {
        uint8_t held[SMP_DATA_SIZE] = {0}, wanted[SMP_DATA_SIZE] = {0};

        for (unsigned i = 0; table && i < block_size(port, first); i++) {
            ib_set(held, PKEY_AT(i), port->pkeys[first + i]);
            ib_set(wanted, PKEY_AT(i), table[first + i]);
        }
        blocks_add(blocks, &(struct block){.modifier = modifier_of(port, first),
                                           .size = sizeof(*table) * block_size(port, first),
                                           .held = held,
                                           .wanted = table ? wanted : NULL});
    }
    free(table);
    return true;
}

static bool take(struct port *port, uint32_t modifier, const uint8_t *data)
{
    unsigned first = (modifier & 0xffff) * PKEYS_PER_BLOCK;
    bool changed = false;

    for (unsigned i = 0; i < block_size(port, first); i++) {
        changed |= port->pkeys[first + i] != ib_get(data, PKEY_AT(i));
        port->pkeys[first + i] = (uint16_t)ib_get(data, PKEY_AT(i));
    }
    return changed;
}

/* A port that will not show its first block has no table. */
static bool do_without(struct port *port, const struct smp_request *refused)
{
    if (refused->method != METHOD_GET || refused->modifier != modifier_of(port, 0))
        return false;
    log_limited(&view_of(port)->trouble_log, view_of(port)->now, LEVEL_WARNING,
                "%s has no P_Key table", link_name(policy_of(device_of(port)), port).text);
    refusal_note(port, attribute_refusal(port, &pkeys_attribute), true);
    resize(port, 0);
    return true;
}

const struct attribute pkeys_attribute = {
    .id = ATTR_PKEY_TABLE,
    .name = "P_Key table",
    .stage = STAGE_TABLES,
    .need = NEED_VITAL,
    .audited = true,
    .list = list,
    .take = take,
    .fall_back = do_without,
};

void pkeys_want_enforcement(const struct port *port, uint8_t *wanted)
{
    const uint8_t *info = port->node->switch_info;

    if (!is_switch(port) || !port->peer || regrant_is_waiting(port))
        return;

    bool enforces = !is_switch(port->peer) && can_be_enforced(port);
    uint8_t ways = enforces ? partitions_settings(policy_of(device_of(port)))->part_enforce : 0;
    ib_set(wanted, PI_ENFORCE_INBOUND,
           ways & ENFORCE_INBOUND && ib_get(info, SI_INBOUND_ENFORCEMENT_CAP));
    ib_set(wanted, PI_ENFORCE_OUTBOUND,
           ways & ENFORCE_OUTBOUND && ib_get(info, SI_OUTBOUND_ENFORCEMENT_CAP));
}

/*
 * A host uses a new P_Key the moment that it has it, so the SA of every node must know of the key
 * before it is written. A successor reads the tables of an unsettled device again.
 */
void pkeys_present(const struct port *port, struct port *shown)
{
    uint16_t *wanted = device_work(device_of(port))->unsettled ? pkeys_wanted(port) : NULL;

    /* A switch port that is too small is about to stop enforcing. */
    if (pkeys_are_unknown(port) || (wanted && !port_is_end(port) && !can_be_enforced(port)))
        shown->pkey_count = 0;
    if (wanted)
        shown->pkeys = wanted;
}
