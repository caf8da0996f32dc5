#include "smd/features/history/query.h"

#include "smd/control/list.h"
#include "smd/features/history/archive.h"
#include "smd/features/history/moment.h"
#include "smd/features/history/recorder.h"
#include "smd/features/history/told.h"

/* Bounds the size of a reply. */
#define GUIDS_PER_PART 2048

bool kind_is_of_hosts(const char *kind)
{
    return is_named(kind, "host");
}

static json_t *json_guids(const State__Event *event)
{
    json_t *guids = json_array();

    for (size_t i = 0; i < event->n_guids; i++)
        json_array_append_new(guids, json_hex(event->guids[i]));
    return guids;
}

static json_t *json_names(const struct control *control, const State__Event *event)
{
    json_t *names = json_array();

    for (size_t i = 0; i < event->n_guids; i++)
        json_array_append_new(names, json_text(told_name(control, event->guids[i]).text));
    return names;
}

static json_t *json_moment(const State__Event *event, bool is_known, int64_t offset_us)
{
    /* Unsigned, so that a peer's absurd time cannot overflow. */
    uint64_t time_ms = (uint64_t)event->time_ms + (uint64_t)(offset_us / MSEC);

    return is_known ? json_integer((json_int_t)time_ms) : json_null();
}

static json_t *json_timeline(const State__Event *event)
{
    const State__Timeline *times = event->timeline;

    if (!times)
        return json_null();

    json_t *timeline = json_object();
    put(timeline, "master_lost_ms",
        json_moment(event, times->has_master_lost_us, times->master_lost_us));
    put(timeline, "noticed_ms", json_moment(event, true, times->noticed_us));
    put(timeline, "took_over_ms", json_moment(event, true, 0));
    put(timeline, "hosts_moved_ms",
        json_moment(event, times->has_hosts_moved_us, times->hosts_moved_us));
    put(timeline, "finished_ms", json_moment(event, times->has_finished_us, times->finished_us));
    return timeline;
}

static void event_columns(struct row *row, const void *item)
{
    const State__Event *event = item;

    COLUMN(row, "number", NULL, json_integer((json_int_t)event->number));
    COLUMN(row, "time_ms", NULL, json_integer(event->time_ms));
    COLUMN(row, "node", NULL, json_text(event->node));
    COLUMN(row, "level", NULL, json_text(level_name(event->level)));
    COLUMN(row, "text", NULL, json_text(event->text));
    COLUMN(row, "kind", NULL, json_text(event_kind(event)));
    COLUMN(row, "guids", NULL, json_guids(event));
    COLUMN(row, "names", NULL, json_names(row->call->control, event));
    COLUMN(row, "timeline", NULL, json_timeline(event));
}

static bool begin(struct call *call, struct event_query *query)
{
    const char *since = call_text(call, "since"), *after_text = call_text(call, "after");
    uint64_t after = (uint64_t)number_of(call->arguments, "after");
    struct error error;

    query->since_ms = INT64_MIN;
    if (since && !moment_parse(since, history_clock(call->control), NULL, &query->since_ms, &error))
        return call_fail(call, "%s", error.text);
    if (after_text && !parse_number(after_text, &after))
        return call_fail(call, "\"%.64s\" is not the number of an event", after_text);
    query->last = events_last(call->fabric);
    query->searched = query->last + 1;
    query->first = MIN(after, query->last) + 1;
    if (since) {
        uint64_t first = events_first_since(call->fabric, query->since_ms);

        query->first = MAX(query->first, first);
    }
    query->room[0] = query->room[1] =
        since || json_object_get(call->arguments, "after") ? SIZE_MAX : EVENTS_LISTED_MAX;
    list_check_filter(call, event_columns);
    return call->stage == CALL_RUN;
}

static bool passes_filter(struct call *call, const State__Event *event)
{
    if (!call_text(call, "filter"))
        return true;

    json_t *ignored = json_array();
    bool passes = filter_add(call, ignored, list_row(call, event_columns, event));
    json_decref(ignored);
    return passes;
}

static void consider(struct call *call, struct event_query *query, const State__Event *event)
{
    size_t *room = &query->room[kind_is_of_hosts(event_kind(event))];

    if (event->time_ms < query->since_ms || (!*room && query->more) || !passes_filter(call, event))
        return;
    query->more |= !*room;
    if (!*room)
        return;
    --*room;
    query->found = grow(query->found, &query->capacity, query->count + 1, sizeof(*query->found));
    query->found[query->count++] = event->number;
}

static void finish(struct call *call, const struct event_query *query, json_t *result)
{
    int64_t kept_since = events_kept_since(call->fabric);
    struct error why;

    put_number(result, "last", query->last);
    put_flag(result, "more", query->more);
    put(result, "kept_since_ms", kept_since ? json_integer(kept_since) : json_null());
    put_text(result, "limited",
             fabric_may_use(call->fabric, &archive_table, &why) ? NULL : why.text);
    call_done(call, result);
}

void events_run(struct call *call)
{
    struct event_query *query = call->state;
    struct slice slice = {0};
    size_t guids = 0;

    if (call->round == 0 && !begin(call, query))
        return;
    while (query->searched && slice_has_time(&slice)) {
        const State__Event *event = events_before(call->fabric, query->searched);

        query->searched = event && event->number >= query->first ? event->number : 0;
        if (query->searched)
            consider(call, query, event);
    }

    json_t *rows = json_array(), *part = json_pack("{s:o}", "events", rows);
    while (!query->searched && query->count && guids < GUIDS_PER_PART &&
           part_has_room(rows, &slice)) {
        uint64_t number = query->found[--query->count];
        const State__Event *event = events_before(call->fabric, number + 1);

        if (event && event->number == number) {
            json_array_append_new(rows, list_row(call, event_columns, event));
            guids += event->n_guids;
        }
    }
    if (query->searched || query->count)
        call_part(call, part);
    else
        finish(call, query, part);
}

void events_release(void *state)
{
    free(((struct event_query *)state)->found);
}
