#include "smd/features/forwarding/lanes.h"

#define TURNS_PER_SWITCH 2

static void transfer_done(void *context, uint32_t at, const struct smp_request *request,
                          const uint8_t *data)
{
    struct lanes *lanes = context;

    lanes->in_flight--;
    lanes->work->done(lanes->context, at, request, data);
    lanes->turns[lanes->waiting++] = at;
}

void lanes_start(struct lanes *lanes, struct switches *switches, size_t switch_count,
                 const struct lane_work *work, void *context)
{
    size_t capacity = switch_count * TURNS_PER_SWITCH;

    *lanes = (struct lanes){
        .client = {switches, lanes, transfer_done},
        .work = work,
        .context = context,
        .turns = xreallocarray(lanes->turns, capacity, sizeof(*lanes->turns)),
        .waiting = capacity,
    };
    for (size_t i = 0; i < capacity; i++)
        lanes->turns[i] = (capacity - 1 - i) / TURNS_PER_SWITCH;
}

bool lanes_step(struct lanes *lanes)
{
    while (lanes->waiting && !window_is_full(lanes->client.switches->env->requests->window)) {
        uint32_t at = lanes->turns[--lanes->waiting];

        lanes->in_flight += lanes->work->next(lanes->context, &lanes->client, at);
    }
    return !lanes->waiting && !lanes->in_flight;
}

void lanes_destroy(struct lanes *lanes)
{
    free(lanes->turns);
}
