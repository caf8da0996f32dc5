#include "smd/features/history/takeovers.h"

#include <stdio.h>

#include "smd/features/history/recorder.h"
#include "smd/features/history/state.h"
#include "smd/topology/topology.h"

#define LOOK_INTERVAL (2 * MSEC)
/* One that takes longer is recorded as unfinished. */
#define PATIENCE (60 * SECOND)

static void record(struct control *control, usec_t now, const struct manager_status *status,
                   bool finished)
{
    State__Timeline timeline = STATE__TIMELINE__INIT;
    int64_t took_over_ms = history_clock(control) - (now - status->took_over_at) / MSEC;
    uint64_t guid = status->self->port_guid;
    char text[256];
    State__Event event =
        event_new(control, took_over_ms, finished ? LEVEL_NOTICE : LEVEL_WARNING, text);

    timeline.has_master_lost_us = status->master_lost_at <= status->noticed_at;
    timeline.master_lost_us = status->master_lost_at - status->took_over_at;
    timeline.noticed_us = status->noticed_at - status->took_over_at;
    timeline.has_hosts_moved_us = status->hosts_moved_at != NEVER;
    if (timeline.has_hosts_moved_us)
        timeline.hosts_moved_us = status->hosts_moved_at - status->took_over_at;
    timeline.has_finished_us = finished;
    timeline.finished_us = now - status->took_over_at;

    const struct port *port = topology_port(control->fabric->topology, guid);
    event.kind = "takeover";
    event.timeline = &timeline;
    event.guids = port ? &port->node->guid : &guid;
    event.n_guids = guid != 0;
    snprintf(text, sizeof(text), "takeover by %s%s: %s", control->name,
             finished ? "" : ", unfinished", history_of(control)->takeover.why);
    recorder_queue(control, now, &event);
}

usec_t takeovers_step(struct control *control, usec_t now)
{
    struct takeover *takeover = &history_of(control)->takeover;
    const struct sm *sm = manager_sm(control->env.manager);
    bool leads = sm && sm->leading, begins = leads && !takeover->was_leading;
    struct manager_status status;

    takeover->was_leading = leads;
    if (!begins && !takeover->running)
        return NEVER;
    manager_status(control->env.manager, now, &status);
    if (begins)
        memcpy(takeover->why, status.self->why, sizeof(takeover->why));

    bool finished = leads && status.hosts_moved && !status.busy && !status.in_doubt;
    takeover->running = leads && !finished && now - status.took_over_at < PATIENCE;
    if (takeover->running)
        return now + LOOK_INTERVAL;
    record(control, now, &status, finished);
    return NEVER;
}
