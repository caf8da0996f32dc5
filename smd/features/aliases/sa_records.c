#include "smd/features/aliases/sa_records.h"

#include "smd/features/aliases/aliases.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/reports/announce.h"
#include "smd/sa/query.h"

/* OpenFabrics' OUI, under which subnet managers assign GUIDs. */
#define ASSIGNED_GUID_BASE UINT64_C(0x0014050000000000)
#define ASSIGNED_GUID_MASK UINT64_C(0x000000ffffffffff)

static unsigned guid_capacity(const struct port *port)
{
    return (unsigned)ib_get(port->info, PI_GUID_CAP);
}

static void fill_record(const struct query *query, const struct port *port, unsigned block,
                        uint8_t *record)
{
    ib_set(record, RECORD_LID, port_lid(port));
    ib_set(record, GIR_BLOCK, block);
    aliases_served_block(query->fabric, port->guid, block, SA_AT(record, RECORD_BLOCK_DATA));
}

static void offer_guids(struct query *query, const struct port *port)
{
    uint8_t record[BLOCK_RECORD_SIZE] = {0};

    for (unsigned block = 0; port_is_end(port) && block * GUIDS_PER_BLOCK < guid_capacity(port);
         block++) {
        fill_record(query, port, block, record);
        query_offer(query, record, 0);
    }
}

/* The indexes of one block that a Set or a Delete names. */
struct change {
    const struct port *port;
    unsigned block;
    uint8_t indexes[GUIDS_PER_BLOCK];
    size_t count;
};

static uint16_t read_change(struct query *query, struct change *change)
{
    if (!query_names_all(query, SA_BIT(RECORD_HAS_LID) | SA_BIT(GIR_HAS_BLOCK)))
        return SA_TOO_FEW_COMPONENTS;

    const struct port *port = query_settle_lid(query, RECORD_LID);
    *change = (struct change){.port = port, .block = (unsigned)ib_get(query->wanted, GIR_BLOCK)};
    if (!port || !query_sees(query, port) || change->block * GUIDS_PER_BLOCK >= guid_capacity(port))
        return SA_NO_RECORDS;
    if (port->guid != query->requester->principal && !query->privileged)
        return SA_DENIED;
    if (change->block == 0 && query_names(query, GIR_HAS_FIRST_GUID))
        return SA_INVALID;
    for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++) {
        unsigned index = change->block * GUIDS_PER_BLOCK + i;

        if (query_names(query, GIR_HAS_FIRST_GUID + i) && index < guid_capacity(port))
            change->indexes[change->count++] = (uint8_t)index;
    }
    return SA_OK;
}

static bool is_taken(const struct fabric *fabric, uint64_t guid)
{
    return guid_owner(fabric, guid).port_guid || aliases_is_taken(fabric, guid);
}

/* Follows from the port and the index, so that a virtual function gets the same one back. */
static uint64_t assign_guid(const struct fabric *fabric, const struct port *port, uint8_t index)
{
    uint64_t seed = port->guid, guid;

    seed = random_next(&seed) + index;
    do
        guid = ASSIGNED_GUID_BASE | (random_next(&seed) & ASSIGNED_GUID_MASK);
    while (is_taken(fabric, guid));
    return guid;
}

static bool is_in_a_group(const struct query *query, const struct port *port, uint64_t alias)
{
    const struct group_member *member = groups_of_port(query->fabric, port->guid);

    while (member && member_guid(member) != alias)
        member = member->next;
    return member != NULL;
}

static void replace_alias(const struct query *query, const struct port *port, uint8_t index,
                          uint64_t alias)
{
    uint64_t old = aliases_get(query->fabric, port->guid, index);

    if (old)
        announce_guid(query->sm, port->guid, old, false);
    aliases_set(query->fabric, port->guid, index, alias);
    if (alias)
        announce_guid(query->sm, port->guid, alias, true);
}

/* The answer is the block as it now stands, from which the client sees what it did not get. */
static uint16_t add_aliases(struct query *query)
{
    struct change change;
    uint16_t status = read_change(query, &change);
    if (status != SA_OK)
        return status;

    for (size_t i = 0; i < change.count; i++) {
        uint8_t index = change.indexes[i];
        uint64_t old = aliases_get(query->fabric, change.port->guid, index);
        uint64_t alias = ib_get(query->wanted, GIR_GUID(index % GUIDS_PER_BLOCK));

        if (!old && aliases_all(query->fabric)->count >= ALIASES_MAX)
            return query_refuse(query, SA_NO_RESOURCES, "too many alias GUIDs");
        if (!alias && !old)
            alias = assign_guid(query->fabric, change.port, index);
        if (alias && !is_taken(query->fabric, alias) &&
            !(old && is_in_a_group(query, change.port, old)))
            replace_alias(query, change.port, index, alias);
    }
    fill_record(query, change.port, change.block, query_append(query));
    return SA_OK;
}

static uint16_t remove_aliases(struct query *query)
{
    struct change change;
    uint16_t status = read_change(query, &change);
    if (status != SA_OK)
        return status;

    for (size_t i = 0; i < change.count; i++)
        if (is_in_a_group(query, change.port,
                          aliases_get(query->fabric, change.port->guid, change.indexes[i])))
            return SA_DENIED;
    for (size_t i = 0; i < change.count; i++)
        replace_alias(query, change.port, change.indexes[i], 0);
    fill_record(query, change.port, change.block, query_append(query));
    return SA_OK;
}

/* An alias has its port's P_Keys. */
static struct guid_owner owner_of(const struct fabric *fabric, uint64_t guid)
{
    return (struct guid_owner){.port_guid = aliases_port(fabric, guid)};
}

static struct sa_capabilities capabilities(const struct policy *policy UNUSED)
{
    return (struct sa_capabilities){0, SA_CAP2_ALIAS_GUIDS};
}

static const struct sa_record guid_info_record = {
    .layout = SA_LAYOUT(SA_GUID_INFO_RECORD, BLOCK_RECORD_SIZE, guid_info_components),
    .get = query_scan_topology,
    .offer_port = offer_guids,
    .set = add_aliases,
    .remove = remove_aliases,
    .is_promise = true,
};

const struct sa_extension aliases_sa = {
    .records = LIST_OF(sa_record, &guid_info_record),
    .capabilities = capabilities,
    .owner_of = owner_of,
    .visit_guids = aliases_visit,
};
