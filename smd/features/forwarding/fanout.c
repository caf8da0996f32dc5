#include "smd/features/forwarding/fanout.h"

#define TURNS_PER_SWITCH 2

static void transfer_done(void *context, const struct transfer *transfer)
{
    struct fanout *fanout = context;

    fanout->in_flight--;
    fanout->work->done(fanout->context, transfer);
    fanout->turns[fanout->waiting++] = transfer->at;
}

void fanout_start(struct fanout *fanout, struct switches *switches, size_t switch_count,
                  const struct fanout_work *work, void *context)
{
    size_t capacity = switch_count * TURNS_PER_SWITCH;

    *fanout = (struct fanout){
        .client = {switches, fanout, transfer_done},
        .work = work,
        .context = context,
        .turns = xreallocarray(fanout->turns, capacity, sizeof(*fanout->turns)),
        .waiting = capacity,
    };
    for (size_t i = 0; i < capacity; i++)
        fanout->turns[i] = (capacity - 1 - i) / TURNS_PER_SWITCH;
}

bool fanout_step(struct fanout *fanout)
{
    while (fanout->waiting && !window_is_full(fanout->client.switches->env->requests->window)) {
        uint32_t at = fanout->turns[--fanout->waiting];

        fanout->in_flight += fanout->work->next(fanout->context, &fanout->client, at);
    }
    return !fanout->waiting && !fanout->in_flight;
}

void fanout_destroy(struct fanout *fanout)
{
    free(fanout->turns);
}
