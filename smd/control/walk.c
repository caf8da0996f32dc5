#include "smd/control/walk.h"

#define ROWS_PER_SLICE 128 /* bounds the size of a reply */

const struct node *walk_next_node(struct call *call)
{
    struct cursor *cursor = &call->cursor;
    size_t count, low = 0;
    struct node *const *nodes = topology_nodes(call->fabric->topology, &count);

    for (size_t high = count; cursor->started && low < high;) {
        size_t middle = (low + high) / 2;

        if (nodes[middle]->guid <= cursor->guid)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count)
        return NULL;
    cursor->started = true;
    cursor->guid = nodes[low]->guid;
    return nodes[low];
}

const void *walk_next_item(struct call *call, const struct sorted *items, size_t key_size)
{
    struct cursor *cursor = &call->cursor;
    const void *item = items->count ? items->items[0] : NULL;

    assert(key_size <= sizeof(cursor->key));
    if (cursor->started)
        item = sorted_after(items, cursor->key, key_size);
    if (item)
        memcpy(cursor->key, item, key_size);
    cursor->started |= item != NULL;
    return item;
}

bool part_has_room(const json_t *rows, struct slice *slice)
{
    return json_array_size(rows) < ROWS_PER_SLICE && slice_has_time(slice);
}

bool walk_nodes(struct call *call, const char *key, node_visitor *visit)
{
    struct slice slice = {0};
    const struct node *node = NULL;
    json_t *rows = json_array();

    while (part_has_room(rows, &slice) && (node = walk_next_node(call)))
        visit(call, node, rows);
    call_part(call, key ? json_pack("{s:O}", key, rows) : json_object());
    json_decref(rows);
    return !node;
}
