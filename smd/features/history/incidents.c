#include "smd/features/history/incidents.h"

#include <stdarg.h>

#include "base/compare.h"
#include "smd/control/render.h"
#include "smd/features/history/archive.h"
#include "smd/features/history/ports.h"
#include "smd/features/history/recorder.h"

/* What ends a list that is cut short always fits in this. */
#define TAIL_ROOM 64
#define ADAPTERS_NAMED_MAX 4

static const struct style {
    const char *kind, *words;
    enum log_level level;
    enum shelf shelf;
    unsigned apart; /* any more at once are summed up in one event */
} styles[CHANGE_KINDS] = {
    [SWITCH_GONE] = {"switch.gone", "switch gone", LEVEL_WARNING, SHELF_INCIDENTS, 8},
    [SWITCH_BACK] = {"switch.back", "switch back", LEVEL_NOTICE, SHELF_INCIDENTS, 8},
    [SWITCH_NEW] = {"switch.new", "new switch", LEVEL_NOTICE, SHELF_INCIDENTS, 8},
    [LINK_GONE] = {"link.down", "link down", LEVEL_WARNING, SHELF_LINKS, 3},
    [LINK_BACK] = {"link.up", "link up", LEVEL_NOTICE, SHELF_LINKS, 3},
    [LINK_NEW] = {"link.new", "new link", LEVEL_NOTICE, SHELF_LINKS, 3},
    [LINK_FELL] = {"link.reset", "link reset", LEVEL_NOTICE, SHELF_LINKS, 3},
    [HOST_GONE] = {"host.gone", "adapter gone", LEVEL_NOTICE, SHELF_HOSTS, 1},
    [HOST_BACK] = {"host.back", "adapter back", LEVEL_NOTICE, SHELF_HOSTS, 1},
    [HOST_NEW] = {"host.new", "new adapter", LEVEL_NOTICE, SHELF_HOSTS, 1},
    [HOST_FELL] = {"host.reset", "adapter down and back", LEVEL_NOTICE, SHELF_HOSTS, 1},
    [LINK_SLOWER] = {"link.slower", "link slower", LEVEL_WARNING, SHELF_LINKS, 8},
    [LINK_FASTER] = {"link.faster", "link faster", LEVEL_NOTICE, SHELF_LINKS, 8},
    [ADAPTER_MOVED] = {"adapter.moved", "adapter moved", LEVEL_NOTICE, SHELF_LINKS, 8},
    [ADAPTER_REPLACED] = {"adapter.replaced", "adapter replaced", LEVEL_NOTICE, SHELF_INCIDENTS,
                          32},
};

struct incident {
    struct control *control;
    enum log_level level;
    char text[EVENT_TEXT_MAX + 1];
    uint64_t *guids;
    size_t guid_count, guid_capacity;
};

PRINTF_LIKE(2, 3) static void say(struct incident *incident, const char *format, ...)
{
    size_t length = strlen(incident->text);
    va_list args;

    va_start(args, format);
    vsnprintf(incident->text + length, sizeof(incident->text) - length, format, args);
    va_end(args);
}

static bool has_room(const struct incident *incident, const char *text)
{
    return strlen(incident->text) + strlen(text) + TAIL_ROOM <= EVENT_TEXT_MAX;
}

static void concern(struct incident *incident, uint64_t guid)
{
    incident->guids = grow(incident->guids, &incident->guid_capacity, incident->guid_count + 1,
                           sizeof(*incident->guids));
    incident->guids[incident->guid_count++] = guid;
}

/* Returns how many differ. */
static size_t drop_repeats(uint64_t *guids, size_t count)
{
    struct guid_table seen = {0};
    size_t kept = 0;

    for (size_t i = 0; i < count; i++)
        if (!guid_table_find(&seen, guids[i])) {
            guid_table_add(&seen, guids[i], guids);
            guids[kept++] = guids[i];
        }
    guid_table_clear(&seen);
    return kept;
}

static struct phrase quoted(const struct incident *incident, uint64_t guid)
{
    return phrase_of("\"%s\"", told_label(incident->control, guid).text);
}

static struct phrase place(const struct incident *incident, uint64_t guid, unsigned number)
{
    return phrase_of("%s port %u", quoted(incident, guid).text, number);
}

static struct phrase link_phrase(const struct incident *incident, const struct change *change)
{
    return phrase_of("%s (to %s)", place(incident, change->guid, change->number).text,
                     place(incident, change->peer_guid, change->peer_number).text);
}

/* Adds the item at that index of a list, or else ends the list. Returns whether it was added. */
static bool list_item(struct incident *incident, const char *item, size_t index, size_t count,
                      size_t max)
{
    if (index > 0 && (index == max || !has_room(incident, item))) {
        say(incident, " and %zu more", count - index);
        return false;
    }
    say(incident, "%s%s", index == 0 ? "" : index + 1 < count ? ", " : " and ", item);
    return true;
}

static void describe_switch(struct incident *incident, const struct change *change)
{
    uint64_t switches[UINT8_MAX], adapters[UINT8_MAX];
    size_t links = 0, count = 0;

    for (size_t i = 0; i < change->peer_count; i++)
        if (told_is_switch(incident->control, change->peers[i]))
            switches[links++] = change->peers[i];
        else
            adapters[count++] = change->peers[i];
    count = drop_repeats(adapters, count);

    say(incident, "%s", quoted(incident, change->guid).text);
    if (change->kind == SWITCH_BACK && change->away_ms > 0)
        say(incident, ", after %s", duration_phrase((double)change->away_ms).text);
    say(incident, ", with %s to %s", counted(links, "link", "links").text,
        counted(drop_repeats(switches, links), "switch", "switches").text);
    if (count)
        say(incident, ", and %s: ", counted(count, "adapter", "adapters").text);
    for (size_t i = 0; i < count; i++)
        if (!list_item(incident, quoted(incident, adapters[i]).text, i, count, ADAPTERS_NAMED_MAX))
            break;
}

static const State__ToldPort *port_of(const struct incident *incident, const struct change *change)
{
    return told_port(told_node(incident->control, change->guid), change->number);
}

static json_t *steps_for(const struct incident *incident, const struct change *change)
{
    const State__ToldPort *port = port_of(incident, change);

    return history_carry_over(incident->control->fabric, port->predecessor->port_guid, port->guid);
}

static void describe_replacement(struct incident *incident, const struct change *change)
{
    const State__ToldPort *port = port_of(incident, change);
    json_t *steps = steps_for(incident, change);

    say(incident, "%s took the place of %s (" GUID_FORMAT ") at %s",
        quoted(incident, change->guid).text, quoted(incident, port->predecessor->node_guid).text,
        port->predecessor->port_guid, place(incident, change->peer_guid, change->peer_number).text);
    FOR_EACH_ITEM (step, steps) {
        if (!has_room(incident, json_string_value(step))) {
            say(incident, ". For what it lacks, run 'smctl explain " GUID_FORMAT "'", port->guid);
            break;
        }
        say(incident, ". %s", json_string_value(step));
    }
    json_decref(steps);
}

static void describe_link(struct incident *incident, const struct change *change)
{
    bool has_new_mode = change->kind == LINK_SLOWER || change->kind == LINK_FASTER;

    say(incident, "%s", link_phrase(incident, change).text);
    if (change->mode.lanes)
        say(incident, ", at %s", link_mode_name(change->mode).text);
    if (has_new_mode)
        say(incident, "; it ran at %s", link_mode_name(change->former_mode).text);
    if (change->kind == ADAPTER_MOVED)
        say(incident, "; it was at %s",
            place(incident, change->former_guid, change->former_number).text);
    if (change->falls > 1)
        say(incident, "; it went down %" PRIu32 " times", change->falls);
}

static void describe_many(struct incident *incident, const struct change *changes, size_t count)
{
    bool of_hosts = styles[changes->kind].shelf == SHELF_HOSTS;
    size_t adapters = 0;

    for (size_t i = 0; i < count; i++)
        for (size_t peer = 0; peer < changes[i].peer_count; peer++)
            adapters += !told_is_switch(incident->control, changes[i].peers[peer]);
    for (size_t i = 0; i < count; i++) {
        struct phrase item = of_hosts || !changes[i].number ? quoted(incident, changes[i].guid)
                                                            : link_phrase(incident, &changes[i]);

        if (!list_item(incident, item.text, i, count, of_hosts ? ADAPTERS_NAMED_MAX : count))
            break;
    }
    if (adapters)
        say(incident, ", with %s", counted(adapters, "adapter", "adapters").text);
}

/* A switch's event is also its adapters', but not its neighbours'. */
static void note_subjects(struct incident *incident, const struct change *change)
{
    for (size_t i = 0; i < change->peer_count; i++)
        if (!told_is_switch(incident->control, change->peers[i]))
            concern(incident, change->peers[i]);
    if (change->peer_guid && styles[change->kind].shelf != SHELF_HOSTS)
        concern(incident, change->peer_guid);
    if (change->kind != ADAPTER_REPLACED)
        return;

    json_t *steps = steps_for(incident, change);
    concern(incident, port_of(incident, change)->predecessor->node_guid);
    if (json_array_size(steps))
        incident->level = LEVEL_WARNING;
    json_decref(steps);
}

/* A host can change the speed of its link at will, and must not push out the switches' links. */
static enum shelf shelf_of(const struct control *control, const struct change *change)
{
    enum shelf shelf = styles[change->kind].shelf;

    return shelf == SHELF_LINKS && !told_is_switch(control, change->guid) ? SHELF_WARNINGS : shelf;
}

static void tell(struct control *control, const struct change *changes, size_t count)
{
    const struct style *style = &styles[changes->kind];
    struct incident incident = {.control = control, .level = style->level};
    int64_t time_ms = changes->time_ms;

    for (size_t i = 0; i < count; i++) {
        concern(&incident, changes[i].guid);
        time_ms = MIN(time_ms, changes[i].time_ms);
    }
    for (size_t i = 0; i < count; i++)
        note_subjects(&incident, &changes[i]);
    say(&incident, "%s%s: ", style->words, count > 1 ? phrase_of(", %zu at once", count).text : "");
    if (count > 1)
        describe_many(&incident, changes, count);
    else if (!changes->number)
        describe_switch(&incident, changes);
    else if (changes->kind == ADAPTER_REPLACED)
        describe_replacement(&incident, changes);
    else
        describe_link(&incident, changes);

    State__Event event = event_new(control, time_ms, incident.level, incident.text);
    size_t guid_count = drop_repeats(incident.guids, incident.guid_count);
    event.kind = (char *)style->kind;
    event.guids = incident.guids;
    event.n_guids = MIN(guid_count, EVENT_GUIDS_MAX);
    /* Of the ring, what hosts cause gets only the half that floods may have. */
    event.has_routine = event.routine = shelf_of(control, changes) == SHELF_WARNINGS;
    events_add(control->fabric, shelf_of(control, changes), event);
    /* The log had the sweep's own line seconds ago, and this is no second fault. */
    if (style->shelf != SHELF_HOSTS)
        log_info("added to the history: %s", incident.text);
    free(incident.guids);
}

static int by_kind(const void *left, const void *right, void *control)
{
    const struct change *a = left, *b = right;

    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    if (a->guid == b->guid)
        return COMPARE(a->number, b->number);

    int order = COMPARE(shelf_of(control, a), shelf_of(control, b));
    return order ? order : COMPARE(a->guid, b->guid);
}

void incidents_tell(struct control *control, const struct changes *changes)
{
    const struct change *list = changes->list;

    if (changes->count)
        qsort_r(changes->list, changes->count, sizeof(*list), by_kind, control);
    for (size_t first = 0, end = 0; first < changes->count; first = end) {
        while (end < changes->count && list[end].kind == list[first].kind &&
               shelf_of(control, &list[end]) == shelf_of(control, &list[first]))
            end++;
        if (end - first > styles[list[first].kind].apart)
            tell(control, &list[first], end - first);
        else
            for (size_t i = first; i < end; i++)
                tell(control, &list[i], 1);
    }
}
