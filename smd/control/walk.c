#include "smd/control/walk.h"

size_t walk_resume(const struct walk *walk, struct node *const *nodes, size_t count)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (nodes[middle]->guid < walk->next_guid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool part_has_room(const json_t *rows, struct slice *slice)
{
    return json_array_size(rows) < ROWS_PER_SLICE && slice_has_time(slice);
}

bool walk_nodes(struct call *call, struct walk *walk, const char *key, node_visitor *visit)
{
    struct slice slice = {0};
    size_t count;
    struct node *const *nodes = topology_nodes(call->fabric->topology, &count);
    size_t i = walk_resume(walk, nodes, count);
    json_t *rows = json_array();

    for (; i < count && part_has_room(rows, &slice); i++)
        visit(call, nodes[i], rows);
    call_part(call, key ? json_pack("{s:O}", key, rows) : json_object());
    json_decref(rows);
    if (i < count)
        walk->next_guid = nodes[i]->guid;
    return i == count;
}

void send_rows(struct call *call, const char *key, json_t *rows, bool last)
{
    if (last)
        call_done(call, json_pack("{s:o}", key, rows));
    else
        call_part(call, json_pack("{s:o}", key, rows));
}
