#include "smd/mad/request.h"

#include "smd/core/policy.h"
#include "smd/ib/attributes.h"

/* With the wrong key a Get is ignored at protection levels 2 and 3, and shows none at level 1. */
static bool key_may_be_wrong(const struct mad_request *request, const struct mad_result *result)
{
    if (request->fallback == M_KEY_ONLY_THIS || request->smp.method != METHOD_GET ||
        result->abandoned)
        return false;
    if (result->outcome == MAD_LOST)
        return true;
    return result->outcome == MAD_ANSWERED && request->fallback == M_KEY_UNTIL_SHOWN &&
           ib_get(result->data, PI_M_KEY) == 0 && ib_get(result->data, PI_M_KEY_PROTECTION) == 1;
}

/* A port that missed a change of M_Key still has an earlier one, so a Get is offered each. */
bool mad_request_end(const struct fabric *fabric, struct mad_request *request,
                     struct mad_result result)
{
    uint64_t keys[M_KEYS_MAX];
    size_t count = key_may_be_wrong(request, &result) ? fabric_m_keys(fabric, keys) : 0;

    if (!request->keys_tried)
        request->first_key = request->smp.m_key;
    while (request->keys_tried < count) {
        uint64_t key = keys[request->keys_tried++];

        if (key && key != request->first_key) {
            request->smp.m_key = key;
            return false;
        }
    }
    result.request = &request->smp;
    result.other_key = request->smp.m_key != request->first_key;
    result.device = request->device;
    result.tag = request->tag;
    request->callback(request->context, &result);
    return true;
}
