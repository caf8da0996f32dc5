#include "smd/features/inspect/topology_marks.h"

static void add_mark(struct marks *marks, struct mark mark)
{
    if (mark.upper && mark.lower && mark.upper->tier < mark.lower->tier) {
        const struct device *lower = mark.upper;

        mark.upper = mark.lower;
        mark.lower = lower;
    }
    marks->list = grow(marks->list, &marks->capacity, marks->count + 1, sizeof(mark));
    marks->list[marks->count++] = mark;
}

const struct device *marked_switch(const struct subnet *subnet, const json_t *cable,
                                   const char *end)
{
    const struct device *device =
        subnet_device(subnet, hex_of(json_object_get(cable, end), "guid"));

    return device && device->is_switch ? device : NULL;
}

static void add_faults(const struct subnet *subnet, struct marks *marks)
{
    FOR_EACH_ITEM (fault, subnet->faults) {
        add_mark(marks, (struct mark){.remark = phrase_of("%s", text_of(fault, "text"))});
        FOR_EACH_ITEM (cable, json_object_get(fault, "cables")) {
            struct mark mark = {.upper = marked_switch(subnet, cable, "from"),
                                .lower = marked_switch(subnet, cable, "to"),
                                .label = text_of(fault, "kind")};

            if (mark.upper && mark.lower && strcmp(mark.label, "slow") != 0)
                add_mark(marks, mark);
        }
    }
}

static struct phrase name_of_device(const struct device *device)
{
    return name_of(device->json, "name", "guid");
}

static void add_strays(const struct subnet *subnet, const struct device *device,
                       struct marks *marks)
{
    FOR_EACH_LINK (port, device) {
        const struct device *peer = port->peer->device;

        if (is_stray(subnet, port) && is_first_device_port(port))
            add_mark(marks, (struct mark){.upper = device,
                                          .lower = peer,
                                          .label = "stray",
                                          .is_stray = true,
                                          .remark = phrase_of(
                                              "a stray cable joins %s port %u and %s port %u",
                                              name_of_device(device).text, port->number,
                                              name_of_device(peer).text, port->peer->number)});
    }
}

static bool is_marked(const struct marks *marks, const struct device *upper,
                      const struct device *lower)
{
    for (size_t i = 0; i < marks->count; i++)
        if (marks->list[i].upper == upper && marks->list[i].lower == lower)
            return true;
    return false;
}

/*
 * A box hides which of its switches another is cabled to. So where that is nearly all of them, the
 * rest are named, though the cluster may never have seen a cable there.
 */
static void add_gaps(const struct subnet *subnet, const size_t *box_of, const struct device *lower,
                     struct marks *marks)
{
    size_t count = subnet->switch_count;
    size_t *sizes = xcalloc(count, sizeof(*sizes)), *reached = xcalloc(count, sizeof(*reached));
    bool *is_neighbour = xcalloc(count, sizeof(*is_neighbour));

    FOR_EACH_LINK (port, lower)
        if (neighbour_switch(port))
            is_neighbour[port->peer->device->index] = true;
    for (size_t i = 0; i < count; i++) {
        sizes[box_of[i]]++;
        reached[box_of[i]] += is_neighbour[i];
    }
    for (size_t i = 0; i < count; i++) {
        const struct device *upper = subnet->switches[i];

        if (upper->tier == lower->tier + 1 && !is_neighbour[i] &&
            4 * reached[box_of[i]] >= 3 * sizes[box_of[i]] && !is_marked(marks, upper, lower))
            add_mark(marks, (struct mark){.upper = upper,
                                          .lower = lower,
                                          .label = "no cable",
                                          .remark = phrase_of("no cable joins %s and %s",
                                                              name_of_device(lower).text,
                                                              name_of_device(upper).text)});
    }
    free(sizes);
    free(reached);
    free(is_neighbour);
}

static bool has_same_line(const struct mark *a, const struct mark *b, const size_t *box_of)
{
    return a->upper && b->upper && box_of[a->upper->index] == box_of[b->upper->index] &&
           box_of[a->lower->index] == box_of[b->lower->index] && strcmp(a->label, b->label) == 0;
}

struct marks marks_find(const struct subnet *subnet, const size_t *box_of)
{
    struct marks marks = {0};

    add_faults(subnet, &marks);
    for (size_t i = 0; i < subnet->switch_count; i++)
        add_strays(subnet, subnet->order[i], &marks);
    for (size_t i = 0; i < subnet->switch_count; i++)
        add_gaps(subnet, box_of, subnet->order[i], &marks);
    for (struct mark *mark = marks.list; marks.count && mark < marks.list + marks.count; mark++)
        for (const struct mark *earlier = marks.list; !mark->is_repeat && earlier < mark; earlier++)
            mark->is_repeat = has_same_line(earlier, mark, box_of);
    return marks;
}
