#include "smd/features/history/archive.h"

#include "base/guid_table.h"
#include "proto/history.pb-c.h"

#define KEY_SHELF IB_FIELD(0, 8)
#define KEY_FIRST IB_FIELD(8, 64)
#define KEY_SIZE 9
#define MEBIBYTE ((size_t)1 << 20)
/* It fits one page of the store. A longer event has a page to itself. */
#define PAGE_SIZE_USUAL 4000
#define PAGE_SIZE_MAX ((size_t)20 << 10)

static const size_t bounds[SHELF_COUNT] = {
    [SHELF_INCIDENTS] = MEBIBYTE, [SHELF_LINKS] = MEBIBYTE,   [SHELF_NOTICES] = MEBIBYTE,
    [SHELF_WARNINGS] = MEBIBYTE,  [SHELF_TENANTS] = MEBIBYTE, [SHELF_HOSTS] = 8 * MEBIBYTE,
};

struct page {
    uint8_t key[KEY_SIZE];
    State__HistoryPage *record;
    size_t size;
    int64_t newest_ms;
};

struct archive {
    struct sorted pages[SHELF_COUNT];
    size_t sizes[SHELF_COUNT];
    struct guid_table by_nonce;
};

static struct archive *archive_of(const struct fabric *fabric)
{
    return fabric->parts[TABLE_ARCHIVE];
}

static const struct page *page_at(const struct fabric *fabric, enum shelf shelf, size_t index)
{
    const struct sorted *pages = &archive_of(fabric)->pages[shelf];

    return index < pages->count ? pages->items[index] : NULL;
}

static bool is_sound(const State__HistoryPage *record, const uint8_t *key)
{
    for (size_t i = 0; i < record->n_events; i++)
        if (!event_is_valid(record->events[i]) ||
            (i && record->events[i]->number <= record->events[i - 1]->number))
            return false;
    return record->n_events && record->events[0]->number == ib_get(key, KEY_FIRST);
}

static void drop_page(struct archive *archive, struct page *page)
{
    for (size_t i = 0; i < page->record->n_events; i++)
        guid_table_remove(&archive->by_nonce, page->record->events[i]->nonce,
                          page->record->events[i]);
    archive->sizes[ib_get(page->key, KEY_SHELF)] -= page->size;
    state__history_page__free_unpacked(page->record, NULL);
    free(page);
}

static struct page *take_page(struct archive *archive, const uint8_t *key,
                              const ProtobufCMessage *value)
{
    struct page *page = xcalloc(1, sizeof(*page));

    memcpy(page->key, key, KEY_SIZE);
    page->size = protobuf_c_message_get_packed_size(value);
    page->record = record_take(value);
    for (size_t i = 0; i < page->record->n_events; i++) {
        State__Event *event = page->record->events[i];

        page->newest_ms = MAX(page->newest_ms, event->time_ms);
        guid_table_add(&archive->by_nonce, event->nonce, event);
    }
    archive->sizes[ib_get(key, KEY_SHELF)] += page->size;
    return page;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct archive *archive = archive_of(fabric);
    uint64_t shelf = ib_get(key, KEY_SHELF);

    if (shelf >= SHELF_COUNT || (value && !is_sound((const State__HistoryPage *)value, key)))
        return false;

    struct page *old = sorted_remove(&archive->pages[shelf], key, KEY_SIZE);
    if (old)
        drop_page(archive, old);
    if (value)
        sorted_insert(&archive->pages[shelf], take_page(archive, key, value), KEY_SIZE);
    return true;
}

static void close_archive(struct fabric *fabric)
{
    struct archive *archive = archive_of(fabric);

    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++) {
        for (size_t i = 0; i < archive->pages[shelf].count; i++)
            drop_page(archive, archive->pages[shelf].items[i]);
        free(archive->pages[shelf].items);
    }
    guid_table_clear(&archive->by_nonce);
}

static void make_key(uint8_t *key, enum shelf shelf, uint64_t first)
{
    ib_set(key, KEY_SHELF, shelf);
    ib_set(key, KEY_FIRST, first);
}

static const State__Event *shelved_before(const struct fabric *fabric, enum shelf shelf,
                                          uint64_t number)
{
    uint8_t key[KEY_SIZE] = {0};

    make_key(key, shelf, number);

    const struct page *page =
        page_at(fabric, shelf, sorted_seek(&archive_of(fabric)->pages[shelf], key, KEY_SIZE) - 1);
    for (size_t i = page ? page->record->n_events : 0; i-- > 0;)
        if (page->record->events[i]->number < number)
            return page->record->events[i];
    return NULL;
}

const State__Event *events_before(const struct fabric *fabric, uint64_t number)
{
    const State__Event *newest = ring_before(fabric, number);

    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++) {
        const State__Event *event = shelved_before(fabric, shelf, number);

        /* The ring's copy of an event may lack some of its GUIDs. */
        if (event && (!newest || event->number >= newest->number))
            newest = event;
    }
    return newest;
}

uint64_t events_last(const struct fabric *fabric)
{
    const State__Event *newest = events_before(fabric, UINT64_MAX);

    return newest ? newest->number : 0;
}

uint64_t events_first_since(const struct fabric *fabric, int64_t time_ms)
{
    uint64_t first = UINT64_MAX;
    const struct page *page;

    for (const State__Event *event = ring_before(fabric, UINT64_MAX); event;
         event = ring_before(fabric, event->number))
        if (event->time_ms >= time_ms)
            first = event->number;
    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        for (size_t i = 0; (page = page_at(fabric, shelf, i)); i++)
            if (page->newest_ms >= time_ms)
                first = MIN(first, ib_get(page->key, KEY_FIRST));
    return first;
}

int64_t events_kept_since(const struct fabric *fabric)
{
    int64_t since = 0;

    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        if (archive_of(fabric)->sizes[shelf] + PAGE_SIZE_MAX > bounds[shelf])
            since = MAX(since, page_at(fabric, shelf, 0)->record->events[0]->time_ms);
    return since;
}

static void shelve(struct fabric *fabric, enum shelf shelf, State__Event *event)
{
    const struct archive *archive = archive_of(fabric);
    const struct page *last = page_at(fabric, shelf, archive->pages[shelf].count - 1);
    bool fits = last && last->size + state__event__get_packed_size(event) < PAGE_SIZE_USUAL;
    State__HistoryPage record = STATE__HISTORY_PAGE__INIT;
    uint8_t key[KEY_SIZE] = {0};

    record.n_events = 1 + (fits ? last->record->n_events : 0);
    record.events = xcalloc(record.n_events, sizeof(*record.events));
    for (size_t i = 0; i < record.n_events; i++)
        record.events[i] = i + 1 < record.n_events ? last->record->events[i] : event;
    make_key(key, shelf, record.events[0]->number);
    fabric_put(fabric, &archive_table, key, &record.base);
    free(record.events);
    for (size_t left = archive->pages[shelf].count; left && archive->sizes[shelf] > bounds[shelf];
         left--)
        fabric_erase(fabric, &archive_table, page_at(fabric, shelf, 0)->key);
}

void events_add(struct fabric *fabric, enum shelf shelf, State__Event event)
{
    uint64_t last = events_last(fabric);
    /* The ring is too small for hosts that come and go. */
    bool for_ring = shelf != SHELF_HOSTS;

    event.base.n_unknown_fields = 0;
    event.number = for_ring ? ring_next_number(fabric, last, event.routine) : last + 1;
    if (!event_is_valid(&event))
        return;
    if (for_ring)
        ring_put(fabric, &event);
    if (fabric_may_use(fabric, &archive_table, NULL))
        shelve(fabric, shelf, &event);
}

/* What the other side saw gets new numbers, and keeps its times. */
static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs)
{
    const State__HistoryPage *record = (const State__HistoryPage *)theirs;
    uint64_t shelf = ib_get(key, KEY_SHELF);

    if (shelf >= SHELF_COUNT || !fabric_may_use(fabric, &archive_table, NULL))
        return;
    for (size_t i = 0; i < record->n_events; i++) {
        State__Event event = *record->events[i];

        event.number = events_last(fabric) + 1;
        if (event_is_valid(&event) &&
            !guid_table_find(&archive_of(fabric)->by_nonce, event.nonce) &&
            !ring_has(fabric, event.nonce))
            shelve(fabric, (enum shelf)shelf, &event);
    }
}

const struct table archive_table = {
    .id = TABLE_ARCHIVE,
    .name = "history",
    .format = 2,
    .is_automatic = true,
    .message = &state__history_page__descriptor,
    .key_size = KEY_SIZE,
    .part_size = sizeof(struct archive),
    .close = close_archive,
    .apply = apply,
    .merge = merge,
};
