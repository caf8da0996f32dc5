#include "smd/config/port_choice.h"

#include <stdio.h>

#include "smd/ib/mad.h"

static bool fits(const struct host_port *port, const struct port_wish *wish)
{
    return (!wish->guid || port->guid == wish->guid) &&
           (!wish->device || strcmp(port->device, wish->device) == 0) &&
           (!wish->number || port->number == wish->number);
}

/* A multi-plane adapter shows one port GUID on two devices, of which only one has QP0. */
static const struct host_port *side_of(const struct host_port *ports, size_t count,
                                       const struct host_port *port, bool sm_disabled)
{
    if (port->sm_disabled == sm_disabled)
        return port;
    for (size_t i = 0; i < count; i++)
        if (ports[i].infiniband && ports[i].guid == port->guid &&
            ports[i].sm_disabled == sm_disabled)
            return &ports[i];
    return NULL;
}

static bool explain_absence(const struct host_port *ports, size_t count,
                            const struct port_wish *wish, struct error *error)
{
    char list[sizeof(error->text)] = "";

    if (!count)
        return fail_with(error, "no InfiniBand port: this host has no RDMA device; "
                                "is the adapter's driver loaded?");
    for (size_t i = 0; i < count; i++) {
        const char *flaw = ports[i].sm_disabled ? ", cannot run an SM" : "";

        snprintf(list + strlen(list), sizeof(list) - strlen(list),
                 "%s%s port %u (" GUID_FORMAT "%s)", i ? ", " : "", ports[i].device,
                 ports[i].number, ports[i].guid, ports[i].infiniband ? flaw : ", Ethernet");
    }
    if (wish->guid)
        return fail_with(error, "no usable InfiniBand port has GUID " GUID_FORMAT "; there are: %s",
                         wish->guid, list);
    if (wish->number)
        return fail_with(error, "no usable InfiniBand port %u on %s; there are: %s", wish->number,
                         wish->device ? wish->device : "any device", list);
    return fail_with(error, "no usable InfiniBand port on %s; there are: %s",
                     wish->device ? wish->device : "this host", list);
}

/* Whether the port runs an SM itself, and the wish names it or its other side. */
static bool is_candidate(const struct host_port *ports, size_t count, const struct host_port *port,
                         const struct port_wish *wish)
{
    for (size_t i = 0; i < count; i++)
        if (ports[i].infiniband && fits(&ports[i], wish) &&
            side_of(ports, count, &ports[i], false) == port)
            return true;
    return false;
}

static bool is_other(const struct port_memory *memory, uint64_t guid)
{
    for (size_t i = 0; i < memory->other_count; i++)
        if (memory->others[i] == guid)
            return true;
    return false;
}

static const struct host_port *ask(const struct host_port *candidates, size_t count,
                                   const char *why, struct error *error)
{
    char list[sizeof(error->text)] = "";

    for (size_t i = 0; i < count; i++)
        snprintf(list + strlen(list), sizeof(list) - strlen(list),
                 "%s%s port %u (" GUID_FORMAT "%s)", i ? ", " : "", candidates[i].device,
                 candidates[i].number, candidates[i].guid,
                 candidates[i].link_up ? "" : ", no link");
    fail_with(error, "%s; say which port to use, with guid, or device and port: %s", why, list);
    return NULL;
}

static const struct host_port *choose_afresh(const struct host_port *candidates, size_t count,
                                             struct error *error)
{
    const struct host_port *chosen = NULL;
    size_t linked = 0;

    for (size_t i = 0; i < count; i++)
        if (candidates[i].link_up && !linked++)
            chosen = &candidates[i];
    if (linked == 1 || count == 1)
        return chosen ? chosen : candidates;
    return ask(candidates, count,
               linked ? "several InfiniBand ports have a link"
                      : "no InfiniBand port has a link yet",
               error);
}

/* A port that was never seen, in the place of the usual one, is a replaced adapter's. */
static const struct host_port *find_usual(const struct host_port *candidates, size_t count,
                                          const struct port_memory *memory)
{
    for (size_t i = 0; i < count; i++)
        if (candidates[i].guid == memory->guid)
            return &candidates[i];
    for (size_t i = 0; i < count; i++)
        if (strcmp(candidates[i].device, memory->device) == 0 &&
            candidates[i].number == memory->number && !is_other(memory, candidates[i].guid))
            return &candidates[i];
    return NULL;
}

/* Whether the operator has left the choice to what the node remembers. */
static bool memory_binds(const struct port_wish *wish)
{
    const struct port_memory *memory = wish->memory;

    return memory && memory->device[0] && !wish->guid && !(wish->device && wish->number) &&
           (!wish->device || strcmp(wish->device, memory->device) == 0) &&
           (!wish->number || wish->number == memory->number);
}

static const struct host_port *choose_among(const struct host_port *candidates, size_t count,
                                            const struct port_wish *wish, struct error *error)
{
    const struct port_memory *memory = wish->memory;
    const struct host_port *usual = memory ? find_usual(candidates, count, memory) : NULL;
    struct error why;

    if (usual || wish->guid)
        return usual ? usual : candidates;
    if (!memory_binds(wish))
        return choose_afresh(candidates, count, error);
    fail_with(&why, "the port that this node used last is gone: %s port %u (" GUID_FORMAT ")",
              memory->device, memory->number, memory->guid);
    return ask(candidates, count, why.text, error);
}

bool host_ports_choose(const struct host_port *ports, size_t count, const struct port_wish *wish,
                       struct port_choice *choice, struct error *error)
{
    struct host_port *candidates = xcalloc(count + 1, sizeof(*candidates));
    const struct host_port *chosen = NULL;
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        if (is_candidate(ports, count, &ports[i], wish))
            candidates[found++] = ports[i];
    if (found)
        chosen = choose_among(candidates, found, wish, error);
    else
        explain_absence(ports, count, wish, error);
    if (chosen) {
        const struct host_port *sa = side_of(ports, count, chosen, true);

        *choice = (struct port_choice){*chosen, sa ? *sa : *chosen};
    }
    free(candidates);
    return chosen != NULL;
}

static void add_other(struct port_memory *memory, uint64_t guid)
{
    if (guid && guid != memory->guid && !is_other(memory, guid) &&
        memory->other_count < OTHER_PORTS_MAX)
        memory->others[memory->other_count++] = guid;
}

void port_memory_note(struct port_memory *memory, const struct host_port *used,
                      const struct host_port *ports, size_t count)
{
    struct port_memory former = *memory;

    *memory = (struct port_memory){.guid = used->guid, .number = used->number};
    memcpy(memory->device, used->device, sizeof(memory->device));
    for (size_t i = 0; i < count; i++)
        if (ports[i].infiniband && !ports[i].sm_disabled)
            add_other(memory, ports[i].guid);
    for (size_t i = 0; i < former.other_count; i++)
        add_other(memory, former.others[i]);
}

char *port_memory_text(const struct port_memory *memory)
{
    char others[OTHER_PORTS_MAX * sizeof(" 0x0123456789abcdef")] = "", *end = others;

    for (size_t i = 0; i < memory->other_count; i++)
        end += sprintf(end, " " GUID_FORMAT, memory->others[i]);
    return xasprintf(GUID_FORMAT " %s %u\nnot%s\n", memory->guid, memory->device, memory->number,
                     others);
}

struct port_memory port_memory_parse(const char *text)
{
    char *copy = xstrdup(text), *rest = copy, *words[4];
    struct port_memory memory = {0};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = strsep(&rest, " \n");
    if (texts_equal(words[3], "not")) {
        memory.guid = strtoull(words[0], NULL, 16);
        snprintf(memory.device, sizeof(memory.device), "%s", words[1]);
        memory.number = (uint8_t)strtoul(words[2], NULL, 10);
        while (rest)
            add_other(&memory, strtoull(strsep(&rest, " \n"), NULL, 16));
    }
    free(copy);
    return memory;
}

bool host_ports_at_most_one(const struct host_port *ports, size_t count, struct error *error)
{
    size_t usable = 0;
    char list[sizeof(error->text)] = "";

    for (size_t i = 0; i < count; i++)
        if (ports[i].infiniband && !ports[i].sm_disabled)
            snprintf(list + strlen(list), sizeof(list) - strlen(list),
                     "%s" GUID_FORMAT " (%s port %u)", usable++ ? ", " : "", ports[i].guid,
                     ports[i].device, ports[i].number);
    return usable <= 1 || fail_with(error, "choose a port, and give its GUID to -g: %s", list);
}
