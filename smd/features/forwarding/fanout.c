#include "smd/features/forwarding/fanout.h"

#define TURNS_PER_SWITCH 2

static void take_next_turn(void *context, const struct transfer *transfer)
{
    struct fanout *fanout = context;

    fanout->in_flight--;
    fanout->done(fanout->context, transfer);
    fanout->turns[fanout->waiting++] = transfer->at;
}

void fanout_start(struct fanout *fanout, struct switches *switches, size_t switch_count,
                  fanout_next *next, transfer_done *done, void *context)
{
    size_t capacity = switch_count * TURNS_PER_SWITCH;

    *fanout = (struct fanout){
        .client = {switches, fanout, take_next_turn},
        .next = next,
        .done = done,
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

        fanout->in_flight += fanout->next(fanout->context, &fanout->client, at);
    }
    return !fanout->waiting && !fanout->in_flight;
}

void fanout_destroy(struct fanout *fanout)
{
    free(fanout->turns);
}
