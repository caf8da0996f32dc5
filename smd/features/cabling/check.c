#include "smd/features/cabling/check.h"

#include "base/compare.h"
#include "smd/control/render.h"
#include "smd/features/cabling/plan_formats.h"
#include "smd/features/cabling/roster.h"
#include "smd/features/cabling/wirings.h"

/* A cable as seen from one end. */
struct plug {
    struct cable cable;
    struct link_mode usual; /* in the fabric: of the links whose ends support the same */
    size_t order;           /* in the plan: twice the cable's index, and 1 for its second end */
};

/* The plugs are in order of their ends. */
struct plugs {
    struct plug *list;
    size_t count, capacity;
};

struct check {
    const struct cable_plan *plan;
    struct roster roster;
    struct plugs actual, expected;
    bool has_hosts;
    json_t *warnings;
    struct error *error;
};

bool cable_plan_read(struct cable_plan *plan, const char *text, struct error *error)
{
    if (!(plan_is_ibnetdiscover(text) ? plan_read_ibnetdiscover : plan_read_csv)(plan, text, error))
        return false;
    return plan->cable_count || fail_with(error, "%s: the plan has no cable", plan->path);
}

static void add_plug(struct plugs *plugs, struct plug plug)
{
    plugs->list = grow(plugs->list, &plugs->capacity, plugs->count + 1, sizeof(plug));
    plugs->list[plugs->count++] = plug;
}

static int compare_ends(const void *left, const void *right)
{
    struct cable_end a = *(const struct cable_end *)left, b = *(const struct cable_end *)right;

    return a.guid != b.guid ? COMPARE(a.guid, b.guid) : COMPARE(a.port, b.port);
}

static int compare_plugs(const void *left, const void *right)
{
    const struct plug *a = left, *b = right;
    int order = compare_ends(&a->cable.from, &b->cable.from);

    return order ? order : COMPARE(a->order, b->order);
}

static void sort_plugs(struct plugs *plugs)
{
    if (plugs->count)
        qsort(plugs->list, plugs->count, sizeof(struct plug), compare_plugs);
}

static struct plug plug_at(const struct plugs *plugs, struct cable_end end)
{
    const struct plug *plug =
        plugs->count ? bsearch(&end, plugs->list, plugs->count, sizeof(*plug), compare_ends) : NULL;

    return plug ? *plug : (struct plug){.cable.from = end};
}

static struct cable expected(const void *check, struct cable_end end)
{
    return plug_at(&((const struct check *)check)->expected, end).cable;
}

static struct cable actual(const void *check, struct cable_end end)
{
    return plug_at(&((const struct check *)check)->actual, end).cable;
}

static bool is_present(const void *check, uint64_t guid)
{
    return roster_present(&((const struct check *)check)->roster, guid) != NULL;
}

static json_t *describe(const void *check, uint64_t guid)
{
    const json_t *node = guid_table_find(&((const struct check *)check)->roster.nodes, guid);

    return json_pack("{sO? sO?}", "name", json_object_get(node, "name"), "guid",
                     json_object_get(node, "guid"));
}

static struct wirings wirings_of(const struct check *check)
{
    return (struct wirings){check, expected, actual, is_present, describe};
}

static bool is_switch(const json_t *node)
{
    return strcmp(text_of(node, "type"), "switch") == 0;
}

static struct link_mode mode_named(const char *text)
{
    struct link_mode mode;

    return link_mode_parse(text, &mode) ? mode : (struct link_mode){0};
}

/* The mode with the highest count. In a tie it is the faster. */
static struct link_mode commonest(json_t *counts)
{
    struct link_mode best = {0};
    json_int_t most = 0;
    const char *name;
    json_t *count;

    json_object_foreach (counts, name, count) {
        struct link_mode mode = mode_named(name);

        if (json_integer_value(count) > most ||
            (json_integer_value(count) == most && link_mode_mbps(mode) > link_mode_mbps(best))) {
            most = json_integer_value(count);
            best = mode;
        }
    }
    return best;
}

/* For each mode that both ends of a link may support: how many such links run in which mode. */
static json_t *count_modes(const json_t *nodes)
{
    json_t *all = json_object();

    FOR_EACH_ITEM (node, nodes) {
        FOR_EACH_ITEM (port, json_object_get(node, "ports")) {
            json_t *counts = json_object_get(all, text_of(port, "supported"));

            if (!counts)
                put(all, text_of(port, "supported"), counts = json_object());
            put_number(counts, text_of(port, "link"), number_of(counts, text_of(port, "link")) + 1);
        }
    }
    return all;
}

static void list_actual(struct check *check, const json_t *nodes)
{
    json_t *modes = count_modes(nodes);

    FOR_EACH_ITEM (node, nodes) {
        FOR_EACH_ITEM (port, json_object_get(node, "ports")) {
            struct cable cable = {
                {hex_of(node, "guid"), (uint8_t)number_of(port, "port")},
                {hex_of(port, "peer_guid"), (uint8_t)number_of(port, "peer_port")},
                mode_named(text_of(port, "link")),
            };

            if (cable.to.guid)
                add_plug(&check->actual, (struct plug){.cable = cable,
                                                       .usual = commonest(json_object_get(
                                                           modes, text_of(port, "supported")))});
        }
    }
    json_decref(modes);
    sort_plugs(&check->actual);
}

/* A name that fits several nodes means any of them, so the one that is at the cable is right. */
static uint64_t choose_namesake(struct check *check, size_t node, struct cable_end far)
{
    uint64_t there = actual(check, far).to.guid, made_up = subject_of(~far.guid, far.port);

    FOR_EACH_ITEM (namesake, check->roster.namesakes[node])
        if (hex_of(namesake, "guid") == there)
            return there;
    put_text(roster_add_absent(&check->roster, made_up, &check->plan->nodes[node]), "type", "any");
    return made_up;
}

/* Fills in what the plan leaves open of one end, by what is at the other. */
static bool settle_end(struct check *check, const struct planned_cable *planned, size_t index,
                       struct cable_end *ends)
{
    struct cable_end *end = &ends[index], far = ends[!index], there = actual(check, far).to;
    const char *name = check->plan->nodes[planned->nodes[index]].name;

    if (!end->guid && !(far.guid && far.port))
        return cable_plan_fail(check->plan, planned->line, check->error,
                               "\"%s\" fits several nodes: give its whole name, or its GUID", name);
    if (!end->guid)
        end->guid = choose_namesake(check, planned->nodes[index], far);

    const json_t *node = roster_present(&check->roster, end->guid);
    if (!end->port && is_switch(node))
        return cable_plan_fail(check->plan, planned->line, check->error,
                               "the switch \"%s\" has no port beside it", name);
    if (!end->port)
        end->port = there.guid == end->guid ? there.port : 1;
    check->has_hosts |= flag_of(node, "host");
    return true;
}

/* Of a switch that is absent, only the plan can tell how it numbers its ports. */
static bool number_port(struct check *check, const struct planned_cable *planned, size_t index,
                        struct cable_end *end)
{
    const struct planned_node *named = &check->plan->nodes[planned->nodes[index]];
    const json_t *node = end->guid
                             ? roster_present(&check->roster, end->guid)
                             : json_array_get(check->roster.namesakes[planned->nodes[index]], 0);
    struct port_label label = planned->labels[index];
    const char *why = NULL;

    if (!label.cage)
        return true;
    end->port = port_label_number(label, node ? number_of(node, "port_count") >= SPLIT_READY_PORTS
                                              : named->is_split);
    if (node && number_of(node, "device_id") != DEVICE_QUANTUM2)
        why = "is not a Quantum-2 switch, so its labels are not known";
    else if (!end->port)
        why = label.half ? "has no split ports" : "can split its ports, so the label fits two";
    return !why || cable_plan_fail(check->plan, planned->line, check->error,
                                   "\"%s\" %s: give the port's number, as smctl ports lists it",
                                   named->name, why);
}

static bool add_expected(struct check *check, size_t index)
{
    const struct planned_cable *planned = &check->plan->cables[index];
    struct cable_end ends[2];

    for (size_t i = 0; i < 2; i++)
        ends[i] = (struct cable_end){check->roster.guids[planned->nodes[i]], planned->ports[i]};
    if (!number_port(check, planned, 0, &ends[0]) || !number_port(check, planned, 1, &ends[1]) ||
        !settle_end(check, planned, 0, ends) || !settle_end(check, planned, 1, ends))
        return false;
    if (cable_ends_equal(ends[0], ends[1]))
        return cable_plan_fail(check->plan, planned->line, check->error,
                               "both ends of the cable are the same port");

    struct link_mode usual = plug_at(&check->actual, ends[0]).usual, mode = planned->mode;
    mode.speed = mode.speed ? mode.speed : usual.speed;
    mode.lanes = mode.lanes ? mode.lanes : usual.lanes;
    for (size_t i = 0; i < 2; i++)
        add_plug(&check->expected,
                 (struct plug){.cable = {ends[i], ends[!i], mode}, .order = 2 * index + i});
    return true;
}

static unsigned line_of(const struct check *check, const struct plug *plug)
{
    return check->plan->cables[plug->order / 2].line;
}

/* A cable that is listed again counts once. */
static bool list_expected(struct check *check)
{
    struct plugs *plugs = &check->expected;
    size_t kept = 0;

    plugs->count = 0;
    for (size_t i = 0; i < check->plan->cable_count; i++)
        if (!add_expected(check, i))
            return false;
    sort_plugs(plugs);
    for (size_t i = 0; i < plugs->count; i++) {
        const struct plug *plug = &plugs->list[i], *last = &plugs->list[kept - (kept > 0)];
        const struct planned_cable *planned = &check->plan->cables[plug->order / 2];

        if (!kept || !cable_ends_equal(last->cable.from, plug->cable.from))
            plugs->list[kept++] = *plug;
        else if (!cable_ends_equal(last->cable.to, plug->cable.to))
            return cable_plan_fail(check->plan, planned->line, check->error,
                                   "\"%s\" port %u has another cable in line %u",
                                   check->plan->nodes[planned->nodes[plug->order % 2]].name,
                                   plug->cable.from.port, line_of(check, last));
    }
    plugs->count = kept;
    return true;
}

/* Returns whether any switch of the plan turned out to have a replacement. */
static bool find_replacements(struct check *check)
{
    struct wirings wirings = wirings_of(check);
    struct roster *roster = &check->roster;
    bool found = false;
    unsigned taken;

    for (size_t i = 0; i < check->plan->node_count; i++) {
        const struct planned_node *old = &check->plan->nodes[i];

        if (!old->is_switch || !old->guid || is_present(check, roster->guids[i]))
            continue;

        uint64_t guid = wirings_find_successor(&wirings, old->guid, &taken);
        const json_t *node = roster_present(roster, guid);
        if (!is_switch(node) || guid_table_find(&roster->planned, guid))
            continue;
        append_text(check->warnings,
                    "\"%s\" (" GUID_FORMAT ") is taken to replace \"%s\" (" GUID_FORMAT
                    "), whose cables it has",
                    text_of(node, "name"), guid, old->name, old->guid);
        roster_assign(roster, i, node);
        found = true;
    }
    return found;
}

static void add_fault(const struct check *check, const struct cabling_fault *fault, unsigned line,
                      json_t *faults)
{
    struct wirings wirings = wirings_of(check);
    json_t *row = fault_json(&wirings, fault);

    put(row, "line", line ? json_integer(line) : json_null());
    json_array_append_new(faults, row);
}

/* Gives a fault from the end that the plan names first, and a swapped pair at its earlier line. */
static void find_differences(const struct check *check, json_t *faults)
{
    struct wirings wirings = wirings_of(check);
    struct cabling_fault fault;

    for (size_t i = 0; i < check->expected.count; i++) {
        const struct plug *plug = &check->expected.list[i];

        if (plug->order % 2 == 0 && fault_find(&wirings, plug->cable.from, &fault) &&
            (fault.kind != FAULT_SWAPPED ||
             plug->order < plug_at(&check->expected, fault.other.from).order))
            add_fault(check, &fault, line_of(check, plug), faults);
    }
    sort_rows(faults, "line");
}

/* A cable at a port that the plan does mention is part of that port's fault. */
static void find_extras(const struct check *check, json_t *faults)
{
    for (size_t i = 0; i < check->actual.count; i++) {
        struct cable cable = check->actual.list[i].cable;
        const json_t *near = roster_present(&check->roster, cable.from.guid);
        const json_t *far = roster_present(&check->roster, cable.to.guid);
        bool is_first_end = is_switch(near) != is_switch(far)
                                ? is_switch(near)
                                : cable_end_is_before(cable.from, cable.to);

        /* The link to the aggregation node inside a switch is no cable. */
        if (is_first_end && (is_switch(far) || (check->has_hosts && flag_of(far, "host"))) &&
            !expected(check, cable.from).to.guid && !expected(check, cable.to).to.guid)
            add_fault(check, &(struct cabling_fault){.kind = FAULT_EXTRA, .expected = cable}, 0,
                      faults);
    }
}

/* The result must not seem to vouch for what could not be compared. */
static void warn_of_gaps(const struct check *check)
{
    const char *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < check->plan->node_count; i++)
        if (check->roster.namesakes[i] && count++ == 0)
            first = check->plan->nodes[i].name;
    if (first)
        append_text(check->warnings,
                    "\"%s\" fits several nodes, so a swap among those cannot be seen; names like "
                    "that: %zu",
                    first, count);
    if (!check->has_hosts)
        append_text(check->warnings,
                    "the plan names no host of this fabric, so no host's cable counts as extra");
}

json_t *cable_plan_check(const struct cable_plan *plan, const json_t *nodes, struct error *error)
{
    struct check check = {.plan = plan, .warnings = json_array(), .error = error};
    json_t *result = NULL;

    roster_make(&check.roster, plan, nodes);
    list_actual(&check, nodes);
    if (list_expected(&check) && (!find_replacements(&check) || list_expected(&check))) {
        json_t *faults = json_array();

        find_differences(&check, faults);
        find_extras(&check, faults);
        warn_of_gaps(&check);
        result = json_pack("{sb sI so sO}", "ok", json_array_size(faults) == 0, "cables",
                           (json_int_t)check.expected.count / 2, "faults", faults, "warnings",
                           check.warnings);
    }
    roster_free(&check.roster);
    free(check.actual.list);
    free(check.expected.list);
    json_decref(check.warnings);
    return result;
}
