/* A request for a MAD's answer, and its result. requests.h takes them. */
#pragma once

#include "smd/core/fabric.h"
#include "smd/ib/smp.h"

/*
 * The upper half of all TIDs is for unqueued requests, whose SMPs leave by a kernel agent of their
 * own. In each half, the node and every guest on its port have a span.
 */
#define UNQUEUED_TIDS UINT32_C(0x80000000)
#define TID_SPAN (UINT32_C(1) << 28)

enum mad_outcome {
    MAD_ANSWERED,
    MAD_REFUSED, /* a status other than 0: a Set may have applied in part */
    MAD_LOST,    /* no answer after every retry: a Set may or may not have applied */
};

struct mad_result {
    enum mad_outcome outcome;
    uint16_t status;
    bool abandoned;                    /* lost without being given its retries */
    bool other_key;                    /* the M_Key in `request` is not the one that was given */
    const struct smp_request *request; /* as it was last sent, if it was an SMP */
    const uint8_t *data; /* an SMP's attribute, or any other answer whole; NULL if lost */
    uint64_t device;
    uint64_t tag;
    usec_t now;
    usec_t sent_at; /* of an unqueued request's last try */
};

/* Called once, and never from inside the call that took the request. It may submit or cancel
 * requests. */
typedef void mad_callback(void *context, const struct mad_result *result);

/* What becomes of a Get that may have had the wrong M_Key. */
enum m_key_fallback {
    M_KEY_ONLY_THIS,
    M_KEY_UNTIL_ANSWERED, /* the fabric's other keys are tried, each with all its retries */
    M_KEY_UNTIL_SHOWN,    /* also while an end port's PortInfo comes back with its key hidden */
};

struct mad_request {
    struct smp_request smp;
    enum m_key_fallback fallback;

    /*
     * For requests_submit: the node's GUID, or 0 if it is not known yet. Requests to one device
     * leave in order, but two may be on the wire together. A slow one goes alone.
     */
    uint64_t device;

    /* For requests_send, which can also take a LID-routed MAD of any class in place of `smp`. */
    const uint8_t *mad;
    struct mad_address to;
    usec_t timeout; /* for which the kernel awaits the answer to each try */
    unsigned retries;
    usec_t patience; /* if set, a try is lost only after this long, whatever the kernel says */

    const void *owner; /* for requests_cancel */
    mad_callback *callback;
    void *context;
    uint64_t tag;

    /* The layer's own. */
    uint64_t first_key;
    unsigned keys_tried;
};

/* Clears a MAD, and fills in all of its header but the TID. */
static inline void mad_begin(uint8_t *mad, uint8_t class, uint8_t class_version, uint8_t method,
                             uint16_t attribute)
{
    memset(mad, 0, MAD_SIZE);
    ib_set(mad, MAD_BASE_VERSION, 1);
    ib_set(mad, MAD_CLASS, class);
    ib_set(mad, MAD_CLASS_VERSION, class_version);
    ib_set(mad, MAD_METHOD, method);
    ib_set(mad, MAD_ATTRIBUTE, attribute);
}

/* For the layer: whether the MAD, whose TID is the request's, brings the SMP's whole attribute. */
static inline bool mad_answers_smp(const struct mad_in *mad, const struct smp_request *request)
{
    return ib_get(mad->data, MAD_METHOD) == METHOD_GET_RESPONSE &&
           ib_get(mad->data, MAD_ATTRIBUTE) == request->attribute &&
           mad->size >= SMP_DATA_OFFSET + SMP_DATA_SIZE;
}

/* For the layer: gives the result to the callback. Returns false instead if the request now has
 * another M_Key, and must be sent again. */
bool mad_request_end(const struct fabric *fabric, struct mad_request *request,
                     struct mad_result result);
