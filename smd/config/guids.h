/* The small files that are keyed by GUID: lists, the node name map and fixed routes. */
#pragma once

#include "base/base.h"

/* Sorted, with no repeats. */
struct guid_list {
    uint64_t *guids;
    size_t count;
};

bool guid_list_has(const struct guid_list *list, uint64_t guid);

/* Sorted by GUID. */
struct name_map {
    struct node_name {
        uint64_t guid;
        char *name;
    } * entries;
    size_t count;
};

/* In the file's order. */
struct fixed_routes {
    struct fixed_route {
        uint64_t switch_guid;
        uint64_t port_guid; /* the destination, which outranks `lid`; 0 if the file gives none */
        uint16_t lid;
        uint8_t port;
    } * entries;
    size_t count;
};
