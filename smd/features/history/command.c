/* `smctl events`: the history, from this node's replica. */
#include "smd/control/walk.h"
#include "smd/features/history/events.h"

static json_t *describe(const struct event *event)
{
    json_t *row = json_object();

    put_number(row, "number", event->number);
    put(row, "time_ms", json_integer(event->time_ms));
    put_text(row, "node", event->node);
    put_text(row, "level", level_name(event->level));
    put_text(row, "text", event->text);
    return row;
}

static void run(struct call *call)
{
    uint64_t last = events_last(call->fabric);
    uint64_t after = (uint64_t)json_integer_value(json_object_get(call->arguments, "after"));
    json_t *rows = json_array();

    for (uint64_t back = MIN(last - MIN(after, last), EVENTS_MAX); back > 0; back--) {
        const struct event *event = events_at(call->fabric, last + 1 - back);

        if (event)
            add_row(call, rows, describe(event));
    }
    call_done(call, json_pack("{s:o, s:I}", "events", rows, "last", (json_int_t)last));
}

const struct command events_command = {
    .name = "events",
    .run = run,
    .reads_replica = true,
};
