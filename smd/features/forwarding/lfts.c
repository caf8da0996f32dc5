#include "smd/features/forwarding/lfts.h"

#include <xxhash.h>

#include "base/guid_table.h"

struct lft_store {
    size_t holders;
    uint8_t *memory;
};

struct entry {
    uint64_t guid;
    struct lft lft; /* never longer than the record says */
    struct lft_store *store;
    struct lft_record record;
    uint64_t held[LFT_CHUNKS_MAX]; /* the hashes of the bytes in `lft`; 0 where there are none */
    unsigned missing;              /* a bit for each chunk */
};

struct forwarding {
    struct guid_table entries;
    size_t missing_count;
    uint64_t version;
    State__Routing *routing;
};

static struct forwarding *forwarding_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_FORWARDING];
}

struct lft_store *lft_store_new(uint8_t *memory)
{
    return xmemdup(&(struct lft_store){1, memory}, sizeof(struct lft_store));
}

void lft_store_release(struct lft_store *store)
{
    if (!store || --store->holders > 0)
        return;
    free(store->memory);
    free(store);
}

struct bytes lft_chunk(const struct lft *lft, unsigned index)
{
    unsigned first = index * CHUNK_LIDS;

    return (struct bytes){lft->ports + first, MIN(CHUNK_LIDS, lft->lid_count - first)};
}

uint64_t lft_chunk_hash(struct bytes chunk)
{
    return XXH3_64bits(chunk.data, chunk.size);
}

static struct entry *find(const struct fabric *fabric, uint64_t guid)
{
    return guid_table_find(&forwarding_in(fabric)->entries, guid);
}

static struct entry *find_or_add(struct fabric *fabric, uint64_t guid)
{
    struct entry *entry = find(fabric, guid);

    if (!entry) {
        entry = xcalloc(1, sizeof(*entry));
        entry->guid = guid;
        guid_table_add(&forwarding_in(fabric)->entries, guid, entry);
    }
    return entry;
}

static void count_missing(struct forwarding *forwarding, struct entry *entry)
{
    unsigned missing = 0;

    for (unsigned i = 0; i < lft_chunk_count(entry->record.lid_count); i++)
        if (!entry->held[i] || entry->held[i] != entry->record.hashes[i])
            missing |= 1U << i;
    forwarding->missing_count += __builtin_popcount(missing);
    forwarding->missing_count -= __builtin_popcount(entry->missing);
    entry->missing = missing;
}

/* Sets the table's length. A chunk whose own length changes is no longer held. */
static void set_length(struct entry *entry, uint32_t lid_count)
{
    if (lid_count == entry->lft.lid_count)
        return;
    for (unsigned i = MIN(lid_count, entry->lft.lid_count) / CHUNK_LIDS; i < LFT_CHUNKS_MAX; i++)
        entry->held[i] = 0;
    entry->lft.lid_count = lid_count;
}

static bool read_record(const State__ForwardingTable *value, struct lft_record *record)
{
    if (value->lid_count > LFT_CHUNKS_MAX * CHUNK_LIDS || value->lid_count % LIDS_PER_BLOCK ||
        value->n_hashes != lft_chunk_count(value->lid_count) ||
        (value->n_unsettled && value->n_unsettled != value->n_hashes))
        return false;

    *record = (struct lft_record){.lid_count = value->lid_count};
    for (size_t i = 0; i < value->n_hashes; i++) {
        record->hashes[i] = value->hashes[i];
        record->unsettled[i] = value->n_unsettled ? value->unsettled[i] : 0;
    }
    return true;
}

static bool apply_lft(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct lft_record record = {0};

    if (value && !read_record((const State__ForwardingTable *)value, &record))
        return false;

    struct entry *entry = find_or_add(fabric, ib_get(key, KEY_GUID));
    forwarding_in(fabric)->version++;
    entry->record = record;
    set_length(entry, MIN(entry->lft.lid_count, record.lid_count));
    count_missing(forwarding_in(fabric), entry);
    if (!value) {
        guid_table_remove(&forwarding_in(fabric)->entries, entry->guid, entry);
        lft_store_release(entry->store);
        free(entry);
    }
    return true;
}

static bool apply_routing(struct fabric *fabric, const uint8_t *key UNUSED,
                          const ProtobufCMessage *message)
{
    const State__Routing *value = (const State__Routing *)message;

    if (value && (value->moving_lid > LID_UNICAST_MAX || value->home_lid > LID_UNICAST_MAX))
        return false;
    state__routing__free_unpacked(forwarding_in(fabric)->routing, NULL);
    forwarding_in(fabric)->routing = value ? record_take(message) : NULL;
    return true;
}

static void close_forwarding(struct fabric *fabric)
{
    struct guid_table *entries = &forwarding_in(fabric)->entries;

    for (size_t i = 0; i < entries->capacity; i++)
        if (entries->slots[i].item)
            lft_store_release(((struct entry *)entries->slots[i].item)->store);
    guid_table_free_all(entries);
    state__routing__free_unpacked(forwarding_in(fabric)->routing, NULL);
}

const struct table lfts_table = {
    .id = TABLE_FORWARDING,
    .name = "forwarding tables",
    .message = &state__forwarding_table__descriptor,
    .key_size = sizeof(uint64_t),
    .part_size = sizeof(struct forwarding),
    .close = close_forwarding,
    .apply = apply_lft,
};

const struct table routing_table = {
    .id = TABLE_ROUTING,
    .name = "routing",
    .message = &state__routing__descriptor,
    .apply = apply_routing,
};

const struct lft *forwarding_table(const struct fabric *fabric, uint64_t switch_guid)
{
    static const struct lft empty;
    const struct entry *entry = find(fabric, switch_guid);

    return entry ? &entry->lft : &empty;
}

uint64_t forwarding_version(const struct fabric *fabric)
{
    return forwarding_in(fabric)->version;
}

const struct lft_record *forwarding_record(const struct fabric *fabric, uint64_t switch_guid)
{
    const struct entry *entry = find(fabric, switch_guid);

    return entry ? &entry->record : NULL;
}

const State__Routing *forwarding_routing(const struct fabric *fabric)
{
    return forwarding_in(fabric)->routing;
}

unsigned forwarding_missing_of(const struct fabric *fabric, uint64_t switch_guid)
{
    const struct entry *entry = find(fabric, switch_guid);

    return entry ? entry->missing : 0;
}

size_t forwarding_missing(const struct fabric *fabric, struct chunk_id *out, size_t max)
{
    const struct forwarding *forwarding = forwarding_in(fabric);

    for (size_t slot = 0, count = 0; count < MIN(max, forwarding->missing_count); slot++) {
        const struct entry *entry = forwarding->entries.slots[slot].item;

        for (unsigned i = 0; entry && entry->missing >> i && count < max; i++)
            if (entry->missing >> i & 1)
                out[count++] = (struct chunk_id){entry->guid, entry->record.hashes[i], i};
    }
    return forwarding->missing_count;
}

struct bytes forwarding_chunk(const struct fabric *fabric, struct chunk_id id)
{
    const struct entry *entry = find(fabric, id.switch_guid);

    if (!entry || id.index >= LFT_CHUNKS_MAX || !id.hash || entry->held[id.index] != id.hash)
        return (struct bytes){0};
    return lft_chunk(&entry->lft, id.index);
}

/* Gives the entry bytes of its own, as long as its record says. */
static void make_writable(struct entry *entry)
{
    uint32_t have = entry->lft.lid_count, need = entry->record.lid_count;

    if (have == need && entry->store->holders == 1)
        return;

    uint8_t *ports = xreallocarray(NULL, need, 1);
    if (have)
        memcpy(ports, entry->lft.ports, have);
    memset(ports + have, LFT_NO_PORT, need - have);
    lft_store_release(entry->store);
    entry->store = lft_store_new(ports);
    entry->lft.ports = ports;
    set_length(entry, need);
}

bool forwarding_fill(struct fabric *fabric, struct chunk_id id, struct bytes bytes)
{
    struct entry *entry = find(fabric, id.switch_guid);

    if (!entry || id.index >= LFT_CHUNKS_MAX || !(entry->missing >> id.index & 1) ||
        entry->record.hashes[id.index] != id.hash ||
        bytes.size != MIN(CHUNK_LIDS, entry->record.lid_count - id.index * CHUNK_LIDS) ||
        lft_chunk_hash(bytes) != id.hash)
        return false;

    forwarding_in(fabric)->version++;
    make_writable(entry);
    memcpy(entry->lft.ports + id.index * CHUNK_LIDS, bytes.data, bytes.size);
    entry->held[id.index] = id.hash;
    count_missing(forwarding_in(fabric), entry);
    return true;
}

struct lft_store *forwarding_hold(const struct fabric *fabric, uint64_t switch_guid)
{
    const struct entry *entry = find(fabric, switch_guid);

    if (!entry || !entry->store)
        return NULL;
    entry->store->holders++;
    return entry->store;
}

static void put_record(struct fabric *fabric, uint64_t switch_guid, struct lft_record record)
{
    State__ForwardingTable value = STATE__FORWARDING_TABLE__INIT;
    uint8_t key[sizeof(switch_guid)] = {0};

    value.lid_count = record.lid_count;
    value.n_hashes = lft_chunk_count(record.lid_count);
    value.hashes = record.hashes;
    value.unsettled = record.unsettled;
    for (size_t i = 0; i < value.n_hashes; i++)
        if (record.unsettled[i])
            value.n_unsettled = value.n_hashes;
    ib_set(key, KEY_GUID, switch_guid);
    fabric_put(fabric, &lfts_table, key, &value.base);
}

static bool is_same(const struct lft_record *a, const struct lft_record *b)
{
    return a->lid_count == b->lid_count && !memcmp(a->hashes, b->hashes, sizeof(a->hashes)) &&
           !memcmp(a->unsettled, b->unsettled, sizeof(a->unsettled));
}

void forwarding_put(struct fabric *fabric, uint64_t switch_guid, const struct lft_record *record,
                    struct lft_store *store, uint8_t *ports)
{
    struct entry *entry = find_or_add(fabric, switch_guid);

    forwarding_in(fabric)->version++;
    store->holders++;
    lft_store_release(entry->store);
    entry->store = store;
    entry->lft = (struct lft){ports, record->lid_count};
    memcpy(entry->held, record->hashes, sizeof(entry->held));
    if (!is_same(&entry->record, record) || !record->lid_count)
        put_record(fabric, switch_guid, *record);
    count_missing(forwarding_in(fabric), entry);
}

void forwarding_put_unsettled(struct fabric *fabric, uint64_t switch_guid,
                              const uint64_t unsettled[LFT_CHUNKS_MAX])
{
    const struct entry *entry = find(fabric, switch_guid);

    if (!entry || !memcmp(entry->record.unsettled, unsettled, sizeof(entry->record.unsettled)))
        return;

    struct lft_record record = entry->record;
    memcpy(record.unsettled, unsettled, sizeof(record.unsettled));
    put_record(fabric, switch_guid, record);
}

void forwarding_erase_others(struct fabric *fabric, const struct route_graph *graph)
{
    size_t count = forwarding_in(fabric)->entries.count;
    void **entries = guid_table_sorted(&forwarding_in(fabric)->entries);

    for (size_t i = 0, at = 0; i < count; i++) {
        const struct entry *entry = entries[i];
        uint8_t key[sizeof(entry->guid)] = {0};

        ib_set(key, KEY_GUID, entry->guid);
        while (at < graph->switch_count && graph->switches[at].guid < entry->guid)
            at++;
        if (at == graph->switch_count || graph->switches[at].guid != entry->guid)
            fabric_erase(fabric, &lfts_table, key);
    }
    free(entries);
}
