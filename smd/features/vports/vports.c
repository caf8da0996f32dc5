#include "smd/features/vports/vports.h"

#include "base/compare.h"
#include "base/guid_table.h"
#include "proto/vports.pb-c.h"

struct vports {
    struct sorted lists;
    struct guid_table served, refused; /* these point into the lists */
    size_t count;
    uint64_t version;
};

static struct vports *vports_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_VPORTS];
}

struct vport *vport_list_add(struct vport_list *list, const struct vport *vport)
{
    list->items = grow(list->items, &list->capacity, list->count + 1, sizeof(*vport));

    struct vport *copy = &list->items[list->count++];
    *copy = *vport;
    if (vport->pkeys)
        copy->pkeys = xmemdup(vport->pkeys, vport->pkey_count * sizeof(*vport->pkeys));
    return copy;
}

struct vport_list vport_list_copy(const struct vport_list *list)
{
    struct vport_list copy = {.left_alone = list->left_alone};

    FOR_EACH_VPORT (vport, list)
        vport_list_add(&copy, vport);
    return copy;
}

void vport_list_clear(struct vport_list *list)
{
    FOR_EACH_VPORT (vport, list)
        free(vport->pkeys);
    free(list->items);
    *list = (struct vport_list){0};
}

static int by_index(const void *index, const void *vport)
{
    return COMPARE(*(const uint16_t *)index, ((const struct vport *)vport)->index);
}

struct vport *vport_at(const struct vport_list *list, uint16_t index)
{
    return list->count ? bsearch(&index, list->items, list->count, sizeof(*list->items), by_index)
                       : NULL;
}

struct vport *vport_same(const struct vport_list *list, const struct vport *vport)
{
    struct vport *found = vport_at(list, vport->index);

    return found && found->guid == vport->guid ? found : NULL;
}

static bool is_valid_vport(const State__VirtualPort *vport, uint32_t previous_index)
{
    for (size_t i = 0; i < vport->n_pkeys; i++)
        if (vport->pkeys[i] > UINT16_MAX)
            return false;
    if (vport->has_refusal ? vport->refusal < 1 || (unsigned)vport->refusal > VPORT_NO_LID
                           : !vport->guid)
        return false;
    return vport->index > previous_index && vport->index <= UINT16_MAX &&
           vport->lid_index <= UINT16_MAX && vport->lid <= LID_UNICAST_MAX &&
           vport->state >= PORT_INIT && vport->state <= PORT_ACTIVE &&
           vport->description.len <= NODE_DESCRIPTION_SIZE && vport->pkey_capacity > 0 &&
           vport->pkey_capacity <= VPORT_PKEYS_MAX && vport->n_pkeys <= vport->pkey_capacity;
}

static bool is_valid(const State__VirtualPorts *record)
{
    for (size_t i = 0; i < record->n_ports; i++)
        if (!is_valid_vport(record->ports[i], i ? record->ports[i - 1]->index : 0))
            return false;
    return record->n_ports > 0 && record->n_ports <= VPORTS_PER_PORT_MAX;
}

static struct vport decode(uint64_t port_guid, const State__VirtualPort *record)
{
    struct vport vport = {
        .guid = record->guid,
        .node_guid = record->node_guid,
        .port_guid = port_guid,
        .index = (uint16_t)record->index,
        .lid = (uint16_t)record->lid,
        .lid_index = (uint16_t)record->lid_index,
        .needs_lid = record->needs_lid,
        .unsettled = record->unsettled,
        .state = (enum port_state)record->state,
        .refusal = record->has_refusal ? (enum vport_refusal)record->refusal : VPORT_SERVED,
        .pkey_count = (uint16_t)record->pkey_capacity,
        .pkeys = xcalloc(record->pkey_capacity, sizeof(*vport.pkeys)),
    };

    for (size_t i = 0; i < record->n_pkeys; i++)
        vport.pkeys[i] = (uint16_t)record->pkeys[i];
    if (record->description.len)
        memcpy(vport.description, record->description.data, record->description.len);
    return vport;
}

static struct guid_table *index_for(struct vports *vports, const struct vport *vport)
{
    return vport->refusal ? &vports->refused : &vports->served;
}

static void drop(struct vports *vports, struct vport_list *list)
{
    FOR_EACH_VPORT (vport, list)
        if (vport->guid)
            guid_table_remove(index_for(vports, vport), vport->guid, vport);
    vports->count -= list->count;
    vport_list_clear(list);
    free(list);
}

static void add(struct vports *vports, const uint8_t *key, const State__VirtualPorts *record)
{
    struct vport_list *list = xcalloc(1, sizeof(*list));

    memcpy(list->key, key, KEY_GUID_SIZE);
    list->left_alone = record->left_alone;
    list->count = list->capacity = record->n_ports;
    list->items = xcalloc(list->count, sizeof(*list->items));
    FOR_EACH_VPORT (vport, list) {
        *vport = decode(ib_get(key, KEY_GUID), record->ports[vport - list->items]);
        list->top_lid = MAX(list->top_lid, vport->lid);
        if (vport->guid)
            guid_table_add(index_for(vports, vport), vport->guid, vport);
    }
    vports->count += list->count;
    sorted_insert(&vports->lists, list, KEY_GUID_SIZE);
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__VirtualPorts *record = (const State__VirtualPorts *)value;
    struct vports *vports = vports_in(fabric);
    if (record && (!ib_get(key, KEY_GUID) || !is_valid(record)))
        return false;

    struct vport_list *former = sorted_remove(&vports->lists, key, KEY_GUID_SIZE);
    vports->version += former || record;
    if (former)
        drop(vports, former);
    if (record)
        add(vports, key, record);
    return true;
}

static void close_vports(struct fabric *fabric)
{
    struct vports *vports = vports_in(fabric);

    for (size_t i = 0; i < vports->lists.count; i++)
        vport_list_clear(vports->lists.items[i]);
    sorted_free_all(&vports->lists);
    guid_table_clear(&vports->served);
    guid_table_clear(&vports->refused);
}

/* As with the topology, nothing is merged: a master in doubt reads every port again. */
const struct table vports_table = {
    .id = TABLE_VPORTS,
    .name = "virtual ports",
    .format = 2,
    .message = &state__virtual_ports__descriptor,
    .key_size = KEY_GUID_SIZE,
    .is_promise = true,
    .part_size = sizeof(struct vports),
    .close = close_vports,
    .apply = apply,
};

const struct sorted *vports_all(const struct fabric *fabric)
{
    return &vports_in(fabric)->lists;
}

const struct vport_list *vports_of(const struct fabric *fabric, uint64_t port_guid)
{
    static const struct vport_list none;
    uint8_t key[KEY_GUID_SIZE] = {0};

    if (!vports_count(fabric))
        return &none;
    ib_set(key, KEY_GUID, port_guid);

    const struct vport_list *list = sorted_find(vports_all(fabric), key, KEY_GUID_SIZE);
    return list ? list : &none;
}

const struct vport *vports_find(const struct fabric *fabric, uint64_t guid)
{
    return guid_table_find(&vports_in(fabric)->served, guid);
}

const struct vport *vports_find_refused(const struct fabric *fabric, uint64_t guid)
{
    return guid_table_find(&vports_in(fabric)->refused, guid);
}

size_t vports_count(const struct fabric *fabric)
{
    return vports_in(fabric)->count;
}

uint64_t vports_version(const struct fabric *fabric)
{
    return vports_in(fabric)->version;
}

/* The caller frees it and its P_Keys. The description stays the virtual port's. */
static State__VirtualPort *encode(struct vport *vport)
{
    State__VirtualPort *record = xcalloc(1, sizeof(*record));

    state__virtual_port__init(record);
    record->index = vport->index;
    record->guid = vport->guid;
    record->node_guid = vport->node_guid;
    record->description =
        (ProtobufCBinaryData){strlen(vport->description), (uint8_t *)vport->description};
    record->state = vport->state;
    record->needs_lid = vport->needs_lid;
    record->lid_index = vport->lid_index;
    record->lid = vport->lid;
    record->pkey_capacity = vport->pkey_count;
    record->pkeys = xcalloc(vport->pkey_count, sizeof(*record->pkeys));
    for (size_t i = 0; i < vport->pkey_count; i++)
        if ((record->pkeys[i] = vport->pkeys[i]))
            record->n_pkeys = i + 1;
    record->has_refusal = vport->refusal != VPORT_SERVED;
    record->refusal = (State__VirtualPort__Refusal)vport->refusal;
    record->has_unsettled = record->unsettled = vport->unsettled;
    return record;
}

void vports_put(struct fabric *fabric, uint64_t port_guid, const struct vport_list *list)
{
    State__VirtualPorts record = STATE__VIRTUAL_PORTS__INIT;
    uint8_t key[KEY_GUID_SIZE] = {0};

    ib_set(key, KEY_GUID, port_guid);
    if (!list->count) {
        if (vports_of(fabric, port_guid)->count)
            fabric_erase(fabric, &vports_table, key);
        return;
    }
    record.ports = xcalloc(list->count, sizeof(*record.ports));
    FOR_EACH_VPORT (vport, list)
        record.ports[record.n_ports++] = encode(vport);
    record.has_left_alone = record.left_alone = list->left_alone;
    fabric_put(fabric, &vports_table, key, &record.base);
    for (size_t i = 0; i < record.n_ports; i++) {
        free(record.ports[i]->pkeys);
        free(record.ports[i]);
    }
    free(record.ports);
}
