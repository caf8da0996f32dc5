/* P_Key tables: of end ports, and of the switch ports that face them and enforce the same keys. */
#include "smd/features/partitions/pkey_table.h"
#include "smd/program/internal.h"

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
    return notes_of(port)->no_pkeys ? 0 : (unsigned)MIN(capacity, PORT_PKEYS_MAX);
}

static uint32_t modifier_of(const struct port *port, unsigned first)
{
    return (is_switch(port) ? (uint32_t)port->number << 16 : 0) | first / PKEYS_PER_BLOCK;
}

static unsigned block_size(const struct port *port, unsigned first)
{
    return MIN(port->pkey_count - first, PKEYS_PER_BLOCK);
}

static void take_block(struct notes *notes, const uint8_t *data)
{
    uint16_t *block = notes->port->pkeys + notes->cursor;

    for (unsigned i = 0; i < block_size(notes->port, notes->cursor); i++) {
        notes->device->dirty |= block[i] != ib_get(data, PKEY_AT(i));
        block[i] = (uint16_t)ib_get(data, PKEY_AT(i));
    }
    notes->cursor += PKEYS_PER_BLOCK;
}

static void resize(struct port *port, unsigned capacity)
{
    if (port->pkey_count == capacity)
        return;
    free(port->pkeys);
    port->pkeys = capacity ? xcalloc(capacity, sizeof(*port->pkeys)) : NULL;
    port->pkey_count = (uint16_t)capacity;
    notes_of(port)->pkeys_stale = true;
    device_of(port)->dirty = true;
}

static void on_read(struct notes *notes, const struct mad_result *result)
{
    struct port *port = notes->port;

    if (result->outcome == MAD_REFUSED && notes->cursor == 0) {
        log_limited(&notes->device->sweep->trouble_log, result->now, LEVEL_WARNING,
                    "%s has no P_Key table", link_name(policy_of(notes->device), port).text);
        notes->no_pkeys = true;
        resize(port, 0);
    } else if (result->outcome != MAD_ANSWERED) {
        port_fail(notes, "its P_Key table");
    } else {
        take_block(notes, result->data);
        notes->pkeys_stale = notes->cursor < port->pkey_count;
        if (notes->pkeys_stale)
            ask_get(notes, ATTR_PKEY_TABLE, modifier_of(port, notes->cursor), on_read);
    }
}

void pkeys_read(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        struct notes *notes = notes_of(port);

        resize(port, port->known ? capacity_of(port) : 0);
        if (port->pkey_count > 0 && notes->pkeys_stale && port_is_ready(port)) {
            notes->cursor = 0;
            ask_get(notes, ATTR_PKEY_TABLE, modifier_of(port, 0), on_read);
        }
    }
}

/* A switch passes the packets of a limited key by its full one, and has few entries to spare. */
static void drop_limited_twins(struct pkey_set *set)
{
    size_t kept = 1;

    for (size_t i = 1; i < set->count; i++)
        if ((set->pkeys[i] | PKEY_FULL) != set->pkeys[kept - 1])
            set->pkeys[kept++] = set->pkeys[i];
    set->count = kept;
}

static const struct port *host_of(const struct port *port)
{
    return port_is_end(port) ? port : port->peer;
}

/* Valid until the next call. */
static const struct pkey_set *granted_set(const struct port *port)
{
    struct sweep *sweep = device_of(port)->sweep;
    const struct port *end = host_of(port);
    struct policy_port who = {
        .guid = end->guid, .type = end->node->type, .is_member = port_is_members(end)};

    policy_port_pkeys(sweep->fabric->policy, &who, &sweep->pkey_set);
    if (port != end)
        drop_limited_twins(&sweep->pkey_set);
    return &sweep->pkey_set;
}

bool pkeys_can_be_enforced(const struct port *port)
{
    unsigned capacity = capacity_of(port);

    if (capacity >= policy_partitions(policy_of(device_of(port)))->count)
        return true;
    return capacity > 0 && granted_set(port)->count <= capacity;
}

uint16_t *pkeys_by_policy(const struct port *port)
{
    struct fabric *fabric = device_of(port)->sweep->fabric;

    if (port->pkey_count == 0 || notes_of(port)->pkeys_stale || !port_is_ready(port))
        return NULL;

    uint16_t *table = xmemdup(port->pkeys, port->pkey_count * sizeof(*port->pkeys));
    size_t left_out = pkey_table_lay(table, port->pkey_count, granted_set(port));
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
    uint16_t *table = pkeys_by_policy(port);

    if (table && !hazard_holds_back(host_of(port), HAZARD_PKEY_GAIN) &&
        !hazard_holds_back(host_of(port), HAZARD_PKEY_LOSS) &&
        memcmp(table, port->pkeys, port->pkey_count * sizeof(*table)) != 0)
        return table;
    free(table);
    return NULL;
}

bool pkeys_differ(const struct port *port)
{
    uint16_t *table = pkeys_wanted(port);
    bool differ = table != NULL;

    free(table);
    return differ;
}

static void on_written(struct notes *notes, const struct mad_result *result)
{
    struct port *port = notes->port;
    unsigned first = (result->request->modifier & 0xffff) * PKEYS_PER_BLOCK;

    if (result->outcome == MAD_ANSWERED &&
        memcmp(result->data, result->request->data, 2 * block_size(port, first)) == 0) {
        notes->cursor = (uint16_t)first;
        take_block(notes, result->data);
    } else {
        notes->pkeys_stale = true;
        port_fail(notes, "its P_Key table");
    }
}

void pkeys_write(struct notes *notes)
{
    const struct port *port = notes->port;
    uint16_t *table = pkeys_wanted(port);

    for (unsigned first = 0; table && first < port->pkey_count; first += PKEYS_PER_BLOCK) {
        uint8_t data[SMP_DATA_SIZE] = {0};

        if (memcmp(table + first, port->pkeys + first, 2 * block_size(port, first)) == 0)
            continue;
        for (unsigned i = 0; i < block_size(port, first); i++)
            ib_set(data, PKEY_AT(i), table[first + i]);
        ask_set(notes, ATTR_PKEY_TABLE, modifier_of(port, first), data, on_written);
    }
    free(table);
}
