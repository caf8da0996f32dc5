/*
 * A Graphviz picture. Hosts are counted in their switch's box. On a large fabric switches share
 * boxes too: those of one tier that the tiers below join, which in a fat tree makes a box a pod.
 */
#include <limits.h>

#include "smd/config/name_map.h"
#include "smd/features/inspect/topology_formats.h"
#include "smd/features/inspect/topology_marks.h"

/* More than these make a picture that cannot be read. */
#define SWITCHES_DRAWN_MAX 16
#define LEAVES_DRAWN_MAX 40
#define HOSTS_DRAWN_MAX 24
#define DEGRADED_NAMED_MAX 12
#define MARKS_DRAWN_MAX 24
#define NAME_LENGTH_MAX 48

#define RED "\"#c62828\""
#define ORANGE "\"#ef6c00\""
#define MISSING_STYLE "style=dashed, color=" RED ", fontcolor=" RED
#define STRAY_STYLE "constraint=false, color=" ORANGE ", fontcolor=" ORANGE

struct box {
    const struct device *first, *last;
    size_t switches, hosts;
};

struct cables {
    size_t count, degraded;
    const char *mode; /* NULL if they differ */
};

struct picture {
    FILE *out;
    const struct subnet *subnet;
    size_t *box_of; /* by a switch's index */
    struct box *boxes;
    size_t box_count;
    size_t hosts, degraded;
    const char *usual_mode; /* of most links; the caption names it, and their labels do not */
    struct marks marks;
};

/* Graphviz reads escapes after '\', and entities after '&'. */
static void write_up_to(FILE *out, const char *text, size_t limit)
{
    for (size_t i = 0; text[i] && i < limit; i++) {
        if (text[i] == '"' || text[i] == '\\')
            fputc('\\', out);
        fputc(text[i], out);
        if (text[i] == '&')
            fputs("amp;", out);
    }
    if (strlen(text) > limit)
        fputs("...", out);
}

static void write_text(FILE *out, const char *text)
{
    write_up_to(out, text, NAME_LENGTH_MAX);
}

static void write_name(FILE *out, const struct device *device)
{
    write_text(out, device->name);
    if (is_factory_name(device->name))
        fprintf(out, " 0x%016" PRIx64, device->guid);
}

static const char *plural(size_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static bool is_degraded(const struct device_port *port)
{
    return flag_of(port->json, "degraded");
}

static size_t find_set(size_t *sets, size_t index)
{
    while (sets[index] != index)
        index = sets[index] = sets[sets[index]];
    return index;
}

static void join_up_to(const struct picture *picture, size_t *sets, unsigned tier)
{
    for (size_t i = 0; i < picture->subnet->switch_count; i++)
        FOR_EACH_LINK (port, picture->subnet->switches[i])
            if (neighbour_switch(port) && !is_stray(picture->subnet, port) &&
                port->device->tier <= tier && port->peer->device->tier <= tier)
                sets[find_set(sets, i)] = find_set(sets, port->peer->device->index);
}

static void put_in_box(struct picture *picture, const struct device *device, size_t index)
{
    struct box *box = &picture->boxes[index];

    picture->box_of[device->index] = index;
    picture->box_count = MAX(picture->box_count, index + 1);
    box->first = box->first ? box->first : device;
    box->last = device;
    box->switches++;
    box->hosts += picture->subnet->hosts[device->index];
}

static void fill_boxes(struct picture *picture)
{
    size_t count = picture->subnet->switch_count, leaves = 0, tier_start = 0;
    size_t *sets = xcalloc(count, sizeof(*sets));

    for (size_t i = 0; i < count; i++) {
        sets[i] = i;
        leaves += picture->subnet->switches[i]->tier == 0;
    }
    for (size_t i = 0; i < count; i++) {
        const struct device *device = picture->subnet->order[i];
        unsigned tier = device->tier;

        if (i == 0 || tier != picture->subnet->order[i - 1]->tier) {
            tier_start = picture->box_count;
            if (count > SWITCHES_DRAWN_MAX && (tier > 0 || leaves > LEAVES_DRAWN_MAX))
                join_up_to(picture, sets, MAX(tier, 1));
        }
        size_t index = tier_start, set = find_set(sets, device->index);
        while (index < picture->box_count &&
               find_set(sets, picture->boxes[index].first->index) != set)
            index++;
        put_in_box(picture, device, index);
    }
    free(sets);
}

static void write_box(const struct picture *picture, size_t index)
{
    const struct box *box = &picture->boxes[index];
    FILE *out = picture->out;

    fprintf(out, "  box%zu [label=\"", index);
    write_name(out, box->first);
    if (box->switches > 1) {
        fputs("\\nto ", out);
        write_name(out, box->last);
        fprintf(out, "\\n%zu switches", box->switches);
    }
    if (box->hosts && picture->hosts > HOSTS_DRAWN_MAX)
        fprintf(out, "%s%zu host%s", box->switches > 1 ? ", " : "\\n", box->hosts,
                plural(box->hosts, "s"));
    fprintf(out, "\"%s];\n", box->switches > 1 ? ", shape=box3d, margin=0.1" : "");
}

static void write_cables(const struct picture *picture, const struct cables *cables)
{
    const char *mode = cables->mode ? cables->mode : "mixed";
    bool unusual = strcmp(mode, picture->usual_mode) != 0;
    FILE *out = picture->out;

    fputs(" [label=\"", out);
    if (cables->count == 1)
        fputs(unusual || cables->degraded ? mode : "", out);
    else if (cables->degraded)
        fprintf(out, "%zu links, %zu degraded", cables->count, cables->degraded);
    else
        fprintf(out, "%zu links%s%s", cables->count, unusual ? ", " : "", unusual ? mode : "");
    fprintf(out, "\"%s];\n",
            cables->degraded ? ", color=" RED ", fontcolor=" RED ", penwidth=2" : "");
}

static void add_cable(struct cables *cables, const struct device_port *port)
{
    const char *mode = text_of(port->json, "link");

    if (cables->count++ == 0)
        cables->mode = mode;
    else if (cables->mode && strcmp(cables->mode, mode) != 0)
        cables->mode = NULL;
    cables->degraded += is_degraded(port);
}

/* Graphviz scatters the labels of a wide fan, so this one is a node, held level with its box. */
static void write_trunk(const struct picture *picture, size_t upper, size_t lower,
                        const struct cables *cables)
{
    const char *style = cables->degraded ? ", color=" RED ", penwidth=2" : "";

    fprintf(picture->out, "  trunk%zu_%zu [shape=plain, style=\"\", fontsize=9]", upper, lower);
    write_cables(picture, cables);
    fprintf(picture->out, "  box%zu -- trunk%zu_%zu [weight=1%s];\n", upper, upper, lower, style);
    fprintf(picture->out, "  trunk%zu_%zu -- box%zu [weight=9%s];\n", upper, lower, lower, style);
}

static bool has_trunks(const struct picture *picture)
{
    return picture->subnet->switch_count > SWITCHES_DRAWN_MAX;
}

/* To itself and to earlier boxes, which are in the same tier or below. */
static void write_box_links(const struct picture *picture, size_t index)
{
    struct cables *to = xcalloc(index + 1, sizeof(*to));

    for (size_t i = 0; i < picture->subnet->switch_count; i++) {
        if (picture->box_of[i] != index)
            continue;
        FOR_EACH_LINK (port, picture->subnet->switches[i]) {
            const struct device *peer = port->peer->device;
            size_t other = peer->is_switch && !is_stray(picture->subnet, port)
                               ? picture->box_of[peer->index]
                               : SIZE_MAX;

            if (other < index || (other == index && is_first_device_port(port)))
                add_cable(&to[other], port);
        }
    }
    for (size_t other = 0; other <= index; other++) {
        if (to[other].count && other < index && has_trunks(picture)) {
            write_trunk(picture, index, other, &to[other]);
        } else if (to[other].count) {
            fprintf(picture->out, "  box%zu -- box%zu", index, other);
            write_cables(picture, &to[other]);
        }
    }
    free(to);
}

static bool is_drawn(const struct picture *picture, const struct device *adapter)
{
    FOR_EACH_LINK (port, adapter)
        if (port->manager || (is_degraded(port) && picture->degraded <= DEGRADED_NAMED_MAX))
            return true;
    return adapter->is_host && picture->hosts <= HOSTS_DRAWN_MAX;
}

/* The rest of a box's links to hosts, if any of them is degraded. */
static void write_slow_hosts(const struct picture *picture, size_t index)
{
    size_t count = 0;

    for (size_t i = 0; i < picture->subnet->switch_count; i++)
        if (picture->box_of[i] == index)
            FOR_EACH_LINK (port, picture->subnet->switches[i])
                count += is_degraded(port) && !port->peer->device->is_switch &&
                         !is_drawn(picture, port->peer->device);
    if (count)
        fprintf(picture->out,
                "  slow%zu [label=\"%zu degraded link%s to hosts\", shape=plaintext, style=\"\", "
                "fontcolor=" RED "];\n  box%zu -- slow%zu [color=" RED ", penwidth=2];\n",
                index, count, plural(count, "s"), index, index);
}

static const char *manager_colour(const json_t *manager)
{
    if (!manager)
        return "white";
    if (!json_is_string(json_object_get(manager, "name")))
        return "#ffab91";
    return strcmp(text_of(manager, "role"), "master") == 0 ? "#81c784" : "#fff59d";
}

/* An adapter, or the subnet manager inside a switch. */
static void write_end(const struct picture *picture, const struct device *device)
{
    const json_t *manager = NULL;
    FILE *out = picture->out;

    fprintf(out, "  end%" PRIx64 " [label=\"", device->guid);
    write_name(out, device);
    for (size_t i = 0; i < device->port_count; i++) {
        if (!device->ports[i].manager)
            continue;
        manager = device->ports[i].manager;
        fputs("\\nSM ", out);
        write_text(out, json_is_string(json_object_get(manager, "name")) ? text_of(manager, "name")
                                                                         : "outside the cluster");
        fprintf(out, ": %s", text_of(manager, "role"));
    }
    fprintf(out, "\", style=\"filled,rounded\", fillcolor=\"%s\"];\n", manager_colour(manager));
}

static void write_adapter(const struct picture *picture, const struct device *adapter)
{
    write_end(picture, adapter);
    FOR_EACH_LINK (port, adapter) {
        const struct device *peer = port->peer->device;
        struct cables cable = {0};

        if (peer->is_switch)
            fprintf(picture->out, "  box%zu", picture->box_of[peer->index]);
        else if (is_first_device_port(port))
            fprintf(picture->out, "  end%" PRIx64, peer->guid);
        else
            continue;
        fprintf(picture->out, " -- end%" PRIx64, adapter->guid);
        add_cable(&cable, port);
        write_cables(picture, &cable);
    }
}

/* Above its neighbours, unless it looks like a leaf. */
static void write_missing_switch(const struct picture *picture, const json_t *fault)
{
    const struct subnet *subnet = picture->subnet;
    const json_t *own = json_object_get(fault, "from");
    bool *joined = xcalloc(picture->box_count, sizeof(*joined));
    unsigned lowest = UINT_MAX, boxes = 0;

    fprintf(picture->out, "  gone%" PRIx64 " [label=\"", hex_of(own, "guid"));
    write_up_to(picture->out, name_of(own, "name", "guid").text, SIZE_MAX);
    fputs("\\nmissing\", " MISSING_STYLE "];\n", picture->out);
    FOR_EACH_ITEM (cable, json_object_get(fault, "cables")) {
        const struct device *far = marked_switch(subnet, cable, "to");

        if (far && !joined[picture->box_of[far->index]]) {
            joined[picture->box_of[far->index]] = true;
            lowest = MIN(lowest, far->tier);
            boxes++;
        }
    }
    for (size_t i = 0; i < picture->box_count; i++) {
        if (!joined[i])
            continue;
        if (picture->boxes[i].first->tier == lowest &&
            (lowest == 0 || (boxes > 1 && lowest < subnet->order[subnet->switch_count - 1]->tier)))
            fprintf(picture->out, "  gone%" PRIx64 " -- box%zu", hex_of(own, "guid"), i);
        else
            fprintf(picture->out, "  box%zu -- gone%" PRIx64, i, hex_of(own, "guid"));
        fprintf(picture->out, " [minlen=%d, " MISSING_STYLE "];\n", has_trunks(picture) ? 2 : 1);
    }
    free(joined);
}

static void write_marks(const struct picture *picture)
{
    size_t lines = 0, switches = 0;

    for (size_t i = 0; i < picture->marks.count; i++) {
        const struct mark *mark = &picture->marks.list[i];

        if (mark->upper && !mark->is_repeat && (mark->is_stray || lines++ < MARKS_DRAWN_MAX))
            fprintf(picture->out, "  box%zu -- box%zu [label=\"%s\", penwidth=2, %s];\n",
                    picture->box_of[mark->upper->index], picture->box_of[mark->lower->index],
                    mark->label, mark->is_stray ? STRAY_STYLE : MISSING_STYLE);
    }
    FOR_EACH_ITEM (fault, picture->subnet->faults)
        if (strcmp(text_of(fault, "kind"), "missing-switch") == 0 && switches++ < MARKS_DRAWN_MAX)
            write_missing_switch(picture, fault);
}

static void write_remarks(const struct picture *picture)
{
    size_t count = 0;

    for (size_t i = 0; i < picture->marks.count; i++) {
        const char *remark = picture->marks.list[i].remark.text;

        if (!remark[0] || count++ >= MARKS_DRAWN_MAX)
            continue;
        fputs("    ", picture->out);
        write_up_to(picture->out, remark, SIZE_MAX);
        fputs("\\l", picture->out);
    }
    if (count > MARKS_DRAWN_MAX)
        fprintf(picture->out, "    and %zu more\\l", count - MARKS_DRAWN_MAX);
}

static void write_caption(const struct picture *picture)
{
    const struct subnet *subnet = picture->subnet;
    FILE *out = picture->out;
    size_t named = 0;

    fprintf(out, "  label=\"%zu switch%s, %zu host%s, %zu degraded link%s. Most links are %s.\\l",
            subnet->switch_count, plural(subnet->switch_count, "es"), picture->hosts,
            plural(picture->hosts, "s"), picture->degraded, plural(picture->degraded, "s"),
            picture->usual_mode);
    FOR_EACH_DEVICE (device, subnet) {
        FOR_EACH_LINK (port, device) {
            if (!is_first_device_port(port) || !is_degraded(port) || named++ >= DEGRADED_NAMED_MAX)
                continue;
            fprintf(out, "    %s instead of %s: ", text_of(port->json, "link"),
                    text_of(port->json, "supported"));
            write_name(out, device);
            fprintf(out, " port %u to ", port->number);
            write_name(out, port->peer->device);
            fprintf(out, " port %u\\l", port->peer->number);
        }
    }
    if (named > DEGRADED_NAMED_MAX)
        fprintf(out, "    and %zu more: smctl links --degraded\\l", named - DEGRADED_NAMED_MAX);
    write_remarks(picture);
    fputs(" \\l\";\n", out);
}

static void take_stock(struct picture *picture)
{
    json_t *uses = json_object();

    picture->usual_mode = "down";
    FOR_EACH_DEVICE (device, picture->subnet) {
        picture->hosts += device->is_host;
        FOR_EACH_LINK (port, device) {
            const char *mode = text_of(port->json, "link");

            picture->degraded += is_first_device_port(port) && is_degraded(port);
            json_object_set_new(uses, mode, json_integer(number_of(uses, mode) + 1));
            if (number_of(uses, mode) > number_of(uses, picture->usual_mode))
                picture->usual_mode = mode;
        }
    }
    json_decref(uses);
}

void write_dot(FILE *out, const struct subnet *subnet)
{
    struct picture picture = {
        .out = out,
        .subnet = subnet,
        .box_of = xcalloc(subnet->switch_count, sizeof(*picture.box_of)),
        .boxes = xcalloc(subnet->switch_count, sizeof(*picture.boxes)),
    };

    take_stock(&picture);
    fill_boxes(&picture);
    picture.marks = marks_find(subnet, picture.box_of);
    fputs("graph subnet {\n"
          "  graph [rankdir=LR, nodesep=0.12, ranksep=0.6, pad=0.2, labelloc=t, labeljust=l,\n"
          "         fontname=Helvetica, fontsize=12];\n"
          "  node [shape=box, style=filled, fillcolor=\"#dbe9f6\", height=0.3,\n"
          "        fontname=Helvetica, fontsize=11];\n"
          "  edge [tailport=e, headport=w, color=\"#78909c\", fontcolor=\"#455a64\",\n"
          "        fontname=Helvetica, fontsize=9];\n",
          out);
    write_caption(&picture);
    for (size_t i = 0; i < picture.box_count; i++) {
        write_box(&picture, i);
        write_box_links(&picture, i);
        write_slow_hosts(&picture, i);
    }
    write_marks(&picture);
    FOR_EACH_DEVICE (device, subnet) {
        if (!device->is_switch && is_drawn(&picture, device)) {
            write_adapter(&picture, device);
        } else if (device->is_switch && device->ports[0].manager) {
            write_end(&picture, device);
            fprintf(out, "  box%zu -- end%" PRIx64 " [style=dotted];\n",
                    picture.box_of[device->index], device->guid);
        }
    }
    fputs("}\n", out);
    free(picture.marks.list);
    free(picture.box_of);
    free(picture.boxes);
}
