#include "smd/features/cabling/faults.h"

#include "smd/control/list.h"
#include "smd/features/lids/lookup.h"
#include "smd/features/quarantine/quarantines.h"

static const struct port *port_at(const struct fabric *fabric, struct cable_end end)
{
    return topology_port_at(fabric->topology, end.guid, end.port);
}

/* The ends may have been read at different times, or only one may tell of FDR10. */
static struct cable actual(const void *fabric, struct cable_end end)
{
    const struct port *port = port_at(fabric, end);

    if (!port || !port->peer)
        return (struct cable){.from = end};

    struct link_mode near = port_link_mode(port), far = port_link_mode(port->peer);
    return (struct cable){end,
                          {port->peer->node->guid, port->peer->number},
                          link_mode_mbps(near) < link_mode_mbps(far) ? near : far};
}

static struct cable expected(const void *fabric, struct cable_end end)
{
    return known_cable(fabric, end);
}

static bool is_present(const void *fabric, uint64_t guid)
{
    return topology_node(((const struct fabric *)fabric)->topology, guid) != NULL;
}

static json_t *describe(const void *fabric, uint64_t guid)
{
    return json_pack("{so so}", "name", json_text(known_name(fabric, guid).text), "guid",
                     json_hex(guid));
}

struct wirings cabling_wirings(const struct fabric *fabric)
{
    return (struct wirings){fabric, expected, actual, is_present, describe};
}

static bool is_missing(const struct fabric *fabric, uint64_t guid, struct cabling_fault *fault)
{
    if (is_present(fabric, guid) || !known_switch(fabric, guid))
        return false;
    *fault = (struct cabling_fault){.kind = FAULT_MISSING_SWITCH, .expected.from.guid = guid};
    return true;
}

static bool is_taken_out(const struct fabric *fabric, struct cable_end end)
{
    const struct port *port = port_at(fabric, end);
    const struct quarantine *quarantine = port ? quarantine_of(fabric, port) : NULL;

    return quarantine && quarantine->by_operator;
}

bool cabling_fault_at(const struct fabric *fabric, struct cable_end end,
                      struct cabling_fault *fault)
{
    struct wirings wirings = cabling_wirings(fabric);

    if (end.port == 0)
        return is_missing(fabric, end.guid, fault);
    if (!fault_find(&wirings, end, fault))
        return false;

    struct cable_end far = fault->expected.to;
    return is_missing(fabric, end.guid, fault) || is_missing(fabric, far.guid, fault) ||
           fault->kind != FAULT_MISSING ||
           !(is_taken_out(fabric, end) || is_taken_out(fabric, far));
}

bool cabling_next_fault(const struct fabric *fabric, uint64_t guid, unsigned *port,
                        struct cabling_fault *fault)
{
    const struct known_switch *known = known_switch(fabric, guid);

    while (known && *port <= known->last_port) {
        struct cable_end end = {guid, (uint8_t)(*port)++};
        bool is_first_end = !end.port || cable_end_is_before(end, known->ports[end.port].peer);

        if (is_first_end && cabling_fault_at(fabric, end, fault) && fault_belongs_to(fault, end))
            return true;
    }
    return false;
}

struct error cabling_fault_text(const struct fabric *fabric, const struct cabling_fault *fault)
{
    struct wirings wirings = cabling_wirings(fabric);

    return fault_text(&wirings, fault);
}

const struct known_switch *cabling_find_missing(const struct fabric *fabric, const char *text,
                                                struct error *error)
{
    const struct sorted *all = known_all(fabric);
    const struct known_switch *found = NULL;
    uint64_t guid = guid_addressed(fabric, text);

    error->text[0] = '\0';
    for (size_t i = 0; i < all->count; i++) {
        const struct known_switch *known = all->items[i];

        if (!known_is_missing(fabric, known) ||
            (known->guid != guid && !is_named(known_name(fabric, known->guid).text, text)))
            continue;
        if (found) {
            fail_with(error,
                      "\"%s\" is ambiguous: it fits the missing switches " GUID_FORMAT
                      " and " GUID_FORMAT,
                      text, found->guid, known->guid);
            return NULL;
        }
        found = known;
    }
    return found;
}
