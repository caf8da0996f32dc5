#include "smd/topology/reach.h"

#include "smd/topology/links.h"

/* A link of one grade is used only for what cannot be reached by the better ones. */
enum grade {
    GRADE_SOUND,
    GRADE_DOUBTFUL,
    GRADE_LAST_RESORT,
    GRADE_COUNT,
};

struct exits {
    struct port **items;
    size_t head, count, capacity;
};

/* The port that the last hop to the device leaves by. */
static struct port *last_exit(const struct device *device)
{
    if (is_switch(device->end))
        return device->uplink;

    struct port *peer = device->end->peer;
    return peer && port_is_exit(peer) ? peer : NULL;
}

struct device *reach_parent(const struct device *device)
{
    const struct port *exit = device == device->view->own ? NULL : last_exit(device);

    return exit ? device_of(exit) : NULL;
}

static bool trace(const struct device *device, struct dr_path *path)
{
    uint8_t backwards[SMP_HOPS_MAX];
    unsigned hops = 0;

    while (device != device->view->own) {
        const struct port *exit = last_exit(device);

        if (!exit || hops == SMP_HOPS_MAX)
            return false;
        backwards[hops++] = exit->number;
        device = device_of(exit);
    }
    *path = (struct dr_path){.hops = (uint8_t)hops};
    for (unsigned i = 0; i < hops; i++)
        path->port[hops - i] = backwards[i];
    return true;
}

bool reach_path(struct device *device, struct dr_path *path)
{
    if (trace(device, path))
        return true;
    if (device->view->uplinks != UPLINKS_BROKEN)
        return false;
    reach_recompute(device->view);
    return trace(device, path);
}

bool is_reachable(struct device *device)
{
    struct dr_path path;

    return reach_path(device, &path);
}

bool reach_beyond(const struct port *exit, struct dr_path *path)
{
    return reach_path(device_of(exit), path) && dr_path_append(path, exit->number);
}

static enum grade grade_of(const struct device *from, const struct port *exit)
{
    if (link_use(exit) != LINK_USE_FREELY)
        return GRADE_LAST_RESORT;
    return device_is_silent(from) || seen(exit)->link != LINK_PLAIN ? GRADE_DOUBTFUL : GRADE_SOUND;
}

static bool is_reached(const struct device *device)
{
    return device->uplink || device == device->view->own;
}

/* NULL unless that is a switch. By its port 0, which is more likely to be in the cache. */
static struct device *switch_beyond(const struct port *exit)
{
    return exit->peer && is_switch(exit->peer) ? exit->peer->node->seen[0].device : NULL;
}

static void list_exits(struct exits *by_grade, const struct device *from)
{
    FOR_EACH_PORT (port, from) {
        const struct device *to = switch_beyond(port);

        if (!to || is_reached(to))
            continue;

        struct exits *exits = &by_grade[grade_of(from, port)];
        exits->items = grow(exits->items, &exits->capacity, exits->count + 1, sizeof(port));
        exits->items[exits->count++] = port;
    }
}

static struct port *take_best(struct exits *by_grade)
{
    for (struct exits *exits = by_grade; exits < by_grade + GRADE_COUNT; exits++)
        if (exits->head < exits->count)
            return exits->items[exits->head++];
    return NULL;
}

/* What is on its way along a link that is gone would only time out. */
static void abandon_stranded(struct view *view)
{
    struct dr_path path;

    FOR_EACH_LISTED (device, &view->all)
        if ((device->asking > 0 || is_switch(device->end)) && !trace(device, &path))
            window_abandon(view->requests->window, device->end->node->guid);
}

void reach_forget(struct view *view)
{
    FOR_EACH_LISTED (device, &view->all)
        device->uplink = NULL;
}

void reach_recompute(struct view *view)
{
    struct exits by_grade[GRADE_COUNT] = {{0}};

    if (view->uplinks == UPLINKS_BROKEN)
        abandon_stranded(view);
    view->uplinks = UPLINKS_BEST;
    reach_forget(view);
    if (view->own) {
        view->own->hops = 0;
        list_exits(by_grade, view->own);
    }
    for (struct port *exit; (exit = take_best(by_grade));) {
        struct device *from = device_of(exit), *to = switch_beyond(exit);

        if (is_reached(to) || from->hops == SMP_HOPS_MAX)
            continue;
        to->uplink = exit;
        to->hops = from->hops + 1;
        /* A link that was held back, and has become the only way, has to be brought up. */
        if (port_state(exit) != PORT_ACTIVE && grade_of(from, exit) == GRADE_LAST_RESORT)
            device_enrol(from);
        list_exits(by_grade, to);
    }
    for (size_t i = 0; i < GRADE_COUNT; i++)
        free(by_grade[i].items);
}

bool reach_is_isolated(const struct view *view)
{
    if (!view->own || device_is_silent(view->own) || !device_is_known(view->own))
        return true;
    FOR_EACH_PORT (port, view->own) {
        const struct device *neighbour = port->peer ? device_of(port->peer) : view->own;

        if (neighbour != view->own && !device_is_silent(neighbour) && device_is_known(neighbour))
            return false;
    }
    return true;
}
