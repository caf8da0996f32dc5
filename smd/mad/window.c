#include "smd/mad/window.h"

#include <uthash.h>
#include <utlist.h>

#include "smd/config/policy.h"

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
#define FULL_DEVICES 64
#define FULL_REQUESTS 16384

struct pending {
    struct mad_request asked;
    struct queue *queue;     /* gone once the request is abandoned */
    uint64_t answers_before; /* its queue's count, when it first left */
    uint32_t first_tid, tid; /* an answer to any try counts */
    uint32_t try_tid;        /* of the latest try, not counting the early one */
    bool timed_out;          /* the kernel has given that try up, so its TID is free */
    unsigned tries;          /* without the early one */
    unsigned places;         /* that it takes at its device */
    usec_t due;
    struct pending **list;
    struct pending *prev, *next;
};

/* The requests to one device. Those to devices that are not known yet share queue 0. */
struct queue {
    uint64_t device;
    struct pending *waiting;
    unsigned places; /* taken at the device */
    uint64_t answers;
    bool ready;
    struct queue *prev, *next;
    UT_hash_handle hh;
};

struct window {
    const struct fabric *fabric;
    struct mad_sender sender;
    bool is_guest;
    struct window_stats stats;
    bool holding;

    struct queue *queues;
    struct queue *ready; /* those that may send, in turn */
    unsigned ready_count;
    size_t queued;

    /* On the wire. The first three are in order of `due`. */
    struct pending *prompt, *overdue, *slow;
    struct pending *failed; /* to be tried again, or given up, at the next step */
    struct pending *parked; /* Sets whose retry is held */
    struct pending *abandoned;
    struct pending *slots[WINDOW_SLOTS];
    unsigned on_wire, prompt_count, prompt_unknown;
    unsigned next_slot;
    uint32_t first_tid, serial;
    uint64_t finished;

    unsigned limit;
    unsigned clean_answers; /* since the limit last moved */
    usec_t calm_at;         /* losses before this belong to the last burst */
};

struct window *window_new(const struct fabric *fabric, struct mad_sender sender, uint32_t first_tid,
                          bool is_guest)
{
    struct window window = {fabric, sender, is_guest, .first_tid = first_tid, .limit = LIMIT_START};

    return xmemdup(&window, sizeof(window));
}

/* 0 if the limit adapts. */
static unsigned fixed_limit(const struct window *window)
{
    return window->is_guest ? GUEST_SMPS : window->fabric->policy->max_wire_smps;
}

static usec_t timeout(const struct window *window, bool slow)
{
    const struct policy *policy = window->fabric->policy;

    return MAX(policy->transaction_timeout, slow ? policy->long_transaction_timeout : 0) * MSEC;
}

/* What waited behind a slow request would time out, and make its device seem dead. A guest leaves
 * one place to the other manager. */
static unsigned places_for(const struct window *window, const struct pending *request)
{
    return request->asked.smp.slow || window->is_guest ? DEVICE_LIMIT : 1;
}

static bool may_send(const struct window *window, const struct queue *queue)
{
    if (!queue->waiting || (window->holding && queue->waiting->asked.smp.method == METHOD_SET))
        return false;
    /* Probes may all end at one device, so few go at once. */
    if (queue->device == 0)
        return window->prompt_unknown < MAX(window->limit / 4, DEVICE_LIMIT);
    return queue->places + places_for(window, queue->waiting) <= DEVICE_LIMIT;
}

static void set_ready(struct window *window, struct queue *queue, bool ready)
{
    if (ready && !queue->ready) {
        DL_APPEND(window->ready, queue);
        window->ready_count++;
    } else if (!ready && queue->ready) {
        DL_DELETE(window->ready, queue);
        window->ready_count--;
    }
    queue->ready = ready;
}

/* After any change to a queue. Frees it if it is empty. */
static void review(struct window *window, struct queue *queue)
{
    set_ready(window, queue, may_send(window, queue));
    if (!queue->waiting && queue->places == 0) {
        assert(window->queues);
        HASH_DEL(window->queues, queue);
        free(queue);
    }
}

static struct queue *find_queue(const struct window *window, uint64_t device)
{
    struct queue *queue;

    HASH_FIND(hh, window->queues, &device, sizeof(device), queue);
    return queue;
}

/* Moves a request to the end of another list, or with NULL off all of them. */
static void move(struct window *window, struct pending *request, struct pending **list)
{
    unsigned change = (unsigned)(list == &window->prompt) - (request->list == &window->prompt);

    window->prompt_count += change;
    if (change && request->asked.device == 0)
        window->prompt_unknown += change;
    if (request->list)
        DL_DELETE(*request->list, request);
    if (list)
        DL_APPEND(*list, request);
    request->list = list;
}

void window_submit(struct window *window, const struct mad_request *request)
{
    uint64_t device = request->device;
    struct queue *queue = find_queue(window, device);

    if (!queue) {
        queue = xmemdup(&(struct queue){.device = device}, sizeof(*queue));
        HASH_ADD(hh, window->queues, device, sizeof(device), queue);
    }
    move(window,
         xmemdup(&(struct pending){.asked = *request, .queue = queue}, sizeof(struct pending)),
         &queue->waiting);
    window->queued++;
    set_ready(window, queue, may_send(window, queue));
}

bool window_is_full(const struct window *window)
{
    return window->ready_count >= FULL_DEVICES || window->queued >= FULL_REQUESTS;
}

void window_hold_sets(struct window *window, bool hold)
{
    if (window->holding == hold)
        return;
    window->holding = hold;
    for (struct queue *queue = window->queues; queue; queue = queue->hh.next)
        set_ready(window, queue, may_send(window, queue));
    while (!hold && window->parked)
        move(window, window->parked, &window->failed);
}

static void take_off_wire(struct window *window, struct pending *request)
{
    move(window, request, NULL);
    window->slots[request->tid % WINDOW_SLOTS] = NULL;
    window->on_wire--;
    request->queue->places -= request->places;
}

/* Takes the head of a list. */
static struct pending *shift(struct pending **list)
{
    struct pending *request = *list;

    DL_DELETE(*list, request);
    request->list = NULL;
    return request;
}

void window_abandon(struct window *window, uint64_t device)
{
    struct queue *queue = find_queue(window, device);

    if (!queue)
        return;
    for (unsigned i = 0; i < WINDOW_SLOTS && queue->places > 0; i++) {
        struct pending *request = window->slots[i];

        if (request && request->queue == queue) {
            take_off_wire(window, request);
            move(window, request, &window->abandoned);
        }
    }
    for (; queue->waiting; window->queued--)
        move(window, shift(&queue->waiting), &window->abandoned);
    review(window, queue);
}

/* Frees the requests of a list that are the owner's, or with NULL all. Returns how many. */
static size_t drop(struct pending **list, const void *owner)
{
    struct pending *request, *next;
    size_t count = 0;

    DL_FOREACH_SAFE (*list, request, next) {
        if (owner && request->asked.owner != owner)
            continue;
        DL_DELETE(*list, request);
        free(request);
        count++;
    }
    return count;
}

void window_cancel(struct window *window, const void *owner)
{
    struct queue *queue, *next;

    for (unsigned i = 0; i < WINDOW_SLOTS; i++) {
        struct pending *request = window->slots[i];

        if (request && (!owner || request->asked.owner == owner)) {
            take_off_wire(window, request);
            free(request);
        }
    }
    HASH_ITER (hh, window->queues, queue, next) {
        window->queued -= drop(&queue->waiting, owner);
        review(window, queue);
    }
    drop(&window->abandoned, owner);
}

void window_free(struct window *window)
{
    window_cancel(window, NULL);
    free(window);
}

static uint32_t new_tid(struct window *window, struct pending *request, unsigned slot)
{
    request->tid = window->first_tid + (++window->serial * WINDOW_SLOTS + slot) % TID_SPAN;
    return request->tid;
}

static void transmit(struct window *window, const struct pending *request, uint32_t tid)
{
    window->stats.sent++;
    smp_send(&window->sender, &request->asked.smp, tid,
             (unsigned)(timeout(window, request->asked.smp.slow) / MSEC));
}

/*
 * The kernel drops an answer whose TID is not pending. So a retry keeps the TID where it can, or
 * a device that takes longer than the timeout would never be heard.
 */
static void try_once(struct window *window, struct pending *request, unsigned slot, usec_t now)
{
    request->tries++;
    request->due = now + timeout(window, false) / OVERDUE_DIVISOR;
    move(window, request, &window->prompt);
    if (!request->timed_out)
        request->try_tid = new_tid(window, request, slot);
    request->timed_out = false;
    transmit(window, request, request->try_tid);
}

static bool has_room(const struct window *window)
{
    if (fixed_limit(window))
        return window->on_wire < MIN(fixed_limit(window), WINDOW_SLOTS);
    return window->on_wire < WINDOW_SLOTS && window->prompt_count < window->limit;
}

static void launch(struct window *window, usec_t now)
{
    while (window->ready && has_room(window)) {
        struct queue *queue = window->ready;
        struct pending *request = queue->waiting;

        set_ready(window, queue, false);
        if (!may_send(window, queue))
            continue;
        while (window->slots[window->next_slot])
            window->next_slot = (window->next_slot + 1) % WINDOW_SLOTS;
        window->slots[window->next_slot] = request;
        window->queued--;
        window->on_wire++;
        request->places = places_for(window, request);
        queue->places += request->places;
        request->answers_before = queue->answers;
        try_once(window, request, window->next_slot, now);
        request->first_tid = request->tid;
        set_ready(window, queue, may_send(window, queue));
    }
}

static void finish(struct window *window, struct pending *request, struct mad_result result)
{
    window->finished++;
    if (!mad_request_end(window->fabric, &request->asked, result))
        window_submit(window, &request->asked);
    free(request);
}

/* Only a request that got through at last shows congestion: a dead device says nothing of it. */
static void adapt(struct window *window, usec_t now, bool was_dropped)
{
    if (was_dropped && now >= window->calm_at) {
        window->limit = MAX(window->limit / 2, LIMIT_LOW);
        window->calm_at = now + timeout(window, false);
        window->clean_answers = 0;
    } else if (!was_dropped && ++window->clean_answers >= window->limit * 4) {
        window->limit = MIN(window->limit + 1, LIMIT_HIGH);
        window->clean_answers = 0;
    }
}

static struct pending *match(const struct window *window, const uint8_t *mad)
{
    uint32_t tid = (uint32_t)ib_get(mad, MAD_TID_LOW);
    struct pending *request = window->slots[tid % WINDOW_SLOTS];

    if (!request || tid - window->first_tid >= TID_SPAN ||
        ib_get(mad, MAD_ATTRIBUTE) != request->asked.smp.attribute)
        return NULL;

    uint32_t span = (request->tid - request->first_tid) % TID_SPAN;
    return (tid - request->first_tid) % TID_SPAN <= span ? request : NULL;
}

void window_receive(struct window *window, usec_t now, const struct mad_in *mad)
{
    struct pending *request = match(window, mad->data);
    if (!request)
        return;

    struct queue *queue = request->queue;
    uint32_t tid = (uint32_t)ib_get(mad->data, MAD_TID_LOW);
    uint16_t status = (uint16_t)ib_get(mad->data, SMP_STATUS);
    if (mad->failed) {
        request->timed_out |= tid == request->try_tid;
        if (tid == request->try_tid && request->list != &window->parked) {
            move(window, request, &window->failed);
            review(window, queue);
        }
        return;
    }
    /* A busy device is asked again when the request falls due. */
    if (!mad_answers_smp(mad, &request->asked.smp) || status == STATUS_BUSY)
        return;

    adapt(window, now, request->tries > 1 || tid != request->first_tid);
    queue->answers++;
    take_off_wire(window, request);
    review(window, queue);
    finish(window, request,
           (struct mad_result){.outcome = status ? MAD_REFUSED : MAD_ANSWERED,
                               .status = status,
                               .data = mad->data + SMP_DATA_OFFSET,
                               .now = now});
}

/* The first copy may yet be at the device, so the second needs a place of its own there. */
static bool may_repeat_early(const struct window *window, const struct pending *request)
{
    return request->asked.smp.method == METHOD_GET && request->tries == 1 && !fixed_limit(window) &&
           window->fabric->policy->transaction_retries > 0 &&
           (request->asked.device == 0 || request->queue->places < DEVICE_LIMIT);
}

static void become_overdue(struct window *window, struct pending *request, usec_t now)
{
    /* Later than the kernel's timer, so that ours decides only if the kernel says nothing. */
    request->due = now + timeout(window, request->asked.smp.slow);
    move(window, request, request->asked.smp.slow ? &window->slow : &window->overdue);
    if (may_repeat_early(window, request)) {
        request->places++;
        request->queue->places++;
        window->stats.retried++;
        transmit(window, request, new_tid(window, request, request->tid % WINDOW_SLOTS));
    }
    review(window, request->queue);
}

static void retry_or_give_up(struct window *window, struct pending *request, usec_t now)
{
    struct queue *queue = request->queue;

    if (request->tries > window->fabric->policy->transaction_retries) {
        window->stats.lost++;
        take_off_wire(window, request);
        if (queue->device != 0 && queue->answers == request->answers_before)
            window_abandon(window, queue->device);
        else
            review(window, queue);
        finish(window, request, (struct mad_result){.outcome = MAD_LOST, .now = now});
    } else if (window->holding && request->asked.smp.method == METHOD_SET) {
        move(window, request, &window->parked);
    } else {
        window->stats.retried++;
        try_once(window, request, request->tid % WINDOW_SLOTS, now);
    }
}

static usec_t first_due(const struct pending *list)
{
    return list ? list->due : NEVER;
}

usec_t window_step(struct window *window, usec_t now)
{
    uint64_t finished = window->finished;
    bool was_full = window_is_full(window);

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
               (struct mad_result){.outcome = MAD_LOST, .abandoned = true, .now = now});
    launch(window, now);
    if (window->finished != finished || (was_full && !window_is_full(window)))
        return now;
    return MIN(first_due(window->prompt), MIN(first_due(window->overdue), first_due(window->slow)));
}

const struct window_stats *window_stats(const struct window *window)
{
    return &window->stats;
}
