#include "smd/features/cabling/wirings.h"

#include "smd/control/render.h"

bool fault_find(const struct wirings *wirings, struct cable_end end, struct cabling_fault *fault)
{
    struct cable expected = wirings->expected(wirings->context, end);
    struct cable *found = fault->found;

    if (!expected.to.guid)
        return false;
    *fault = (struct cabling_fault){.kind = FAULT_SLOW, .expected = expected};
    found[0] = wirings->actual(wirings->context, end);
    if (cable_ends_equal(found[0].to, expected.to))
        return link_mode_mbps(found[0].mode) > 0 &&
               link_mode_mbps(found[0].mode) < link_mode_mbps(expected.mode);

    found[1] = wirings->actual(wirings->context, expected.to);
    fault->kind = found[0].to.guid || found[1].to.guid ? FAULT_MOVED : FAULT_MISSING;
    if (found[0].to.guid && found[1].to.guid) {
        struct cable other = wirings->expected(wirings->context, found[0].to);

        if (cable_ends_equal(other.to, found[1].to)) {
            fault->kind = FAULT_SWAPPED;
            fault->other = other;
        }
    }
    return true;
}

bool fault_belongs_to(const struct cabling_fault *fault, struct cable_end end)
{
    const struct cable_end others[] = {fault->expected.to, fault->other.from, fault->other.to};

    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i].guid && cable_end_is_before(others[i], end))
            return false;
    return cable_ends_equal(fault->expected.from, end);
}

uint64_t wirings_find_successor(const struct wirings *wirings, uint64_t absent, unsigned *taken)
{
    uint64_t holders[UINT8_MAX];
    unsigned count = 0;

    for (unsigned port = 1; port <= UINT8_MAX; port++) {
        struct cable cable = wirings->expected(wirings->context, (struct cable_end){absent, port});

        if (cable.to.guid && wirings->is_present(wirings->context, cable.to.guid))
            holders[count++] = wirings->actual(wirings->context, cable.to).to.guid;
    }
    for (unsigned i = 0; i < count; i++) {
        *taken = 0;
        for (unsigned j = i; holders[i] && j < count; j++)
            *taken += holders[j] == holders[i];
        if (2 * *taken > count)
            return holders[i];
    }
    return 0;
}

const char *fault_kind_name(enum cabling_fault_kind kind)
{
    static const char *const names[FAULT_KINDS] = {"missing-switch", "missing", "slow",
                                                   "moved",          "swapped", "extra"};

    return names[kind];
}

static struct phrase node_phrase(const struct wirings *wirings, uint64_t guid)
{
    json_t *node = wirings->describe(wirings->context, guid);
    struct phrase phrase = phrase_of("\"%s\"", name_of(node, "name", "guid").text);

    json_decref(node);
    return phrase;
}

static struct phrase end_phrase(const struct wirings *wirings, struct cable_end end)
{
    return phrase_of("%s port %u", node_phrase(wirings, end.guid).text, end.port);
}

/* The cables of a missing switch, or else the one or two of the fault. Returns how many. */
static size_t list_expected(const struct wirings *wirings, const struct cabling_fault *fault,
                            struct cable cables[UINT8_MAX])
{
    struct cable_end end = fault->expected.from;
    size_t count = 0;

    if (fault->kind != FAULT_MISSING_SWITCH) {
        cables[0] = fault->expected;
        cables[1] = fault->other;
        return fault->kind == FAULT_SWAPPED ? 2 : 1;
    }
    while (end.port++ < UINT8_MAX) {
        cables[count] = wirings->expected(wirings->context, end);
        count += cables[count].to.guid != 0;
    }
    return count;
}

static void say_missing_switch(const struct wirings *wirings, const struct cabling_fault *fault,
                               struct error *text)
{
    struct cable cables[UINT8_MAX];
    size_t count = list_expected(wirings, fault, cables);

    fail_with(text, "the switch %s is missing, with %s to other switches",
              node_phrase(wirings, fault->expected.from.guid).text,
              counted(count, "link", "links").text);
}

/* The plugs at either side could be the ones to change. Two in one switch are easier to reach. */
static void say_swapped(const struct wirings *wirings, const struct cabling_fault *fault,
                        struct error *text)
{
    struct cable one = fault->expected, other = fault->other;

    if (one.to.guid == other.from.guid)
        one = (struct cable){.from = one.to, .to = one.from};
    else
        other = (struct cable){.from = other.to, .to = other.from};

    struct phrase second = one.from.guid == other.from.guid ? phrase_of("port %u", other.from.port)
                                                            : end_phrase(wirings, other.from);
    fail_with(text, "the cables at %s and %s are swapped: they should lead to %s and %s",
              end_phrase(wirings, one.from).text, second.text, end_phrase(wirings, one.to).text,
              end_phrase(wirings, other.to).text);
}

static void say_moved(const struct wirings *wirings, const struct cabling_fault *fault,
                      struct error *text)
{
    const struct cable *found = fault->found;
    size_t stays = found[0].to.guid ? 0 : 1;
    struct phrase also = {""};

    if (found[0].to.guid && found[1].to.guid)
        also = phrase_of(", which leads to %s", end_phrase(wirings, found[1].to).text);
    fail_with(text, "%s leads to %s instead of %s%s", end_phrase(wirings, found[stays].from).text,
              end_phrase(wirings, found[stays].to).text,
              end_phrase(wirings, stays ? fault->expected.from : fault->expected.to).text,
              also.text);
}

/* What is wrong with a link that is missing, slow or extra. */
static struct phrase predicate_of(const struct wirings *wirings, const struct cabling_fault *fault)
{
    const uint64_t ends[] = {fault->expected.from.guid, fault->expected.to.guid};

    if (fault->kind == FAULT_EXTRA)
        return phrase_of("is not in the plan");
    if (fault->kind == FAULT_SLOW)
        return phrase_of("is slow: %s instead of %s", link_mode_name(fault->found[0].mode).text,
                         link_mode_name(fault->expected.mode).text);
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (!wirings->is_present(wirings->context, ends[i]))
            return phrase_of("is missing: the fabric has no %s",
                             node_phrase(wirings, ends[i]).text);
    return phrase_of("is missing");
}

struct error fault_text(const struct wirings *wirings, const struct cabling_fault *fault)
{
    struct error text;

    if (fault->kind == FAULT_MISSING_SWITCH)
        say_missing_switch(wirings, fault, &text);
    else if (fault->kind == FAULT_SWAPPED)
        say_swapped(wirings, fault, &text);
    else if (fault->kind == FAULT_MOVED)
        say_moved(wirings, fault, &text);
    else
        fail_with(&text, "the link between %s and %s %s",
                  end_phrase(wirings, fault->expected.from).text,
                  end_phrase(wirings, fault->expected.to).text, predicate_of(wirings, fault).text);
    return text;
}

static json_t *end_json(const struct wirings *wirings, struct cable_end end)
{
    if (!end.guid)
        return json_null();

    json_t *json = wirings->describe(wirings->context, end.guid);
    put_number(json, "port", end.port);
    return json;
}

static json_t *cables_json(const struct wirings *wirings, const struct cable *cables, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        if (cables[i].to.guid)
            json_array_append_new(list,
                                  json_pack("{so so}", "from", end_json(wirings, cables[i].from),
                                            "to", end_json(wirings, cables[i].to)));
    return list;
}

json_t *fault_json(const struct wirings *wirings, const struct cabling_fault *fault)
{
    struct cable cables[UINT8_MAX];
    bool slow = fault->kind == FAULT_SLOW;
    json_t *row = json_object();

    put_text(row, "kind", fault_kind_name(fault->kind));
    put_text(row, "text", fault_text(wirings, fault).text);
    put(row, "from", end_json(wirings, fault->expected.from));
    put(row, "to", end_json(wirings, fault->expected.to));
    put(row, "expected", slow ? json_link_mode(fault->expected.mode) : json_null());
    put(row, "active", slow ? json_link_mode(fault->found[0].mode) : json_null());
    put(row, "cables", cables_json(wirings, cables, list_expected(wirings, fault, cables)));
    put(row, "found", cables_json(wirings, fault->found, slow ? 0 : COUNT_OF(fault->found)));
    return row;
}
