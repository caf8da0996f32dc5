#include "smd/features/history/told.h"

#include "base/compare.h"
#include "base/message.h"
#include "smd/config/name_map.h"

/* More than a subnet has LIDs. */
#define TOLD_MAX 65536
#define PRUNED_AT_ONCE 1024

static struct guid_table *shared_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_TOLD_NODES];
}

/* Takes the record, which may be NULL. */
static void replace(struct guid_table *table, uint64_t guid, State__ToldNode *record)
{
    State__ToldNode *old = guid_table_find(table, guid);

    if (old)
        guid_table_remove(table, guid, old);
    state__told_node__free_unpacked(old, NULL);
    if (record)
        guid_table_add(table, guid, record);
}

static void free_all(struct guid_table *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        state__told_node__free_unpacked(table->slots[i].item, NULL);
    guid_table_clear(table);
}

static bool is_sound(const State__ToldNode *record)
{
    uint32_t before = 0;

    for (size_t i = 0; i < record->n_ports; i++) {
        const State__ToldPort *port = record->ports[i];

        if (port->number <= before || port->number > UINT8_MAX || !port->peer_guid ||
            port->peer_number > UINT8_MAX || port->speed > SPEED_XDR || port->lanes > UINT8_MAX ||
            port->n_falls_ms > FALLS_MAX)
            return false;
        before = port->number;
    }
    return record->since_ms >= 0 && strlen(record->description) <= NODE_DESCRIPTION_SIZE;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    if (value && !is_sound((const State__ToldNode *)value))
        return false;
    replace(shared_in(fabric), ib_get(key, KEY_GUID), value ? record_take(value) : NULL);
    return true;
}

/* Takes absent nodes, for their names. The other side has told of its nodes itself. */
static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs)
{
    const State__ToldNode *record = (const State__ToldNode *)theirs;
    uint64_t guid = ib_get(key, KEY_GUID);

    if (guid != TOLD_START && !record->present && is_sound(record) &&
        !guid_table_find(shared_in(fabric), guid) &&
        fabric_may_use(fabric, &told_nodes_table, NULL))
        fabric_put(fabric, &told_nodes_table, key, theirs);
}

static void close_table(struct fabric *fabric)
{
    free_all(shared_in(fabric));
}

const struct table told_nodes_table = {
    .id = TABLE_TOLD_NODES,
    .name = "told_nodes",
    .format = 2,
    .is_automatic = true,
    .message = &state__told_node__descriptor,
    .key_size = KEY_GUID_SIZE,
    .part_size = sizeof(struct guid_table),
    .close = close_table,
    .apply = apply,
    .merge = merge,
};

const State__ToldNode *told_node(const struct control *control, uint64_t guid)
{
    const State__ToldNode *own = guid_table_find(&history_of(control)->unshared, guid);

    return own ? own : guid_table_find(shared_in(control->fabric), guid);
}

bool told_is_switch(const struct control *control, uint64_t guid)
{
    const State__ToldNode *known = told_node(control, guid);
    const struct node *node = topology_node(control->fabric->topology, guid);

    return node ? node->type == NODE_SWITCH : known && known->is_switch;
}

static int by_number(const void *number, const void *port)
{
    return COMPARE(*(const unsigned *)number, (*(State__ToldPort *const *)port)->number);
}

const State__ToldPort *told_port(const State__ToldNode *node, unsigned number)
{
    if (!node || !node->n_ports)
        return NULL;

    State__ToldPort **found =
        bsearch(&number, node->ports, node->n_ports, sizeof(*node->ports), by_number);
    return found ? *found : NULL;
}

bool told_leads_to(const State__ToldPort *port, uint64_t guid, unsigned number)
{
    return port && port->peer_guid == guid && port->peer_number == number;
}

struct link_mode told_mode(const State__ToldPort *port)
{
    return (struct link_mode){(enum lane_speed)port->speed, (uint8_t)port->lanes};
}

struct name told_description(const State__ToldNode *known, const struct node *node)
{
    struct name name = {""};

    if (node)
        memcpy(name.text, node->description, NODE_DESCRIPTION_SIZE);
    if (known && known->description[0] && (!name.text[0] || is_factory_name(name.text)))
        memcpy(name.text, known->description, strlen(known->description) + 1);
    make_printable(name.text);
    return name;
}

/* Enough of a node to name it. */
static struct node stand_in(const struct control *control, uint64_t guid)
{
    struct name description =
        told_description(told_node(control, guid), topology_node(control->fabric->topology, guid));
    struct node node = {.guid = guid};

    memcpy(node.description, description.text, strlen(description.text));
    return node;
}

struct name told_name(const struct control *control, uint64_t guid)
{
    struct node node = stand_in(control, guid);

    return node_name(control->fabric->policy, &node);
}

struct name told_label(const struct control *control, uint64_t guid)
{
    struct node node = stand_in(control, guid);

    return node_label(control->fabric->policy, &node);
}

uint64_t *told_guids(const struct control *control, size_t *count)
{
    const struct guid_table *tables[] = {shared_in(control->fabric),
                                         &history_of(control)->unshared};
    size_t present;
    struct node *const *nodes = topology_nodes(control->fabric->topology, &present);
    uint64_t *guids = xcalloc(present + tables[0]->count + tables[1]->count, sizeof(*guids));

    *count = 0;
    for (size_t i = 0; i < present; i++)
        if (!told_node(control, nodes[i]->guid))
            guids[(*count)++] = nodes[i]->guid;
    for (size_t each = 0; each < COUNT_OF(tables); each++)
        for (size_t i = 0; i < tables[each]->capacity; i++)
            if (tables[each]->slots[i].item)
                guids[(*count)++] = tables[each]->slots[i].guid;
    return guids;
}

void draft_begin(struct draft *draft, const State__ToldNode *old, unsigned last_port)
{
    draft->node = old ? *old : (State__ToldNode)STATE__TOLD_NODE__INIT;
    draft->node.description = old ? old->description : "";
    draft->last_port = MAX(
        last_port, draft->node.n_ports ? draft->node.ports[draft->node.n_ports - 1]->number : 0);
    for (unsigned i = 1; i <= draft->last_port; i++) {
        state__told_port__init(&draft->ports[i]);
        draft->ports[i].number = i;
    }
    for (size_t i = 0; i < draft->node.n_ports; i++)
        draft->ports[draft->node.ports[i]->number] = *draft->node.ports[i];
}

void told_put(struct control *control, uint64_t guid, struct draft *draft)
{
    State__ToldNode record = draft->node;
    State__ToldPort *ports[UINT8_MAX];
    uint8_t key[KEY_GUID_SIZE] = {0};

    record.ports = ports;
    record.n_ports = 0;
    for (unsigned i = 1; i <= draft->last_port; i++)
        if (draft->ports[i].peer_guid)
            ports[record.n_ports++] = &draft->ports[i];
    if (history_of(control)->lookout.shares) {
        ib_set(key, KEY_GUID, guid);
        fabric_put(control->fabric, &told_nodes_table, key, &record.base);
        told_drop_unshared(control, guid);
        return;
    }

    struct bytes packed = message_pack(&record.base);
    replace(&history_of(control)->unshared, guid,
            state__told_node__unpack(NULL, packed.size, packed.data));
    bytes_free(packed);
}

static int by_departure(const void *left, const void *right)
{
    const State__ToldNode *a = ((const struct guid_slot *)left)->item;
    const State__ToldNode *b = ((const struct guid_slot *)right)->item;

    return COMPARE(a->since_ms, b->since_ms);
}

void told_prune(struct control *control)
{
    struct history *history = history_of(control);
    const struct guid_table *table =
        history->lookout.shares ? shared_in(control->fabric) : &history->unshared;
    size_t count = 0, excess = table->count + PRUNED_AT_ONCE - TOLD_MAX;
    uint8_t key[KEY_GUID_SIZE] = {0};

    if (table->count <= TOLD_MAX)
        return;

    struct guid_slot *absent = xcalloc(table->count, sizeof(*absent));
    for (const struct guid_slot *slot = table->slots; slot < table->slots + table->capacity; slot++)
        if (slot->item && slot->guid != TOLD_START && !((State__ToldNode *)slot->item)->present)
            absent[count++] = *slot;
    qsort(absent, count, sizeof(*absent), by_departure);
    for (size_t i = 0; i < MIN(count, excess); i++) {
        ib_set(key, KEY_GUID, absent[i].guid);
        if (history->lookout.shares)
            fabric_erase(control->fabric, &told_nodes_table, key);
        told_drop_unshared(control, absent[i].guid);
    }
    free(absent);
}

void told_drop_unshared(struct control *control, uint64_t guid)
{
    replace(&history_of(control)->unshared, guid, NULL);
}

void told_close(struct control *control)
{
    free_all(&history_of(control)->unshared);
}
