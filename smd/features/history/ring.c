#include "smd/features/history/ring.h"

#include "base/log.h"
#include "replica/link.h"

#define KEY_SLOT IB_FIELD(0, 16)
#define KEY_SIZE 2
#define NUMBER IB_FIELD(0, 64)
#define NUMBER_SIZE 8
#define KIND_MAX 32
#define RING_GUIDS_MAX 64

/* An event is in the slot of its number modulo RING_SIZE. */
struct ring {
    struct slot {
        uint8_t number[NUMBER_SIZE];
        State__Event *event;
    } slots[RING_SIZE];
    struct sorted by_number;
};

static struct ring *ring_of(const struct fabric *fabric)
{
    return fabric->parts[TABLE_EVENTS];
}

bool event_is_valid(const State__Event *event)
{
    return event->level <= LEVEL_NOTICE && event->number <= INT64_MAX &&
           strlen(event->node) <= NODE_NAME_MAX && strlen(event->text) <= EVENT_TEXT_MAX &&
           (!event->kind || strlen(event->kind) <= KIND_MAX) && event->n_guids <= EVENT_GUIDS_MAX;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Event *event = (const State__Event *)value;
    struct ring *ring = ring_of(fabric);
    uint64_t index = ib_get(key, KEY_SLOT);

    if (index >= RING_SIZE ||
        (event && (!event_is_valid(event) || event->number % RING_SIZE != index)))
        return false;

    struct slot *slot = &ring->slots[index];
    if (slot->event)
        sorted_remove(&ring->by_number, slot->number, NUMBER_SIZE);
    state__event__free_unpacked(slot->event, NULL);
    slot->event = value ? record_take(value) : NULL;
    if (slot->event) {
        ib_set(slot->number, NUMBER, slot->event->number);
        sorted_insert(&ring->by_number, slot, NUMBER_SIZE);
    }
    return true;
}

static void close_ring(struct fabric *fabric)
{
    for (size_t i = 0; i < RING_SIZE; i++)
        state__event__free_unpacked(ring_of(fabric)->slots[i].event, NULL);
    free(ring_of(fabric)->by_number.items);
}

const struct table events_table = {
    .id = TABLE_EVENTS,
    .name = "events",
    .message = &state__event__descriptor,
    .key_size = KEY_SIZE,
    .part_size = sizeof(struct ring),
    .close = close_ring,
    .apply = apply,
};

const State__Event *ring_before(const struct fabric *fabric, uint64_t number)
{
    const struct sorted *list = &ring_of(fabric)->by_number;
    uint8_t key[NUMBER_SIZE] = {0};

    ib_set(key, NUMBER, number);

    size_t at = sorted_seek(list, key, NUMBER_SIZE);
    return at ? ((const struct slot *)list->items[at - 1])->event : NULL;
}

bool ring_has(const struct fabric *fabric, uint64_t nonce)
{
    const struct slot *slots = ring_of(fabric)->slots;

    for (size_t i = 0; i < RING_SIZE; i++)
        if (slots[i].event && slots[i].event->nonce == nonce)
            return true;
    return false;
}

/*
 * The slot is empty, or else holds the oldest event. While routine events have their half, that is
 * the oldest of those.
 */
uint64_t ring_next_number(const struct fabric *fabric, uint64_t last, bool is_routine)
{
    uint64_t first = last + 1;
    const State__Event *oldest = NULL, *oldest_routine = NULL;
    size_t routine = is_routine;

    for (size_t i = 0; i < RING_SIZE; i++) {
        const State__Event *event = ring_of(fabric)->slots[(first + i) % RING_SIZE].event;

        if (!event)
            return first + i;
        if (!oldest || event->number < oldest->number)
            oldest = event;
        if (event->routine && (!oldest_routine || event->number < oldest_routine->number))
            oldest_routine = event;
        routine += event->routine;
    }
    if (oldest_routine && routine > RING_SIZE / 2)
        oldest = oldest_routine;
    return first + (oldest->number - first) % RING_SIZE;
}

static_assert((RING_SIZE & (RING_SIZE - 1)) == 0, "the difference above wraps round");

void ring_put(struct fabric *fabric, const State__Event *event)
{
    State__Event brief = *event;
    uint8_t key[KEY_SIZE] = {0};

    brief.n_guids = MIN(event->n_guids, RING_GUIDS_MAX);
    ib_set(key, KEY_SLOT, event->number % RING_SIZE);
    fabric_put(fabric, &events_table, key, &brief.base);
}
