#include "smd/mad/requests.h"

#include <utlist.h>

/* The node's own TIDs are in the first span. */
#define GUEST_SPANS (UNQUEUED_TIDS / TID_SPAN - 1)

/* Our timer is later than the kernel's by this part, so it decides only if that says nothing. */
#define MARGIN_DIVISOR 8

/* A request that has left past the window. */
struct awaited {
    struct mad_request asked;
    _Alignas(8) uint8_t mad[MAD_SIZE]; /* the copy that `asked.mad` points to */
    uint32_t tid;
    unsigned tries;
    usec_t sent_at, due;
    struct awaited *prev, *next;
};

struct requests *requests_new(const struct fabric *fabric, struct mad_sender sender, unsigned guest)
{
    struct requests *requests = xcalloc(1, sizeof(*requests));

    requests->fabric = fabric;
    requests->sender = sender;
    requests->first_tid = guest ? (1 + guest % GUEST_SPANS) * TID_SPAN : 0;
    requests->window = window_new(fabric, sender, requests->first_tid, guest != 0);
    return requests;
}

void requests_submit(struct requests *requests, const struct mad_request *request)
{
    window_submit(requests->window, request);
}

static uint32_t new_tid(struct requests *requests)
{
    return UNQUEUED_TIDS + requests->first_tid + ++requests->serial % TID_SPAN;
}

static void transmit(const struct requests *requests, struct awaited *request)
{
    const struct mad_request *asked = &request->asked;
    unsigned timeout_ms = (unsigned)(asked->timeout / MSEC);

    if (!asked->mad) {
        smp_send(&requests->sender, &asked->smp, request->tid, timeout_ms);
        return;
    }
    ib_set(request->mad, MAD_TID, request->tid);
    requests->sender.send(requests->sender.context, &asked->to, request->mad, MAD_SIZE, timeout_ms);
}

static void try_once(struct requests *requests, struct awaited *request, usec_t now)
{
    const struct mad_request *asked = &request->asked;
    struct awaited *before = requests->awaited ? requests->awaited->prev : NULL;

    request->tries++;
    request->sent_at = now;
    request->due = now + MAX(asked->timeout + asked->timeout / MARGIN_DIVISOR, asked->patience);
    while (before && before->due > request->due)
        before = before == requests->awaited ? NULL : before->prev;
    DL_APPEND_ELEM(requests->awaited, before, request);
    transmit(requests, request);
}

void requests_send(struct requests *requests, usec_t now, const struct mad_request *asked)
{
    struct awaited *request = xcalloc(1, sizeof(*request));

    request->asked = *asked;
    request->tid = new_tid(requests);
    if (asked->mad)
        request->asked.mad = memcpy(request->mad, asked->mad, MAD_SIZE);
    if (asked->callback) {
        try_once(requests, request, now);
    } else {
        transmit(requests, request);
        free(request);
    }
}

void requests_cancel(struct requests *requests, const void *owner)
{
    struct awaited *request, *next;

    window_cancel(requests->window, owner);
    DL_FOREACH_SAFE (requests->awaited, request, next) {
        if (request->asked.owner == owner) {
            DL_DELETE(requests->awaited, request);
            free(request);
        }
    }
}

static void finish(struct requests *requests, struct awaited *request, struct mad_result result)
{
    DL_DELETE(requests->awaited, request);
    result.sent_at = request->sent_at;
    if (!mad_request_end(requests->fabric, &request->asked, result))
        requests_send(requests, result.now, &request->asked);
    free(request);
}

/* A retry keeps the TID if the kernel has let go of it, so that a slow answer still counts. */
static void retry_or_give_up(struct requests *requests, struct awaited *request, usec_t now,
                             bool tid_is_free)
{
    if (request->tries > request->asked.retries) {
        finish(requests, request, (struct mad_result){.outcome = MAD_LOST, .now = now});
        return;
    }
    DL_DELETE(requests->awaited, request);
    if (!tid_is_free)
        request->tid = new_tid(requests);
    try_once(requests, request, now);
}

void requests_receive(struct requests *requests, usec_t now, const struct mad_in *mad)
{
    uint64_t class = ib_get(mad->data, MAD_CLASS), tid = ib_get(mad->data, MAD_TID_LOW);
    bool is_smp = class == CLASS_SMP_DIRECTED;
    uint16_t status = (uint16_t)ib_get(mad->data, is_smp ? SMP_STATUS : MAD_STATUS);
    struct awaited *request;

    if (is_smp && tid < UNQUEUED_TIDS) {
        window_receive(requests->window, now, mad);
        return;
    }
    DL_SEARCH_SCALAR(requests->awaited, request, tid, tid);
    if (!request ||
        class != (request->asked.mad ? ib_get(request->mad, MAD_CLASS) : CLASS_SMP_DIRECTED))
        return;
    if (mad->failed && !request->asked.patience)
        retry_or_give_up(requests, request, now, true);
    /* One who is busy is asked again when the request falls due. */
    else if (!mad->failed && status != STATUS_BUSY &&
             (!is_smp || mad_answers_smp(mad, &request->asked.smp)))
        finish(requests, request,
               (struct mad_result){.outcome = status ? MAD_REFUSED : MAD_ANSWERED,
                                   .status = status,
                                   .data = mad->data + (is_smp ? SMP_DATA_OFFSET : 0),
                                   .now = now});
}

usec_t requests_step(struct requests *requests, usec_t now)
{
    usec_t due = requests->awaited ? MAX(requests->awaited->due, now) : NEVER;

    while (requests->awaited && requests->awaited->due <= now)
        retry_or_give_up(requests, requests->awaited, now, false);

    usec_t window_due = window_step(requests->window, now);
    return MIN(due, window_due);
}

void requests_free(struct requests *requests)
{
    while (requests->awaited)
        finish(requests, requests->awaited,
               (struct mad_result){
                   .outcome = MAD_LOST, .abandoned = true, .now = requests->awaited->due});
    window_free(requests->window);
    while (requests->health.devices)
        health_forget(&requests->health, requests->health.devices->id);
    free(requests);
}
