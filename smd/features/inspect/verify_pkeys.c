/*
 * For `smctl verify`: reads the P_Key table of every end port and of its virtual ports, and the
 * table and enforcement of the switch port that faces it, through this node's own port. It compares
 * them with what is granted.
 */
#include "base/bits.h"
#include "smd/control/list.h"
#include "smd/core/cluster.h"
#include "smd/features/vports/vports.h"
#include "smd/features/vports/wire.h"
#include "smd/mad/requests.h"
#include "smd/sa/access.h"

/* Nodes that are read side by side. A switch is read with its hosts, one SMP at a time. */
#define READINGS_MAX 8

/* A change may be on its way to a port that differs, so that is read again after a pause. */
#define PAUSE (100 * MSEC)
#define PAUSES_PER_PORT 3
#define PAUSES_MAX 100

struct table_read {
    uint16_t pkeys[PORT_PKEYS_MAX];
    unsigned size, read;
};

struct reading {
    uint64_t guid;   /* of the node; 0 while idle */
    unsigned number; /* of its port: the end port, or the one that faces it */
    struct dr_path path;
    unsigned pauses;
    usec_t resume_at; /* 0 unless it pauses */

    struct table_read end, facing;
    bool wants_info, inbound, outbound;
    bool end_is_unread;

    struct table_read guest;
    uint16_t guest_index; /* of the virtual port that is being read, or was last */
    struct error guest_fault;
};

struct readback {
    struct reading readings[READINGS_MAX];
    bool all_started;
    unsigned pauses;
    size_t ports, unread, unenforced, open;
};

struct link {
    const struct port *end, *facing;
};

/* `end` is NULL if the port has gone, or is left to another reading. */
static struct link link_of(const struct fabric *fabric, const struct reading *reading)
{
    const struct port *port = topology_port_at(fabric->topology, reading->guid, reading->number);

    if (!port || !port->known)
        return (struct link){0};
    if (port_is_end(port))
        return (struct link){!port->peer || port_is_end(port->peer) ? port : NULL, NULL};
    return (struct link){port->peer && port_is_end(port->peer) ? port->peer : NULL, port};
}

static struct pkeys pkeys_read(const struct table_read *table)
{
    return (struct pkeys){table->pkeys, table->size};
}

/* The first of `pkeys` that `map` lacks, or 0. With `loosely`, a full key covers a limited one. */
static uint16_t first_beyond(struct pkeys pkeys, const struct pkey_map *map, bool loosely)
{
    for (size_t i = 0; i < pkeys.count; i++)
        if (pkeys.list[i] & PKEY_BASE && !bit_test(map->held, pkeys.list[i]) &&
            !(loosely && bit_test(map->held, pkeys.list[i] | PKEY_FULL)))
            return pkeys.list[i];
    return 0;
}

static bool judge_end(const struct fabric *fabric, const struct reading *reading,
                      const struct port *end, struct error *fault)
{
    struct pkey_set room = {0};
    struct pkeys granted = pkeys_granted(fabric, end->guid, &room),
                 held = pkeys_read(&reading->end);
    struct pkey_map map;
    uint16_t pkey;

    pkey_map_fill(&map, granted);
    if ((pkey = first_beyond(held, &map, false)))
        return fail_with(fault, "holds P_Key 0x%04x, which it is not granted", pkey);
    pkey_map_fill(&map, held);
    if (held.count && (pkey = first_beyond(granted, &map, false)))
        return fail_with(fault, "lacks P_Key 0x%04x", pkey);
    pkey = room.index0 ? room.index0 : granted.list[0];
    return !held.count || !((held.list[0] ^ pkey) & PKEY_BASE) ||
           fail_with(fault, "has 0x%04x at index 0, and should have 0x%04x", held.list[0], pkey);
}

struct gathering {
    const struct fabric *fabric;
    struct pkey_map map;
};

static void gather_pkeys(void *context, uint64_t guid)
{
    struct gathering *gathering = context;
    struct pkeys own = guid_owner(gathering->fabric, guid).pkeys;

    for (size_t i = 0; i < own.count; i++)
        bit_set(gathering->map.held, own.list[i]);
}

/* The switch port also passes the P_Keys of the further GUIDs behind the end port. */
static bool judge_facing(const struct fabric *fabric, const struct reading *reading,
                         struct link link, struct error *fault)
{
    struct pkey_set room;
    struct pkeys granted = pkeys_granted(fabric, link.end->guid, &room);
    struct gathering due = {.fabric = fabric};
    struct pkey_map passed;
    uint16_t pkey;

    if (reading->inbound < ib_get(link.facing->info, PI_ENFORCE_INBOUND) ||
        reading->outbound < ib_get(link.facing->info, PI_ENFORCE_OUTBOUND))
        return fail_with(fault, "has a switch port that has stopped enforcing partitions");
    if ((!reading->inbound && !reading->outbound) || port_keeps_found_pkeys(link.end))
        return true;
    pkey_map_fill(&due.map, granted);
    port_visit_guids(fabric, link.end->guid, gather_pkeys, &due);
    if ((pkey = first_beyond(pkeys_read(&reading->facing), &due.map, true)))
        return fail_with(fault, "has a switch port that passes P_Key 0x%04x, which is not granted",
                         pkey);
    pkey_map_fill(&passed, pkeys_read(&reading->facing));
    return !reading->facing.size || !(pkey = first_beyond(granted, &passed, true)) ||
           fail_with(fault, "has a switch port that drops P_Key 0x%04x", pkey);
}

/* Keeps the first fault. */
static void judge_guest(const struct fabric *fabric, struct reading *reading,
                        const struct port *end)
{
    const struct vport *vport = vport_at(vports_of(fabric, end->guid), reading->guest_index);
    struct pkeys held = pkeys_read(&reading->guest);
    struct pkey_map map;
    uint16_t pkey;

    if (!vport || reading->guest_fault.text[0])
        return;
    pkey_map_fill(&map, vport_pkeys(vport));
    if ((pkey = first_beyond(held, &map, false)))
        fail_with(&reading->guest_fault,
                  "has a virtual port %u that holds P_Key 0x%04x, which it is not granted",
                  vport->index, pkey);
    pkey_map_fill(&map, held);
    if (!pkey && (pkey = first_beyond(vport_pkeys(vport), &map, false)))
        fail_with(&reading->guest_fault, "has a virtual port %u that lacks P_Key 0x%04x",
                  vport->index, pkey);
}

/* Judges the virtual port whose table has been read, and returns whether another is to be. */
static bool next_guest(const struct fabric *fabric, struct reading *reading, const struct port *end)
{
    if (reading->guest.size)
        judge_guest(fabric, reading, end);
    reading->guest.size = reading->guest.read = 0;
    FOR_EACH_VPORT (vport, vports_of(fabric, end->guid))
        if (vport->index > reading->guest_index && !vport->refusal && vport->pkey_count) {
            reading->guest_index = vport->index;
            reading->guest.size = vport->pkey_count;
            return true;
        }
    return false;
}

static void report(struct call *call, const struct port *end, const char *fault)
{
    json_t *row = json_array();

    append_text(row, "%s (" GUID_FORMAT ") %s", link_name(call->fabric->policy, end).text,
                end->guid, fault);
    call_part(call, json_pack("{s:o}", "faults", row));
}

static void count_exposure(struct call *call, const struct reading *reading, struct link link)
{
    struct readback *readback = call->state;

    if (!node_is_host(link.end->node) || cluster_has_port(call->fabric, link.end->guid))
        return;
    readback->unenforced += !reading->inbound || !reading->outbound;
    readback->open += (pkeys_find(pkeys_read(&reading->end), PKEY_DEFAULT) & PKEY_FULL) != 0;
}

/* Returns false if the link is to be read again. */
static bool judge(struct call *call, struct reading *reading, struct link link)
{
    struct readback *readback = call->state;
    struct error fault;
    bool sound = judge_end(call->fabric, reading, link.end, &fault) &&
                 (!link.facing || judge_facing(call->fabric, reading, link, &fault));

    if (sound && reading->guest_fault.text[0]) {
        fault = reading->guest_fault;
        sound = false;
    }
    if (!sound && reading->pauses++ < PAUSES_PER_PORT && readback->pauses++ < PAUSES_MAX) {
        reading->resume_at = call->now + PAUSE;
        return false;
    }
    if (!sound)
        report(call, link.end, fault.text);
    readback->ports += !reading->end_is_unread;
    readback->unread += reading->end_is_unread;
    count_exposure(call, reading, link);
    return true;
}

static mad_callback on_answer;

static void ask(struct call *call, struct reading *reading, const struct dr_path *path,
                uint16_t attribute, uint32_t modifier)
{
    const struct policy *policy = call->fabric->policy;

    requests_send(call->sm->requests, call->now,
                  &(struct mad_request){
                      .smp = {.path = *path,
                              .method = METHOD_GET,
                              .attribute = attribute,
                              .modifier = modifier,
                              .m_key = policy->m_key},
                      .fallback = M_KEY_UNTIL_ANSWERED,
                      .timeout = policy->transaction_timeout * MSEC,
                      .retries = policy->transaction_retries,
                      .owner = call,
                      .callback = on_answer,
                      .context = call,
                      .tag = (uint64_t)(reading - ((struct readback *)call->state)->readings),
                  });
}

static struct dr_path path_to_end(const struct call *call, const struct reading *reading,
                                  struct link link)
{
    const struct port *own = topology_port(call->fabric->topology, call->status->self->port_guid);
    struct dr_path path = reading->path;

    if (link.end == own)
        path = (struct dr_path){0};
    else if (link.facing)
        dr_path_append(&path, link.facing->number);
    else if (own)
        topology_find_path(call->fabric->topology, own, link.end, NULL, &path);
    return path;
}

/* Returns false if all of the link has been read. */
static bool ask_next(struct call *call, struct reading *reading, struct link link)
{
    struct dr_path path = reading->path;

    if (reading->end.read < reading->end.size) {
        path = path_to_end(call, reading, link);
        ask(call, reading, &path, ATTR_PKEY_TABLE, reading->end.read / PKEYS_PER_BLOCK);
    } else if (reading->facing.read < reading->facing.size) {
        ask(call, reading, &path, ATTR_PKEY_TABLE,
            reading->number << 16 | reading->facing.read / PKEYS_PER_BLOCK);
    } else if (reading->wants_info) {
        ask(call, reading, &path, ATTR_PORT_INFO, reading->number);
    } else if (!reading->end_is_unread && (reading->guest.read < reading->guest.size ||
                                           next_guest(call->fabric, reading, link.end))) {
        path = path_to_end(call, reading, link);
        ask(call, reading, &path, ATTR_VPORT_PKEY_TABLE,
            vport_modifier(reading->guest_index, reading->guest.read / PKEYS_PER_BLOCK));
    } else {
        return false;
    }
    return true;
}

/* The replica has no table while the master does not know it, or if the port has refused it. */
static unsigned table_size(const struct port *port)
{
    uint64_t size = port_is_end(port) ? ib_get(port->node->info, NI_PARTITION_CAP)
                                      : ib_get(port->node->switch_info, SI_PARTITION_CAP);

    return (unsigned)MIN(size, PORT_PKEYS_MAX);
}

static void begin_link(struct reading *reading, struct link link)
{
    reading->end.size = link.end ? table_size(link.end) : 0;
    reading->facing.size = link.facing ? table_size(link.facing) : 0;
    reading->end.read = reading->facing.read = 0;
    reading->guest.size = reading->guest.read = reading->guest_index = 0;
    reading->guest_fault.text[0] = '\0';
    reading->wants_info = link.facing != NULL;
    reading->inbound = reading->outbound = reading->end_is_unread = false;
    reading->resume_at = 0;
}

static void next_link(const struct fabric *fabric, struct reading *reading)
{
    const struct node *node = topology_node(fabric->topology, reading->guid);

    if (!node || ++reading->number > node->port_count)
        reading->guid = 0;
    reading->pauses = 0;
    begin_link(reading, link_of(fabric, reading));
}

static void go_on(struct call *call, struct reading *reading)
{
    while (reading->guid) {
        struct link link = link_of(call->fabric, reading);

        if (link.end && (ask_next(call, reading, link) || !judge(call, reading, link)))
            return;
        next_link(call->fabric, reading);
    }
}

static void take_block(struct table_read *table, const uint8_t *data)
{
    for (unsigned i = 0; i < PKEYS_PER_BLOCK && table->read < table->size; i++)
        table->pkeys[table->read++] = (uint16_t)ib_get(data, PKEY_AT(i));
}

static void on_answer(void *context, const struct mad_result *result)
{
    struct call *call = context;
    struct readback *readback = call->state;
    struct reading *reading = &readback->readings[result->tag];

    call->now = result->now;
    if (result->request->attribute == ATTR_VPORT_PKEY_TABLE && result->outcome == MAD_ANSWERED) {
        take_block(&reading->guest, result->data);
    } else if (result->request->attribute == ATTR_VPORT_PKEY_TABLE) {
        reading->guest.size = reading->guest.read = 0;
        reading->end_is_unread = true;
    } else if (result->outcome != MAD_ANSWERED && reading->end.read < reading->end.size) {
        /* A host can keep its table to itself, and then its switch port matters all the more. */
        reading->end.size = reading->end.read = 0;
        reading->end_is_unread = true;
    } else if (result->outcome != MAD_ANSWERED) {
        readback->unread++;
        next_link(call->fabric, reading);
    } else if (result->request->attribute == ATTR_PORT_INFO) {
        reading->inbound = ib_get(result->data, PI_ENFORCE_INBOUND);
        reading->outbound = ib_get(result->data, PI_ENFORCE_OUTBOUND);
        reading->wants_info = false;
    } else {
        take_block(reading->end.read < reading->end.size ? &reading->end : &reading->facing,
                   result->data);
    }
    go_on(call, reading);
}

static void start(struct call *call, struct reading *reading, const struct port *own,
                  const struct node *node)
{
    reading->guid = node->guid;
    reading->number = reading->pauses = 0;
    if (node->type == NODE_SWITCH &&
        !topology_find_path(call->fabric->topology, own, node->ports, NULL, &reading->path)) {
        ((struct readback *)call->state)->unread++;
        reading->guid = 0;
    }
    begin_link(reading, link_of(call->fabric, reading));
    go_on(call, reading);
}

static void run(struct call *call)
{
    struct readback *readback = call->state;
    const struct port *own = topology_port(call->fabric->topology, call->status->self->port_guid);
    unsigned limit = call->fabric->policy->max_wire_smps, active = 0;
    struct slice slice = {0};

    if (!own || !call->sm) {
        call_fail(call, "node %s has no port in the subnet; verify on another",
                  call->status->self->name);
        return;
    }
    for (unsigned i = 0; i < READINGS_MAX && (!limit || i < limit); i++) {
        struct reading *reading = &readback->readings[i];

        if (reading->guid && reading->resume_at && call->now >= reading->resume_at) {
            begin_link(reading, link_of(call->fabric, reading));
            go_on(call, reading);
        }
        while (!reading->guid && !readback->all_started && slice_has_time(&slice)) {
            const struct node *node = walk_next_node(call);

            readback->all_started = !node;
            if (node)
                start(call, reading, own, node);
        }
        active += reading->guid != 0;
    }
    if (readback->all_started && !active)
        call_done(call,
                  json_pack("{sI sI sI sI}", "count", (json_int_t)readback->ports, "unread",
                            (json_int_t)readback->unread, "unenforced",
                            (json_int_t)readback->unenforced, "open", (json_int_t)readback->open));
}

const struct command verify_pkeys_command = {
    .name = "verify pkeys",
    .run = run,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct readback),
};
