/*
 * A retrial reads a block and writes the same bytes back. That changes no route, so it can run
 * outside any pass, which would have to wait for its timeouts.
 */
#include "smd/features/forwarding/retrial.h"

static mad_callback answered;

/* To the window it is another device, so that a dropped Set holds up none of the switch's SMPs. */
static uint64_t lane_of(uint64_t guid)
{
    return ~guid;
}

static void submit(struct switches *switches, uint64_t guid, const struct smp_request *request)
{
    requests_submit(switches->env->requests, &(struct mad_request){
                                                 .smp = *request,
                                                 .device = lane_of(guid),
                                                 .owner = switches,
                                                 .callback = answered,
                                                 .context = switches,
                                                 .tag = guid,
                                             });
}

static void answered(void *context, const struct mad_result *result)
{
    struct switches *switches = context;
    struct switch_state *state = switches_find(switches, result->tag);
    struct smp_request request = *result->request;
    uint8_t table = table_of(request.attribute);

    switches->now = result->now;
    if (!state || !(state->on_retrial & table))
        return;
    if (request.method == METHOD_SET || result->outcome == MAD_LOST) {
        switches_retried(switches, state, table, result->outcome);
    } else if (result->outcome == MAD_REFUSED) {
        /* It will not show the block, so only a real write can tell. */
        switches_retried(switches, state, table, MAD_ANSWERED);
    } else {
        request.method = METHOD_SET;
        memcpy(request.data, result->data, SMP_DATA_SIZE);
        submit(switches, state->guid, &request);
    }
}

/* One that the switch lacks, if there is any. */
static uint32_t block_to_try(const struct switches *switches, const struct switch_state *state,
                             uint16_t attribute)
{
    const struct lft_record *record = forwarding_record(switches->env->fabric, state->guid);
    int block = -1;

    if (attribute == ATTR_MFT)
        block = BITS_FIRST(state->suspect);
    else if (record)
        block = BITS_FIRST(record->unsettled);
    return MAX(block, 0);
}

static void start(struct switches *switches, struct switch_state *state, uint16_t attribute)
{
    const struct forward_env *env = switches->env;
    uint8_t table = table_of(attribute);
    struct smp_request request = {
        .method = METHOD_GET,
        .attribute = attribute,
        .modifier = block_to_try(switches, state, attribute),
    };

    if (!(state->failing & table) || state->on_retrial & table)
        return;
    /* A write that is under way could be undone by the bytes that were read before it. */
    if (state->writes > 0 || !env->address(env->context, state->guid, &request)) {
        switches_ask_later(switches, state);
        return;
    }
    state->on_retrial |= table;
    submit(switches, state->guid, &request);
}

void retrial_start(struct switches *switches, struct switch_state *state)
{
    start(switches, state, ATTR_LFT);
    start(switches, state, ATTR_MFT);
}

void retrial_abandon(struct switches *switches, const struct switch_state *state)
{
    if (state->on_retrial)
        window_abandon(switches->env->requests->window, lane_of(state->guid));
}
