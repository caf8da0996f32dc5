#include "smd/mad/window.h"

#include <uthash.h>
#include <utlist.h>

#define DEVICE_LIMIT 2
/* The adaptive limit moves between what OpenSM sends and what no longer adds speed. */
#define LIMIT_LOW 4
#define LIMIT_START 16
#define LIMIT_HIGH 32
/*
 * After this part of the timeout a request is overdue: it sits in no VL15 buffer any more, so it
 * stops counting against the adaptive limit. A Get may then be sent once more, beside its retries.
 */
#define OVERDUE_DIVISOR 8
#define FULL_LANES 64
#define FULL_QUEUE 16384
/* Finished requests are used again: a whole window's are freed at once, which malloc does badly. */
#define SPARES_MAX WINDOW_SLOTS

struct request {
    struct smp_request smp;
    uint64_t device;
    struct lane *lane; /* gone once the request is abandoned */
    smp_callback *callback;
    void *context;
    uint64_t tag;
    uint64_t answers_before; /* its lane's count, when it first left */
    uint32_t first_tid, tid; /* an answer to any try counts */
    uint32_t try_tid;        /* of the latest try, not counting the early one */
    bool timed_out;          /* the kernel has given that try up, so its TID is free */
    unsigned tries;          /* without the early one */
    unsigned places;         /* that it takes at its device */
    usec_t due;
    struct request **list;
    struct request *prev, *next;
};

/* The requests to one device. Those to devices that are not known yet share lane 0. */
struct lane {
    uint64_t device;
    struct request *queue;
    unsigned places; /* taken at the device */
    uint64_t answers;
    bool ready;
    struct lane *prev, *next;
    UT_hash_handle hh;
};

struct window {
    struct mad_sender sender;
    struct window_limits limits;
    struct window_stats stats;
    bool holding;

    struct lane *lanes;
    struct lane *ready; /* those that may send, in turn */
    unsigned ready_count;
    size_t queued;

    /* On the wire. The first three are in order of `due`. */
    struct request *prompt, *overdue, *slow;
    struct request *failed; /* to be tried again, or given up, at the next step */
    struct request *parked; /* Sets whose retry is held */
    struct request *abandoned;
    struct request *slots[WINDOW_SLOTS];
    unsigned on_wire, prompt_count, prompt_unknown;
    unsigned next_slot;
    uint32_t serial;
    struct request *spares[SPARES_MAX];
    unsigned spare_count;

    unsigned limit;
    unsigned clean_answers; /* since the limit last moved */
    usec_t calm_at;         /* losses before this belong to the last burst */
};

struct window *window_new(struct mad_sender sender)
{
    struct window *window = xcalloc(1, sizeof(*window));

    window->sender = sender;
    window->limits = (struct window_limits){.timeout = 200 * MSEC, .retries = 3};
    window->limit = LIMIT_START;
    return window;
}

void window_free(struct window *window)
{
    if (!window)
        return;
    window_cancel(window);
    while (window->spare_count > 0)
        free(window->spares[--window->spare_count]);
    free(window);
}

void window_configure(struct window *window, struct window_limits limits)
{
    window->limits = limits;
    window->limits.timeout = MAX(limits.timeout, MSEC);
}

void window_start_at(struct window *window, uint32_t tid)
{
    window->serial = tid / WINDOW_SLOTS;
}

static usec_t timeout_of(const struct window *window, const struct request *request)
{
    return MAX(window->limits.timeout, request->smp.slow ? window->limits.long_timeout : 0);
}

/* What waited behind a slow request would time out, and make its device seem dead. */
static unsigned places_for(const struct window *window, const struct request *request)
{
    return request->smp.slow || window->limits.shared ? DEVICE_LIMIT : 1;
}

static bool may_send(const struct window *window, const struct lane *lane)
{
    if (!lane->queue || (window->holding && lane->queue->smp.method == METHOD_SET))
        return false;
    /* Probes may all end at one device, so few go at once. */
    if (lane->device == 0)
        return window->prompt_unknown < MAX(window->limit / 4, DEVICE_LIMIT);
    return lane->places + places_for(window, lane->queue) <= DEVICE_LIMIT;
}

static void set_ready(struct window *window, struct lane *lane, bool ready)
{
    if (ready && !lane->ready) {
        DL_APPEND(window->ready, lane);
        window->ready_count++;
    } else if (!ready && lane->ready) {
        DL_DELETE(window->ready, lane);
        window->ready_count--;
    }
    lane->ready = ready;
}

/* After any change to a lane. Frees it if it is empty. */
static void review(struct window *window, struct lane *lane)
{
    set_ready(window, lane, may_send(window, lane));
    if (!lane->queue && lane->places == 0) {
        assert(window->lanes);
        HASH_DEL(window->lanes, lane);
        free(lane);
    }
}

static struct lane *find_lane(const struct window *window, uint64_t device)
{
    struct lane *lane;

    HASH_FIND(hh, window->lanes, &device, sizeof(device), lane);
    return lane;
}

/* Moves a request to the end of another list, or with NULL off all of them. */
static void move(struct window *window, struct request *request, struct request **list)
{
    unsigned change = (unsigned)(list == &window->prompt) - (request->list == &window->prompt);

    window->prompt_count += change;
    if (change && request->device == 0)
        window->prompt_unknown += change;
    if (request->list)
        DL_DELETE(*request->list, request);
    if (list)
        DL_APPEND(*list, request);
    request->list = list;
}

void window_submit(struct window *window, const struct smp_request *request, uint64_t device,
                   smp_callback *callback, void *context, uint64_t tag)
{
    struct lane *lane = find_lane(window, device);
    struct request *copy = window->spare_count > 0 ? window->spares[--window->spare_count]
                                                   : xreallocarray(NULL, 1, sizeof(*copy));

    if (!lane) {
        lane = xmemdup(&(struct lane){.device = device}, sizeof(*lane));
        HASH_ADD(hh, window->lanes, device, sizeof(device), lane);
    }
    *copy = (struct request){.smp = *request,
                             .device = device,
                             .lane = lane,
                             .callback = callback,
                             .context = context,
                             .tag = tag};
    move(window, copy, &lane->queue);
    window->queued++;
    set_ready(window, lane, may_send(window, lane));
}

bool window_is_full(const struct window *window)
{
    return window->ready_count >= FULL_LANES || window->queued >= FULL_QUEUE;
}

void window_hold_sets(struct window *window, bool hold)
{
    if (window->holding == hold)
        return;
    window->holding = hold;
    for (struct lane *lane = window->lanes; lane; lane = lane->hh.next)
        set_ready(window, lane, may_send(window, lane));
    while (!hold && window->parked)
        move(window, window->parked, &window->failed);
}

static void take_off_wire(struct window *window, struct request *request)
{
    move(window, request, NULL);
    window->slots[request->tid % WINDOW_SLOTS] = NULL;
    window->on_wire--;
    request->lane->places -= request->places;
}

/* Takes the head of a list. */
static struct request *shift(struct request **list)
{
    struct request *request = *list;

    DL_DELETE(*list, request);
    request->list = NULL;
    return request;
}

static void abandon_lane(struct window *window, struct lane *lane)
{
    for (unsigned i = 0; i < WINDOW_SLOTS && lane->places > 0; i++) {
        struct request *request = window->slots[i];

        if (request && request->lane == lane) {
            take_off_wire(window, request);
            move(window, request, &window->abandoned);
        }
    }
    for (; lane->queue; window->queued--)
        move(window, shift(&lane->queue), &window->abandoned);
    review(window, lane);
}

void window_abandon(struct window *window, uint64_t device)
{
    struct lane *lane = find_lane(window, device);

    if (lane)
        abandon_lane(window, lane);
}

void window_cancel(struct window *window)
{
    struct request *request, *next;

    while (window->lanes)
        abandon_lane(window, window->lanes);
    DL_FOREACH_SAFE (window->abandoned, request, next)
        free(request);
    window->abandoned = NULL;
}

static uint32_t new_tid(struct window *window, struct request *request, unsigned slot)
{
    request->tid = (++window->serial * WINDOW_SLOTS + slot) % WINDOW_TID_LIMIT;
    return request->tid;
}

static void transmit(struct window *window, const struct request *request, uint32_t tid)
{
    window->stats.sent++;
    smp_send(&window->sender, &request->smp, tid, (unsigned)(timeout_of(window, request) / MSEC));
}

/*
 * The kernel drops an answer whose TID is not pending. So a retry keeps the TID where it can, or
 * a device that takes longer than the timeout would never be heard.
 */
static void try_once(struct window *window, struct request *request, unsigned slot, usec_t now)
{
    request->tries++;
    request->due = now + window->limits.timeout / OVERDUE_DIVISOR;
    move(window, request, &window->prompt);
    if (!request->timed_out)
        request->try_tid = new_tid(window, request, slot);
    request->timed_out = false;
    transmit(window, request, request->try_tid);
}

static bool has_room(const struct window *window)
{
    if (window->limits.max_outstanding)
        return window->on_wire < MIN(window->limits.max_outstanding, WINDOW_SLOTS);
    return window->on_wire < WINDOW_SLOTS && window->prompt_count < window->limit;
}

static void launch(struct window *window, usec_t now)
{
    while (window->ready && has_room(window)) {
        struct lane *lane = window->ready;
        struct request *request = lane->queue;

        set_ready(window, lane, false);
        if (!may_send(window, lane))
            continue;
        while (window->slots[window->next_slot])
            window->next_slot = (window->next_slot + 1) % WINDOW_SLOTS;
        window->slots[window->next_slot] = request;
        window->queued--;
        window->on_wire++;
        request->places = places_for(window, request);
        lane->places += request->places;
        request->answers_before = lane->answers;
        try_once(window, request, window->next_slot, now);
        request->first_tid = request->tid;
        set_ready(window, lane, may_send(window, lane));
    }
}

static void finish(struct window *window, struct request *request, struct smp_result result)
{
    window->stats.finished++;
    result.request = &request->smp;
    result.device = request->device;
    result.tag = request->tag;
    request->callback(request->context, &result);
    if (window->spare_count < SPARES_MAX)
        window->spares[window->spare_count++] = request;
    else
        free(request);
}

/* Only a request that got through at last shows congestion: a dead device says nothing of it. */
static void adapt(struct window *window, usec_t now, bool was_dropped)
{
    if (was_dropped && now >= window->calm_at) {
        window->limit = MAX(window->limit / 2, LIMIT_LOW);
        window->calm_at = now + window->limits.timeout;
        window->clean_answers = 0;
    } else if (!was_dropped && ++window->clean_answers >= window->limit * 4) {
        window->limit = MIN(window->limit + 1, LIMIT_HIGH);
        window->clean_answers = 0;
    }
}

static struct request *match(const struct window *window, const uint8_t *mad)
{
    uint32_t tid = (uint32_t)ib_get(mad, MAD_TID_LOW);
    struct request *request = window->slots[tid % WINDOW_SLOTS];

    if (!request || tid >= WINDOW_TID_LIMIT || ib_get(mad, MAD_ATTRIBUTE) != request->smp.attribute)
        return NULL;

    uint32_t span = (request->tid - request->first_tid) % WINDOW_TID_LIMIT;
    return (tid - request->first_tid) % WINDOW_TID_LIMIT <= span ? request : NULL;
}

void window_receive(struct window *window, usec_t now, const struct mad_in *mad)
{
    struct request *request = match(window, mad->data);
    if (!request)
        return;

    struct lane *lane = request->lane;
    uint32_t tid = (uint32_t)ib_get(mad->data, MAD_TID_LOW);
    uint16_t status = (uint16_t)ib_get(mad->data, SMP_STATUS);
    if (mad->failed) {
        request->timed_out |= tid == request->try_tid;
        if (tid == request->try_tid && request->list != &window->parked) {
            move(window, request, &window->failed);
            review(window, lane);
        }
        return;
    }
    /* A busy device is asked again when the request falls due. */
    if (ib_get(mad->data, MAD_METHOD) != METHOD_GET_RESPONSE || status == STATUS_BUSY ||
        mad->size < SMP_DATA_OFFSET + SMP_DATA_SIZE)
        return;

    adapt(window, now, request->tries > 1 || tid != request->first_tid);
    lane->answers++;
    take_off_wire(window, request);
    review(window, lane);
    finish(window, request,
           (struct smp_result){.outcome = status ? SMP_REFUSED : SMP_ANSWERED,
                               .status = status,
                               .data = mad->data + SMP_DATA_OFFSET,
                               .now = now});
}

/* The first copy may yet be at the device, so the second needs a place of its own there. */
static bool may_repeat_early(const struct window *window, const struct request *request)
{
    return request->smp.method == METHOD_GET && request->tries == 1 &&
           !window->limits.max_outstanding && window->limits.retries > 0 &&
           (request->device == 0 || request->lane->places < DEVICE_LIMIT);
}

static void become_overdue(struct window *window, struct request *request, usec_t now)
{
    /* Later than the kernel's timer, so that ours decides only if the kernel says nothing. */
    request->due = now + timeout_of(window, request);
    move(window, request, request->smp.slow ? &window->slow : &window->overdue);
    if (may_repeat_early(window, request)) {
        request->places++;
        request->lane->places++;
        window->stats.retried++;
        transmit(window, request, new_tid(window, request, request->tid % WINDOW_SLOTS));
    }
    review(window, request->lane);
}

static void retry_or_give_up(struct window *window, struct request *request, usec_t now)
{
    struct lane *lane = request->lane;

    if (request->tries > window->limits.retries) {
        window->stats.lost++;
        take_off_wire(window, request);
        if (lane->device != 0 && lane->answers == request->answers_before)
            abandon_lane(window, lane);
        else
            review(window, lane);
        finish(window, request, (struct smp_result){.outcome = SMP_LOST, .now = now});
    } else if (window->holding && request->smp.method == METHOD_SET) {
        move(window, request, &window->parked);
    } else {
        window->stats.retried++;
        try_once(window, request, request->tid % WINDOW_SLOTS, now);
    }
}

static usec_t first_due(const struct request *list)
{
    return list ? list->due : NEVER;
}

usec_t window_step(struct window *window, usec_t now)
{
    while (first_due(window->prompt) <= now)
        become_overdue(window, window->prompt, now);
    while (first_due(window->overdue) <= now)
        move(window, window->overdue, &window->failed);
    while (first_due(window->slow) <= now)
        move(window, window->slow, &window->failed);
    while (window->failed)
        retry_or_give_up(window, shift(&window->failed), now);
    while (window->abandoned)
        finish(window, shift(&window->abandoned),
               (struct smp_result){.outcome = SMP_LOST, .abandoned = true, .now = now});
    launch(window, now);
    return MIN(first_due(window->prompt), MIN(first_due(window->overdue), first_due(window->slow)));
}

const struct window_stats *window_stats(const struct window *window)
{
    return &window->stats;
}
