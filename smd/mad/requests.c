#include "smd/mad/requests.h"

#include "smd/config/policy.h"

/* The node's own TIDs are in the first span. */
#define GUEST_SPANS (UNQUEUED_TIDS / TID_SPAN - 1)

struct requests *requests_new(const struct fabric *fabric, struct mad_sender sender, unsigned guest)
{
    struct requests *requests = xcalloc(1, sizeof(*requests));
    uint32_t first_tid = guest ? (1 + guest % GUEST_SPANS) * TID_SPAN : 0;

    requests->fabric = fabric;
    requests->is_guest = guest != 0;
    requests->window = window_new(fabric, sender, first_tid);
    requests->unqueued = (struct unqueued){
        .fabric = fabric, .sender = sender, .first_tid = UNQUEUED_TIDS + first_tid};
    return requests;
}

void requests_free(struct requests *requests)
{
    unqueued_abandon(&requests->unqueued);
    window_free(requests->window);
    health_forget_all(&requests->health);
    free(requests);
}

void requests_submit(struct requests *requests, struct mad_request *request)
{
    request->first_key = request->smp.m_key;
    window_submit(requests->window, request);
}

void requests_send(struct requests *requests, usec_t now, struct mad_request *request)
{
    request->first_key = request->smp.m_key;
    unqueued_send(&requests->unqueued, now, request);
}

void requests_cancel(struct requests *requests, const void *owner)
{
    window_cancel(requests->window, owner);
    unqueued_cancel(&requests->unqueued, owner);
}

void requests_receive(struct requests *requests, usec_t now, const struct mad_in *mad)
{
    if (ib_get(mad->data, MAD_TID_LOW) >= UNQUEUED_TIDS)
        unqueued_receive(&requests->unqueued, now, mad);
    else if (ib_get(mad->data, MAD_CLASS) == CLASS_SMP_DIRECTED)
        window_receive(requests->window, now, mad);
}

static struct window_limits limits_of(const struct policy *policy, bool is_guest)
{
    return (struct window_limits){
        .max_outstanding = is_guest ? GUEST_SMPS : policy->max_wire_smps,
        .timeout = policy->transaction_timeout * MSEC,
        .retries = policy->transaction_retries,
        .long_timeout = policy->long_transaction_timeout * MSEC,
        .shared = is_guest,
    };
}

usec_t requests_step(struct requests *requests, usec_t now)
{
    window_configure(requests->window, limits_of(requests->fabric->policy, requests->is_guest));

    usec_t unqueued_due = unqueued_step(&requests->unqueued, now);
    usec_t window_due = window_step(requests->window, now);
    return MIN(unqueued_due, window_due);
}
