#include "smd/features/history/falls.h"

#include "smd/topology/view.h"

#define FALLEN_MAX 65536

/* An adapter's end keeps the falls of its link, and of two switches' the lower. */
static bool keeps_falls(const struct port *port)
{
    if (is_switch(port) != is_switch(port->peer))
        return !is_switch(port);
    return port_subject(port) < port_subject(port->peer);
}

void falls_see(struct port *port)
{
    struct fallen *fallen = view_of(port)->sm->state[FEATURE_HISTORY];
    const struct port *end = keeps_falls(port) ? port : port->peer;

    if (view_of(port)->duty <= DUTY_BRING_UP || fallen->count == FALLEN_MAX)
        return;
    if (!fallen->count)
        fallen->first_at = view_of(port)->now;
    fallen->ends = grow(fallen->ends, &fallen->capacity, fallen->count + 1, sizeof(*fallen->ends));
    fallen->ends[fallen->count++] = (struct fallen_end){end->node->guid, end->number};
}

static void note_fall(struct control *control, struct fallen_end end)
{
    const State__ToldNode *known = told_node(control, end.guid);
    int64_t now_ms = history_clock(control), times[FALLS_MAX];
    size_t count = 0;
    struct draft draft;

    if (!told_port(known, end.number))
        return;
    draft_begin(&draft, known, 0);

    State__ToldPort *port = &draft.ports[end.number];
    for (size_t i = port->n_falls_ms == FALLS_MAX; i < port->n_falls_ms; i++)
        if (port->falls_ms[i] >= now_ms - FALLS_KEPT_MS)
            times[count++] = port->falls_ms[i];
    times[count++] = now_ms;
    port->falls_ms = times;
    port->n_falls_ms = count;
    port->has_untold_falls = true;
    port->untold_falls++;
    told_put(control, end.guid, &draft);
}

bool falls_are_constant(const struct control *control, const State__ToldNode *known)
{
    for (size_t i = 0; known && i < known->n_ports; i++)
        if (known->ports[i]->n_falls_ms == FALLS_MAX &&
            known->ports[i]->falls_ms[0] >= history_clock(control) - FALLS_KEPT_MS)
            return true;
    return false;
}

bool falls_note(struct control *control)
{
    struct fallen *fallen = manager_sm(control->env.manager)->state[FEATURE_HISTORY];

    for (struct slice slice = {0}; fallen->count && slice_has_time(&slice);)
        note_fall(control, fallen->ends[--fallen->count]);
    return fallen->count == 0;
}
