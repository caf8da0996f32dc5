#include "smd/features/lids/lids.h"

#include <uthash.h>

#include "base/log.h"
#include "proto/topology.pb-c.h"
#include "smd/config/reader.h"
#include "smd/sa/access.h"

struct assignment {
    uint64_t guid;
    struct lid_range range;
    uint64_t departure;
    UT_hash_handle hh;
};

struct lids {
    struct assignment *by_guid;
    uint64_t *holders; /* by LID */
    size_t holder_count, holder_capacity;
    uint64_t last_departure;
    bool overlapping;     /* only while records arrive */
    struct lids *waiting; /* this node's own: imported, and not stored yet */
};

static struct lids *lids_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_LIDS];
}

bool lid_range_is_valid(struct lid_range range)
{
    return range.lid != 0 && range.lid <= LID_UNICAST_MAX && range.lmc <= LMC_MAX &&
           range.lid % (1U << range.lmc) == 0;
}

static struct assignment *find(const struct lids *lids, uint64_t guid)
{
    struct assignment *assignment;

    HASH_FIND(hh, lids->by_guid, &guid, sizeof(guid), assignment);
    return assignment;
}

/* Of two holders the lower GUID is shown, whichever came first. */
static void occupy(struct lids *lids, const struct assignment *assignment)
{
    unsigned end = lid_range_end(assignment->range);

    lids->holders = grow(lids->holders, &lids->holder_capacity, end, sizeof(*lids->holders));
    while (lids->holder_count < end)
        lids->holders[lids->holder_count++] = 0;
    for (unsigned lid = assignment->range.lid; lid < end; lid++) {
        lids->overlapping |= lids->holders[lid] != 0;
        if (!lids->holders[lid] || assignment->guid < lids->holders[lid])
            lids->holders[lid] = assignment->guid;
    }
}

static void vacate(struct lids *lids, struct assignment *assignment)
{
    for (unsigned lid = assignment->range.lid; lid < lid_range_end(assignment->range); lid++)
        lids->holders[lid] = 0;
    HASH_DEL(lids->by_guid, assignment);
    free(assignment);
    if (lids->overlapping) {
        lids->overlapping = false;
        lids->holder_count = 0;
        for (const struct assignment *each = lids->by_guid; each; each = each->hh.next)
            occupy(lids, each);
    }
}

static struct assignment *assign(struct lids *lids, uint64_t guid, struct lid_range range)
{
    struct assignment *assignment = xcalloc(1, sizeof(*assignment));

    assignment->guid = guid;
    assignment->range = range;
    HASH_ADD(hh, lids->by_guid, guid, sizeof(guid), assignment);
    occupy(lids, assignment);
    return assignment;
}

static struct lid_range range_of(const ProtobufCMessage *value)
{
    const State__Lid *record = (const State__Lid *)value;

    if (record->lid > LID_UNICAST_MAX || record->lmc > LMC_MAX)
        return (struct lid_range){0};
    return (struct lid_range){(uint16_t)record->lid, (uint8_t)record->lmc};
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct lids *lids = lids_in(fabric);
    uint64_t guid = ib_get(key, KEY_GUID);
    struct assignment *assignment = find(lids, guid);

    if (value && (guid == 0 || !lid_range_is_valid(range_of(value))))
        return false;
    if (assignment)
        vacate(lids, assignment);
    if (value) {
        assignment = assign(lids, guid, range_of(value));
        assignment->departure = ((const State__Lid *)value)->departure;
        lids->last_departure = MAX(lids->last_departure, assignment->departure);
    }
    return true;
}

/* The master's table agrees with every active port, so in a clash the master's entry stays. */
static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs)
{
    struct cached_lid entry = {ib_get(key, KEY_GUID), range_of(theirs).lid, range_of(theirs).lmc};
    struct error error;

    if (lids_offer(fabric, entry, false, &error) == LID_SKIPPED)
        log_notice("LID clash with a returning node's store: %s", error.text);
}

static void open_lids(struct fabric *fabric)
{
    fabric->parts[TABLE_LIDS] = xcalloc(1, sizeof(struct lids));
    lids_in(fabric)->waiting = xcalloc(1, sizeof(struct lids));
}

static void clear(struct lids *lids)
{
    struct assignment *assignment = lids->by_guid;

    HASH_CLEAR(hh, lids->by_guid);
    while (assignment) {
        struct assignment *next = assignment->hh.next;

        free(assignment);
        assignment = next;
    }
    free(lids->holders);
    *lids = (struct lids){.waiting = lids->waiting};
}

static void close_lids(struct fabric *fabric)
{
    clear(lids_in(fabric)->waiting);
    free(lids_in(fabric)->waiting);
    clear(lids_in(fabric));
    free(lids_in(fabric));
}

const struct table lids_table = {
    .id = TABLE_LIDS,
    .name = "LIDs",
    .message = &state__lid__descriptor,
    .key_size = KEY_GUID_SIZE,
    .is_promise = true,
    .open = open_lids,
    .close = close_lids,
    .apply = apply,
    .merge = merge,
};

struct lid_range lids_of(const struct fabric *fabric, uint64_t port_guid)
{
    const struct assignment *assignment = find(lids_in(fabric), port_guid);

    return assignment ? assignment->range : (struct lid_range){0};
}

uint64_t lids_holder(const struct fabric *fabric, uint16_t lid)
{
    return lid < lids_in(fabric)->holder_count ? lids_in(fabric)->holders[lid] : 0;
}

uint64_t lids_rival(const struct fabric *fabric, struct lid_range range, uint64_t port_guid)
{
    for (unsigned lid = range.lid; lid < lid_range_end(range); lid++) {
        uint64_t holder = lids_holder(fabric, (uint16_t)lid);

        if (holder && holder != port_guid)
            return holder;
    }
    return 0;
}

bool lids_are_further(const struct fabric *fabric, uint64_t guid)
{
    return further_guid_at(fabric, lids_of(fabric, guid).lid) == guid;
}

unsigned lids_end(const struct fabric *fabric)
{
    return (unsigned)lids_in(fabric)->holder_count;
}

uint64_t lids_departure(const struct fabric *fabric, uint64_t port_guid)
{
    const struct assignment *assignment = find(lids_in(fabric), port_guid);

    return assignment ? assignment->departure : 0;
}

static void put(struct fabric *fabric, uint64_t port_guid, struct lid_range range,
                uint64_t departure)
{
    State__Lid record = STATE__LID__INIT;
    uint8_t key[KEY_GUID_SIZE] = {0};

    ib_set(key, KEY_GUID, port_guid);
    record.lid = range.lid;
    record.lmc = range.lmc;
    record.has_lmc = range.lmc != 0;
    record.departure = departure;
    record.has_departure = departure != 0;
    if (range.lid)
        fabric_put(fabric, &lids_table, key, &record.base);
    else
        fabric_erase(fabric, &lids_table, key);
}

void lids_set(struct fabric *fabric, uint64_t port_guid, struct lid_range range)
{
    put(fabric, port_guid, range, 0);
}

void lids_note_departure(struct fabric *fabric, uint64_t port_guid)
{
    put(fabric, port_guid, lids_of(fabric, port_guid), lids_in(fabric)->last_departure + 1);
}

static bool may_import(const struct fabric *fabric, uint64_t port_guid, struct lid_range range,
                       struct error *error)
{
    if (port_guid == 0 || !lid_range_is_valid(range))
        return fail_with(error, "LID %u with LMC %u for port " GUID_FORMAT " is not valid",
                         range.lid, range.lmc, port_guid);

    uint16_t own = lids_of(fabric, port_guid).lid;
    uint64_t rival = lids_rival(fabric, range, port_guid);
    if (own && own != range.lid)
        return fail_with(error, "port " GUID_FORMAT " keeps LID %u, and does not get %u", port_guid,
                         own, range.lid);
    if (!own && rival)
        return fail_with(error, "LID %u stays with port " GUID_FORMAT ", not " GUID_FORMAT,
                         range.lid, rival, port_guid);
    return true;
}

static void add_waiting(struct lids *waiting, uint64_t port_guid, struct lid_range range)
{
    struct assignment *former = find(waiting, port_guid);

    if (former)
        vacate(waiting, former);
    for (unsigned lid = range.lid; lid < MIN(lid_range_end(range), waiting->holder_count); lid++)
        if (waiting->holders[lid])
            vacate(waiting, find(waiting, waiting->holders[lid]));
    assign(waiting, port_guid, range);
}

enum lid_outcome lids_offer(struct fabric *fabric, struct cached_lid entry, bool wait,
                            struct error *why)
{
    struct lid_range range = {entry.lid, entry.lmc};
    const struct assignment *waiting = wait ? find(lids_in(fabric)->waiting, entry.guid) : NULL;

    if (!may_import(fabric, entry.guid, range, why))
        return LID_SKIPPED;
    if (lids_of(fabric, entry.guid).lid || (waiting && waiting->range.lid == entry.lid))
        return LID_KNOWN;
    if (wait)
        add_waiting(lids_in(fabric)->waiting, entry.guid, range);
    else
        lids_set(fabric, entry.guid, range);
    return LID_IMPORTED;
}

static bool read_entry(struct reader *reader, char *line, struct cached_lid *entry)
{
    const char *guid = text_item(&line);
    const char *first = text_item(&line);
    const char *last = text_item(&line);
    uint64_t lid, top;

    if (!last || text_item(&line))
        return reader_fail(reader, "this is no line of guid2lid: write 'GUID FIRST-LID LAST-LID'");
    if (!read_guid(reader, guid, &entry->guid) ||
        !read_number(reader, "LID", first, 1, LID_UNICAST_MAX, &lid) ||
        !read_number(reader, "last LID", last, lid, LID_UNICAST_MAX, &top))
        return false;
    entry->lid = (uint16_t)lid;
    entry->lmc = (uint8_t)__builtin_ctzll(top - lid + 1);
    if (top - lid + 1 != 1U << entry->lmc || entry->lmc > 7)
        return reader_fail(reader, "bad range of LIDs: a port has 1, 2, 4 and so on up to 128");
    return true;
}

bool guid2lid_parse(const char *name, const char *text, struct guid2lid *cache, struct error *error)
{
    struct reader reader;
    size_t capacity = 0;

    *cache = (struct guid2lid){0};
    reader_start(&reader, &(struct origin){.name = name, .error = error}, text);
    for (char *line; (line = reader_line(&reader));) {
        cache->entries = grow(cache->entries, &capacity, cache->count + 1, sizeof(*cache->entries));
        cache->count += read_entry(&reader, line, &cache->entries[cache->count]);
    }
    if (cache->count == 0)
        reader_fail(&reader, "the file holds no LID");
    return reader_close(&reader);
}

void lids_add_waiting(struct fabric *fabric, const char *text)
{
    struct guid2lid cache;
    struct error ignored;

    guid2lid_parse("guid2lid", text, &cache, &ignored);
    for (size_t i = 0; i < cache.count; i++)
        lids_offer(fabric, cache.entries[i], true, &ignored);
    free(cache.entries);
}

size_t lids_count_waiting(const struct fabric *fabric)
{
    return HASH_COUNT(lids_in(fabric)->waiting->by_guid);
}

char *lids_waiting_text(const struct fabric *fabric)
{
    struct reader writer = {0};

    for (const struct assignment *each = lids_in(fabric)->waiting->by_guid; each;
         each = each->hh.next)
        reader_emit(&writer, GUID_FORMAT " 0x%04x 0x%04x\n", each->guid, each->range.lid,
                    lid_range_end(each->range) - 1);
    return reader_finish(&writer);
}

void lids_import_waiting(struct fabric *fabric)
{
    struct error ignored;

    for (const struct assignment *each = lids_in(fabric)->waiting->by_guid; each;
         each = each->hh.next)
        lids_offer(fabric, (struct cached_lid){each->guid, each->range.lid, each->range.lmc}, false,
                   &ignored);
}

void lids_forget_waiting(struct fabric *fabric)
{
    clear(lids_in(fabric)->waiting);
}
