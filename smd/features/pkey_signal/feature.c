/*
 * Linux reads MasterSMLID again at any change of its port's P_Key table, and keeps its paths and
 * memberships if no P_Key has moved. So a free entry is set to 0x8000, and then to 0. Both values
 * are invalid, and match no packet. One of the two Sets changes the entry, whichever value a master
 * that died between them has left there, and the table ends as it is published.
 */
#include "smd/features/feature.h"

#include "smd/config/key_types.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/features/pkey_signal/pkey_signal.h"
#include "smd/program/ports.h"
#include "smd/program/wanted.h"
#include "smd/sa/access.h"

static const char *const signal_names[] = {"reregister", "pkey", NULL};

static bool parse_signal(struct reader *reader, const struct key *key, char *text, void *field)
{
    int index = read_word(reader, key->name, text, signal_names);

    *(bool *)field = index > 0;
    return index >= 0;
}

static void print_signal(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    reader_emit(writer, "%s", signal_names[*(const bool *)field]);
}

static const struct key_type type_signal = {.parse = parse_signal, .print = print_signal};

static const struct key keys[] = {
    CLUSTER_KEY(pkey_signal_settings, failover_signal, &type_signal, "reregister",
                .smd_only = true),
    {0},
};

static struct signal_counts *counts_of(const struct sm *sm)
{
    return sweep_part(sm->sweep, FEATURE_PKEY_SIGNAL);
}

struct signal_counts pkey_signal_counts(const struct sm *sm)
{
    return *counts_of(sm);
}

static void count_reregistration(struct sm *sm, uint64_t port_guid UNUSED)
{
    counts_of(sm)->by_reregistration++;
}

/* The last, whose block seldom holds a P_Key. 0 if there is none: IPoIB follows that entry. */
static unsigned free_entry(const struct port *port)
{
    unsigned index = port->pkey_count ? port->pkey_count - 1U : 0;

    while (index > 0 && port->pkeys[index] & PKEY_BASE)
        index--;
    return index;
}

static void count_guid(void *count, uint64_t guid UNUSED)
{
    ++*(size_t *)count;
}

/* A guest has a P_Key table of its own, and may hear nothing of the port's. */
static bool has_guests(const struct port *port)
{
    size_t guids = 0;

    port_visit_guids(view_of(port)->fabric, port->guid, count_guid, &guids);
    return guids > 1;
}

/* A successor signals where the replica shows another LID, so only there can it finish for us. */
static bool replica_shows_move(const struct device *device)
{
    const struct port *published = topology_port(device->view->fabric->topology, device->end->guid);

    return published && (published->owes_reregistration ||
                         ib_get(published->info, PI_SM_LID) != wanted_sm_lid(device));
}

static bool can_signal(const struct device *device)
{
    const struct port *port = device->end;

    return signals_by_pkey(policy_of(device)) && !sweep_of(device)->tenure.doubting &&
           !is_switch(port) && free_entry(port) && !has_guests(port) && replica_shows_move(device);
}

/* The table is read again, in case the entry was left altered. */
static void give_up(struct port *port, const struct mad_result *result)
{
    attribute_forget(port, &pkeys_attribute);
    if (result->outcome == MAD_LOST)
        port_fail(port, pkeys_attribute.name);
    else
        device_want(device_of(port), 0);
    ports_signal_ended(device_of(port), false);
}

static ib_field entry_in_block(const struct port *port)
{
    return PKEY_AT(free_entry(port) % PKEYS_PER_BLOCK);
}

static bool entry_shows(const struct port *port, const struct mad_result *result, uint16_t value)
{
    return result->outcome == MAD_ANSWERED && ib_get(result->data, entry_in_block(port)) == value;
}

static void on_cleared(struct port *port, const struct mad_result *result)
{
    if (!entry_shows(port, result, 0)) {
        give_up(port, result);
        return;
    }
    port->pkeys[free_entry(port)] = 0;
    counts_of(view_of(port)->sm)->by_pkey++;
    ports_signal_ended(device_of(port), true);
}

/* Firmware that does not keep the value has seen no change. */
static void on_altered(struct port *port, const struct mad_result *result)
{
    uint8_t data[SMP_DATA_SIZE];

    if (!entry_shows(port, result, PKEY_FULL)) {
        give_up(port, result);
        return;
    }
    memcpy(data, result->request->data, sizeof(data));
    ib_set(data, entry_in_block(port), 0);
    ask_set(port, ATTR_PKEY_TABLE, result->request->modifier, data, on_cleared);
}

static void alter(struct port *port, uint8_t *block)
{
    ib_set(block, entry_in_block(port), PKEY_FULL);
    round_set(port, ATTR_PKEY_TABLE, free_entry(port) / PKEYS_PER_BLOCK, block, on_altered);
}

static void on_read(struct port *port, const struct mad_result *result)
{
    uint8_t data[SMP_DATA_SIZE];

    if (!entry_shows(port, result, 0) && !entry_shows(port, result, PKEY_FULL)) {
        give_up(port, result);
        return;
    }
    memcpy(data, result->data, sizeof(data));
    alter(port, data);
}

static void send_signal(struct device *device)
{
    struct port *port = device->end;
    unsigned block = free_entry(port) / PKEYS_PER_BLOCK, first = block * PKEYS_PER_BLOCK;
    uint8_t data[SMP_DATA_SIZE] = {0};

    if (pkeys_are_unknown(port)) {
        ask_get(port, ATTR_PKEY_TABLE, block, on_read);
        return;
    }
    for (unsigned i = 0; i < PKEYS_PER_BLOCK && first + i < port->pkey_count; i++)
        ib_set(data, PKEY_AT(i), port->pkeys[first + i]);
    alter(port, data);
}

static bool predecessor_may_have_signalled(const struct sweep *sweep)
{
    return takeover_inherits(sweep) && signals_by_pkey(sweep->fabric->policy);
}

/* A port can hold the wanted LID from a tenure that ended before it signalled or published that. */
static void owe_signal(struct device *device)
{
    if (!is_switch(device->end) && device_needs_pointing(device) &&
        ib_get(device->end->info, PI_SM_LID) != wanted_sm_lid(device))
        device_work(device)->owes_signal = true;
}

static const struct phase phases[] = {
    {STAGE_LOAD, "taking over", predecessor_may_have_signalled, .visit = owe_signal,
     .everyone = true},
    {0},
};

static const struct program_hooks program = {
    .phases = phases,
    .tenure_size = sizeof(struct signal_counts),
    .told_to_reregister = count_reregistration,
    .can_signal = can_signal,
    .send_signal = send_signal,
};

const struct feature pkey_signal_feature = {
    .keys = keys,
    .program = &program,
};
