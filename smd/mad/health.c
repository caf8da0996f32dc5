#include "smd/mad/health.h"

#define BACKOFF_MEMORY (120 * SECOND)

/* A suspect most often answers at once. A silent device has had its chances. */
static const struct {
    usec_t first, longest;
} intervals[] = {
    [HEALTH_SUSPECT] = {100 * MSEC, 4 * SECOND},
    [HEALTH_SILENT] = {SECOND, 8 * SECOND},
};

void backoff_plan(struct backoff *backoff, usec_t now, usec_t first, usec_t longest)
{
    if (now - backoff->planned_at > BACKOFF_MEMORY)
        backoff->interval = 0;
    backoff->planned_at = now;
    backoff->interval = MIN(MAX(2 * backoff->interval, first), longest);
    backoff->at = now + backoff->interval;
}

void backoff_restart(struct backoff *backoff, usec_t now, usec_t first)
{
    *backoff = (struct backoff){MIN(backoff->at, now + first), first, now};
}

struct device_health *health_find(const struct health *health, struct device_id id)
{
    struct device_health *device;

    HASH_FIND(hh, health->devices, &id, sizeof(id), device);
    return device;
}

enum health_state health_of(const struct health *health, struct device_id id)
{
    const struct device_health *device = health_find(health, id);

    return device ? device->state : HEALTH_ANSWERING;
}

void health_ask_later(struct device_health *device, usec_t now)
{
    device->asked++;
    backoff_plan(&device->ask, now, intervals[device->state].first,
                 intervals[device->state].longest);
}

/* A device that is suspect again and again is asked ever more seldom. */
static void change(struct health *health, struct device_health *device, enum health_state state,
                   usec_t now)
{
    if (state == HEALTH_ANSWERING || device->state == HEALTH_ANSWERING)
        device->since = now;
    if (state == HEALTH_SILENT || device->state == HEALTH_SILENT)
        device->ask.interval = 0;
    device->state = state;
    device->ask.at = NEVER;
    device->asked = 0;
    device->change = ++health->changes;
}

void health_worsen(struct health *health, struct device_id id, enum health_state state, usec_t now)
{
    struct device_health *device = health_find(health, id);

    if (!device) {
        device = xmemdup(&(struct device_health){.id = id}, sizeof(*device));
        HASH_ADD(hh, health->devices, id, sizeof(id), device);
    }
    if (device->state < state) {
        change(health, device, state, now);
        health_ask_later(device, now);
    }
}

bool health_recover(struct health *health, struct device_id id, enum health_state state, usec_t now)
{
    struct device_health *device = health_find(health, id);

    if (!device || device->state != state)
        return false;
    change(health, device, HEALTH_ANSWERING, now);
    return true;
}

void health_forget(struct health *health, struct device_id id)
{
    struct device_health *device = health_find(health, id);

    if (device)
        HASH_DEL(health->devices, device);
    free(device);
}
