#include "smd/features/history/lookout.h"

#include "base/slice.h"
#include "smd/control/last_seen.h"
#include "smd/features/history/falls.h"
#include "smd/features/history/incidents.h"

/* The parts of one incident are seen one after another. */
#define QUIET (2 * SECOND)
#define DELAY_MAX (10 * SECOND)
#define LOOK_INTERVAL (100 * MSEC)
/* For this long, a takeover or a repair has the master to itself. */
#define HEAD_START SECOND
#define FLAPPING_HOST_DELAY_MS ((int64_t)10 * 60 * 1000)

/* The work of one turn, in ports. It keeps a batch well within one delta. */
#define BATCH_MAX 4096
#define NODE_COST 7

static struct lookout *lookout_of(const struct control *control)
{
    return &history_of(control)->lookout;
}

/* Fills in `last_seen`, for a member that has started since the node left. */
static void recall(struct control *control, uint64_t guid, const State__ToldNode *known)
{
    struct last_seen_port seen = {.port_guid = guid, .node_guid = guid};

    memcpy(seen.description, known->description, strlen(known->description));
    if (known->is_switch && !known->present)
        last_seen_recall(control->last_seen, &seen);
    for (size_t i = 0; !known->is_switch && i < known->n_ports; i++) {
        seen.port_guid = known->ports[i]->guid;
        seen.number = (uint8_t)known->ports[i]->number;
        seen.peer_guid = known->ports[i]->peer_guid;
        seen.peer_number = (uint8_t)known->ports[i]->peer_number;
        if (!known->ports[i]->up)
            last_seen_recall(control->last_seen, &seen);
    }
}

static bool awaits_sharing(const struct control *control, uint64_t guid)
{
    return lookout_of(control)->shares && guid_table_find(&history_of(control)->unshared, guid);
}

static void review(struct control *control, uint64_t guid)
{
    struct lookout *lookout = lookout_of(control);
    struct untold *untold = guid_table_find(&lookout->untold, guid);
    const State__ToldNode *known = told_node(control, guid);
    bool changed =
        guid != TOLD_START && (node_has_changed(control, guid) || awaits_sharing(control, guid));

    if (known)
        recall(control, guid, known);
    lookout->stirred |= changed;
    if (changed && !untold) {
        untold = xmemdup(&(struct untold){guid, history_clock(control)}, sizeof(*untold));
        guid_table_add(&lookout->untold, guid, untold);
    } else if (untold && !changed) {
        guid_table_remove(&lookout->untold, guid, untold);
        free(untold);
    }
}

static bool may_share(const struct control *control)
{
    return fabric_may_use(control->fabric, &told_nodes_table, NULL);
}

static void on_record(void *control, uint8_t table, const uint8_t *key, bool erased)
{
    /* What record_format_max erases is not new to the fabric, so the noting starts again. */
    if (table == TABLE_TOLD_NODES && erased && !may_share(control))
        told_drop_unshared(control, TOLD_START);
    if (table == TABLE_TOLD_NODES && !erased)
        told_drop_unshared(control, ib_get(key, KEY_GUID));
    if (table == TABLE_TOLD_NODES || table == TABLE_NODES)
        review(control, ib_get(key, KEY_GUID));
}

static void begin_review(struct control *control)
{
    struct lookout *lookout = lookout_of(control);

    free(lookout->queue);
    lookout->queue = told_guids(control, &lookout->queued);
    lookout->tells = false;
}

/* Adapters go last in the queue, and so are taken first. */
static void begin_telling(struct control *control)
{
    struct lookout *lookout = lookout_of(control);
    size_t switches = 0, adapters = lookout->queued = lookout->untold.count;

    lookout->queue = xreallocarray(lookout->queue, lookout->queued, sizeof(*lookout->queue));
    for (size_t i = 0; i < lookout->untold.capacity; i++) {
        uint64_t guid = lookout->untold.slots[i].guid;

        if (lookout->untold.slots[i].item)
            lookout->queue[told_is_switch(control, guid) ? switches++ : --adapters] = guid;
    }
    lookout->tells = true;
    lookout->first_stir = NEVER;
}

static bool has_started(const struct control *control)
{
    return told_node(control, TOLD_START);
}

/* A flapping host waits, or one bad cable would push out all other hosts' events within days. */
static bool is_put_off(const struct control *control, const struct untold *untold)
{
    int64_t waited_ms = history_clock(control) - untold->since_ms;

    return waited_ms >= 0 && waited_ms < FLAPPING_HOST_DELAY_MS &&
           !told_is_switch(control, untold->guid) &&
           falls_are_constant(control, told_node(control, untold->guid));
}

/* The first fabric is noted without a word, and so is everything on a standby. */
static void tell_batch(struct control *control)
{
    struct lookout *lookout = lookout_of(control);
    struct changes changes = {0};
    struct draft start;

    for (unsigned cost = 0; lookout->queued && cost < BATCH_MAX; cost += NODE_COST) {
        uint64_t guid = lookout->queue[--lookout->queued];
        const struct untold *untold = guid_table_find(&lookout->untold, guid);

        if (untold && !is_put_off(control, untold))
            cost += changes_take(control, *untold, &changes);
        review(control, guid);
    }
    if (has_started(control) && manager_may_write(control->env.manager))
        incidents_tell(control, &changes);
    changes_free(&changes);
    if (lookout->queued)
        return;
    draft_begin(&start, NULL, 0);
    if (!has_started(control) || awaits_sharing(control, TOLD_START))
        told_put(control, TOLD_START, &start);
    told_prune(control);
}

/* Returns when the next walk is due. No work is added to a takeover. */
static usec_t next_walk(const struct control *control, usec_t now,
                        const struct manager_status *status)
{
    const struct lookout *lookout = lookout_of(control);

    if (!status->master || !status->hosts_moved ||
        (status->tenure_age < HEAD_START && has_started(control)))
        return next_multiple(now, LOOK_INTERVAL);
    if (now - MIN(now, lookout->first_stir) >= DELAY_MAX)
        return now;
    if (status->busy)
        return next_multiple(now, LOOK_INTERVAL);
    if (!has_started(control))
        return now;
    return MIN(lookout->last_stir + QUIET, MIN(now, lookout->first_stir) + DELAY_MAX);
}

static bool awaits_repair(const struct control *control, const struct fallen *fallen, usec_t now)
{
    struct manager_status status;

    if (lookout_of(control)->queued || now - fallen->first_at >= HEAD_START)
        return false;
    manager_status(control->env.manager, now, &status);
    return status.busy;
}

static usec_t keep_up(struct control *control, usec_t now)
{
    struct lookout *lookout = lookout_of(control);
    const struct sm *sm = manager_sm(control->env.manager);
    bool leads = manager_may_write(control->env.manager);
    const struct fallen *fallen = sm && leads ? sm->state[FEATURE_HISTORY] : NULL;
    struct manager_status status;

    /* A master that is stalled or handing over must not pass over what it cannot tell. */
    if (!leads && (lookout->shares || (sm && sm->leading))) {
        lookout->queued = 0;
        lookout->due = LONG_AGO;
        return NEVER;
    }
    if (fallen && fallen->count && has_started(control)) {
        if (awaits_repair(control, fallen, now))
            return next_multiple(now, LOOK_INTERVAL);
        return falls_note(control) ? now + MSEC : now;
    }
    if (lookout->queued) {
        tell_batch(control);
        return now;
    }
    if (!lookout->untold.count)
        return NEVER;
    if (now >= lookout->due) {
        manager_status(control->env.manager, now, &status);
        lookout->due = next_walk(control, now, &status);
    }
    if (now >= lookout->due)
        begin_telling(control);
    return MAX(now, lookout->due);
}

usec_t lookout_step(struct control *control, usec_t now)
{
    struct lookout *lookout = lookout_of(control);
    bool shares = may_share(control);

    if (!lookout->open) {
        lookout->watcher = (struct fabric_watcher){.context = control, .changed = on_record};
        lookout->first_stir = NEVER;
        lookout->due = LONG_AGO;
        fabric_watch(control->fabric, &lookout->watcher);
    }
    if (!lookout->open || shares != lookout->shares)
        begin_review(control);
    lookout->open = true;
    lookout->shares = shares;
    for (struct slice slice = {0}; !lookout->tells && lookout->queued && slice_has_time(&slice);)
        review(control, lookout->queue[--lookout->queued]);
    if (!lookout->untold.count) {
        lookout->first_stir = NEVER;
    } else if (lookout->stirred) {
        lookout->first_stir = MIN(lookout->first_stir, now);
        lookout->last_stir = now;
    }
    lookout->stirred = false;
    return !lookout->tells && lookout->queued ? now : keep_up(control, now);
}

void lookout_close(struct control *control)
{
    struct lookout *lookout = lookout_of(control);

    if (lookout->open)
        fabric_unwatch(control->fabric, &lookout->watcher);
    guid_table_free_all(&lookout->untold);
    free(lookout->queue);
}
