#include "smd/mad/unqueued.h"

#include <utlist.h>

#include "smd/mad/m_keys.h"

/* Our timer is later than the kernel's by this part, and decides only if the kernel says nothing.
 */
#define MARGIN_DIVISOR 8

struct awaited {
    struct mad_request asked;
    _Alignas(8) uint8_t mad[MAD_SIZE]; /* the copy that `asked.mad` points to */
    uint32_t tid;
    unsigned tries;
    usec_t sent_at, due;
    struct awaited *prev, *next;
};

static uint32_t new_tid(struct unqueued *unqueued)
{
    return unqueued->first_tid + ++unqueued->serial % TID_SPAN;
}

static void transmit(const struct unqueued *unqueued, struct awaited *request)
{
    const struct mad_request *asked = &request->asked;
    unsigned timeout_ms = (unsigned)(asked->timeout / MSEC);

    if (!asked->mad) {
        smp_send(&unqueued->sender, &asked->smp, request->tid, timeout_ms);
        return;
    }
    ib_set(request->mad, MAD_TID, request->tid);
    unqueued->sender.send(unqueued->sender.context, &asked->to, request->mad, MAD_SIZE, timeout_ms);
}

static void try_once(struct unqueued *unqueued, struct awaited *request, usec_t now)
{
    const struct mad_request *asked = &request->asked;
    struct awaited *before = unqueued->awaited ? unqueued->awaited->prev : NULL;

    request->tries++;
    request->sent_at = now;
    request->due = now + MAX(asked->timeout + asked->timeout / MARGIN_DIVISOR, asked->patience);
    while (before && before->due > request->due)
        before = before == unqueued->awaited ? NULL : before->prev;
    DL_APPEND_ELEM(unqueued->awaited, before, request);
    transmit(unqueued, request);
}

void unqueued_send(struct unqueued *unqueued, usec_t now, const struct mad_request *asked)
{
    struct awaited *request = xcalloc(1, sizeof(*request));

    request->asked = *asked;
    request->tid = new_tid(unqueued);
    if (asked->mad)
        request->asked.mad = memcpy(request->mad, asked->mad, MAD_SIZE);
    if (asked->callback) {
        try_once(unqueued, request, now);
    } else {
        transmit(unqueued, request);
        free(request);
    }
}

void unqueued_cancel(struct unqueued *unqueued, const void *owner)
{
    struct awaited *request, *next;

    DL_FOREACH_SAFE (unqueued->awaited, request, next) {
        if (request->asked.owner == owner) {
            DL_DELETE(unqueued->awaited, request);
            free(request);
        }
    }
}

static void finish(struct unqueued *unqueued, struct awaited *request, struct mad_result result)
{
    DL_DELETE(unqueued->awaited, request);
    result.sent_at = request->sent_at;
    if (m_keys_fall_back(unqueued->fabric, &request->asked, &result))
        unqueued_send(unqueued, result.now, &request->asked);
    else
        mad_request_conclude(&request->asked, result);
    free(request);
}

/* A retry keeps the TID if the kernel has let go of it, so that a slow answer still counts. */
static void retry_or_give_up(struct unqueued *unqueued, struct awaited *request, usec_t now,
                             bool tid_is_free)
{
    if (request->tries > request->asked.retries) {
        finish(unqueued, request, (struct mad_result){.outcome = MAD_LOST, .now = now});
        return;
    }
    DL_DELETE(unqueued->awaited, request);
    if (!tid_is_free)
        request->tid = new_tid(unqueued);
    try_once(unqueued, request, now);
}

void unqueued_receive(struct unqueued *unqueued, usec_t now, const struct mad_in *mad)
{
    uint64_t class = ib_get(mad->data, MAD_CLASS), tid = ib_get(mad->data, MAD_TID_LOW);
    bool is_smp = class == CLASS_SMP_DIRECTED;
    uint16_t status = (uint16_t)ib_get(mad->data, is_smp ? SMP_STATUS : MAD_STATUS);
    struct awaited *request;

    DL_SEARCH_SCALAR(unqueued->awaited, request, tid, tid);
    if (!request ||
        class != (request->asked.mad ? ib_get(request->mad, MAD_CLASS) : CLASS_SMP_DIRECTED))
        return;
    if (mad->failed && !request->asked.patience)
        retry_or_give_up(unqueued, request, now, true);
    /* One who is busy is asked again when the request falls due. */
    else if (!mad->failed && status != STATUS_BUSY)
        finish(unqueued, request,
               (struct mad_result){.outcome = status ? MAD_REFUSED : MAD_ANSWERED,
                                   .status = status,
                                   .data = mad->data + (is_smp ? SMP_DATA_OFFSET : 0),
                                   .now = now});
}

usec_t unqueued_step(struct unqueued *unqueued, usec_t now)
{
    if (!unqueued->awaited || unqueued->awaited->due > now)
        return unqueued->awaited ? unqueued->awaited->due : NEVER;
    while (unqueued->awaited && unqueued->awaited->due <= now)
        retry_or_give_up(unqueued, unqueued->awaited, now, false);
    return now;
}

void unqueued_abandon(struct unqueued *unqueued)
{
    while (unqueued->awaited)
        finish(unqueued, unqueued->awaited,
               (struct mad_result){
                   .outcome = MAD_LOST, .abandoned = true, .now = unqueued->awaited->due});
}
