#include "smd/features/cabling/known.h"

#include "proto/cabling.pb-c.h"

struct memory {
    struct sorted stored;
    struct sorted own; /* not replicated; while it has any switch, it is the one in use */
    uint64_t version;
};

static struct memory *memory_of(const struct fabric *fabric)
{
    return fabric->parts[TABLE_KNOWN_SWITCHES];
}

const struct sorted *known_all(const struct fabric *fabric)
{
    const struct memory *memory = memory_of(fabric);

    return memory->own.count ? &memory->own : &memory->stored;
}

uint64_t known_version(const struct fabric *fabric)
{
    return memory_of(fabric)->version;
}

static const struct known_switch *find(const struct sorted *list, uint64_t guid)
{
    uint8_t key[KEY_GUID_SIZE] = {0};

    ib_set(key, KEY_GUID, guid);
    return sorted_find(list, key, sizeof(key));
}

const struct known_switch *known_switch(const struct fabric *fabric, uint64_t guid)
{
    const struct known_switch *known = find(known_all(fabric), guid);

    return known && !known->forgotten ? known : NULL;
}

bool known_is_missing(const struct fabric *fabric, const struct known_switch *known)
{
    return !known->forgotten && !topology_node(fabric->topology, known->guid);
}

static const struct known_port *find_port(const struct fabric *fabric, struct cable_end end)
{
    const struct known_switch *known = end.guid ? known_switch(fabric, end.guid) : NULL;

    return known && end.port <= known->last_port ? &known->ports[end.port] : NULL;
}

/* Since both ends must agree, to forget a link or its speed at one end is enough. */
struct cable known_cable(const struct fabric *fabric, struct cable_end end)
{
    const struct known_port *near = find_port(fabric, end);
    const struct known_port *far = near ? find_port(fabric, near->peer) : NULL;

    if (!far || !cable_ends_equal(far->peer, end))
        return (struct cable){.from = end};
    return (struct cable){end, near->peer,
                          link_mode_mbps(near->best) < link_mode_mbps(far->best) ? near->best
                                                                                 : far->best};
}

struct name known_name(const struct fabric *fabric, uint64_t guid)
{
    const struct node *present = topology_node(fabric->topology, guid);
    const struct known_switch *known = present ? NULL : find(known_all(fabric), guid);
    struct node absent = {.guid = guid};

    if (known)
        memcpy(absent.description, known->description, sizeof(absent.description));
    return node_name(fabric->policy, present ? present : &absent);
}

static size_t size_with(unsigned last_port)
{
    return sizeof(struct known_switch) + (last_port + 1) * sizeof(struct known_port);
}

static struct known_switch *copy_for_edit(const struct known_switch *known, uint64_t guid)
{
    struct known_switch *edit = xcalloc(1, size_with(UINT8_MAX));

    if (known)
        memcpy(edit, known, size_with(known->last_port));
    ib_set(edit->key, KEY_GUID, guid);
    edit->guid = guid;
    edit->forgotten |= !known;
    edit->last_port = UINT8_MAX;
    return edit;
}

struct known_switch *known_edit(const struct fabric *fabric, uint64_t guid)
{
    return copy_for_edit(find(known_all(fabric), guid), guid);
}

static bool is_sound(const State__KnownSwitch *record, uint64_t guid)
{
    uint32_t last = 0;

    for (size_t i = 0; i < record->n_ports; i++) {
        const State__KnownPort *port = record->ports[i];

        if (port->number <= last || port->number > UINT8_MAX || port->peer_number > UINT8_MAX ||
            !port->peer_guid != !port->peer_number || port->speed > SPEED_XDR ||
            port->lanes > LANES_MAX ||
            (port->peer_guid == guid && port->peer_number == port->number))
            return false;
        last = port->number;
    }
    return guid && record->description.len <= NODE_DESCRIPTION_SIZE;
}

/* NULL if the record is malformed. */
static struct known_switch *decode(const uint8_t *key, const State__KnownSwitch *record)
{
    if (!is_sound(record, ib_get(key, KEY_GUID)))
        return NULL;

    unsigned last_port = record->n_ports ? record->ports[record->n_ports - 1]->number : 0;
    struct known_switch *known = xcalloc(1, size_with(last_port));

    memcpy(known->key, key, KEY_GUID_SIZE);
    known->guid = ib_get(key, KEY_GUID);
    known->revision = record->revision;
    known->forgotten = record->forgotten;
    known->last_port = (uint8_t)last_port;
    if (record->description.len)
        memcpy(known->description, record->description.data, record->description.len);
    for (size_t i = 0; i < record->n_ports; i++) {
        const State__KnownPort *port = record->ports[i];

        known->ports[port->number] = (struct known_port){
            .peer = {port->peer_guid, (uint8_t)port->peer_number},
            .best = {(enum lane_speed)port->speed, (uint8_t)port->lanes},
            .revision = port->revision,
        };
    }
    return known;
}

/* Takes `known`. NULL erases. */
static void keep(struct fabric *fabric, struct sorted *list, const uint8_t *key,
                 struct known_switch *known)
{
    free(sorted_remove(list, key, KEY_GUID_SIZE));
    if (known)
        sorted_insert(list, known, KEY_GUID_SIZE);
    memory_of(fabric)->version++;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct known_switch *known = value ? decode(key, (const State__KnownSwitch *)value) : NULL;

    if (value && !known)
        return false;
    keep(fabric, &memory_of(fabric)->stored, key, known);
    return true;
}

static void encode_port(const struct known_port *port, unsigned number, State__KnownPort *record)
{
    state__known_port__init(record);
    record->number = number;
    record->has_revision = port->revision != 0;
    record->revision = port->revision;
    record->has_peer_guid = record->has_peer_number = port->peer.guid != 0;
    record->peer_guid = port->peer.guid;
    record->peer_number = port->peer.port;
    record->has_speed = record->has_lanes = port->peer.guid != 0;
    record->speed = port->best.speed;
    record->lanes = port->best.lanes;
}

static void write_to(struct fabric *fabric, struct sorted *list, const struct known_switch *known)
{
    State__KnownSwitch record = STATE__KNOWN_SWITCH__INIT;
    State__KnownPort ports[UINT8_MAX], *pointers[UINT8_MAX];

    record.description.data = (uint8_t *)known->description;
    record.description.len = strnlen((const char *)known->description, NODE_DESCRIPTION_SIZE);
    record.has_revision = known->revision != 0;
    record.revision = known->revision;
    record.has_forgotten = record.forgotten = known->forgotten;
    record.ports = pointers;
    for (unsigned number = 1; number <= known->last_port; number++) {
        if (!known->ports[number].peer.guid && !known->ports[number].revision)
            continue;
        pointers[record.n_ports] = &ports[record.n_ports];
        encode_port(&known->ports[number], number, &ports[record.n_ports++]);
    }
    if (list == &memory_of(fabric)->own)
        keep(fabric, list, known->key, decode(known->key, &record));
    else
        fabric_put(fabric, &known_switches_table, known->key, &record.base);
}

static bool make_room(struct fabric *fabric, struct sorted *list)
{
    uint8_t key[KEY_GUID_SIZE];

    for (size_t i = 0; list->count >= KNOWN_SWITCHES_MAX && i < list->count; i++) {
        const struct known_switch *known = list->items[i];

        if (!known->forgotten)
            continue;
        memcpy(key, known->key, sizeof(key));
        if (list == &memory_of(fabric)->own)
            keep(fabric, list, key, NULL);
        else
            fabric_erase(fabric, &known_switches_table, key);
    }
    return list->count < KNOWN_SWITCHES_MAX;
}

static void save_in(struct fabric *fabric, struct sorted *list, struct known_switch *edit)
{
    if (find(list, edit->guid) || make_room(fabric, list))
        write_to(fabric, list, edit);
    free(edit);
}

static struct sorted *list_to_write(const struct fabric *fabric)
{
    struct memory *memory = memory_of(fabric);

    return memory->own.count || !fabric_may_use(fabric, &known_switches_table, NULL)
               ? &memory->own
               : &memory->stored;
}

void known_save(struct fabric *fabric, struct known_switch *edit)
{
    save_in(fabric, list_to_write(fabric), edit);
}

static bool outranks(const struct known_port *theirs, const struct known_port *ours)
{
    if (theirs->revision != ours->revision)
        return theirs->revision > ours->revision;
    return !ours->peer.guid || (cable_ends_equal(theirs->peer, ours->peer) &&
                                link_mode_mbps(theirs->best) > link_mode_mbps(ours->best));
}

/* Keeps what either has learnt, unless the other has given it up since. Frees `theirs`. */
static void unite(struct fabric *fabric, struct sorted *list, struct known_switch *theirs)
{
    struct known_switch *ours = copy_for_edit(find(list, theirs->guid), theirs->guid);

    if (theirs->revision > ours->revision ||
        (theirs->revision == ours->revision && ours->forgotten)) {
        ours->revision = theirs->revision;
        ours->forgotten = theirs->forgotten;
        memcpy(ours->description, theirs->description, sizeof(ours->description));
    }
    for (unsigned number = 1; number <= theirs->last_port; number++)
        if (outranks(&theirs->ports[number], &ours->ports[number]))
            ours->ports[number] = theirs->ports[number];
    save_in(fabric, list, ours);
    free(theirs);
}

static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct known_switch *theirs = decode(key, (const State__KnownSwitch *)value);

    if (theirs)
        unite(fabric, list_to_write(fabric), theirs);
}

bool known_awaits_storing(const struct fabric *fabric)
{
    return memory_of(fabric)->own.count && fabric_may_use(fabric, &known_switches_table, NULL);
}

void known_store_one(struct fabric *fabric)
{
    struct memory *memory = memory_of(fabric);

    unite(fabric, &memory->stored, memory->own.items[--memory->own.count]);
    memory->version++;
}

void known_end_tenure(struct fabric *fabric)
{
    memory_of(fabric)->version += memory_of(fabric)->own.count;
    sorted_free_all(&memory_of(fabric)->own);
}

static void close_memory(struct fabric *fabric)
{
    sorted_free_all(&memory_of(fabric)->stored);
    sorted_free_all(&memory_of(fabric)->own);
}

const struct table known_switches_table = {
    .id = TABLE_KNOWN_SWITCHES,
    .name = "known switches",
    .format = 2,
    .is_automatic = true,
    .message = &state__known_switch__descriptor,
    .key_size = KEY_GUID_SIZE,
    .part_size = sizeof(struct memory),
    .close = close_memory,
    .apply = apply,
    .merge = merge,
};
