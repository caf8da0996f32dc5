/* How a node differs from what is known of it. */
#pragma once

#include "smd/features/history/told.h"

/* In the order in which they are told. */
enum change_kind {
    SWITCH_GONE,
    SWITCH_BACK,
    SWITCH_NEW,
    LINK_GONE,
    LINK_BACK,
    LINK_NEW,
    LINK_FELL,
    HOST_GONE,
    HOST_BACK,
    HOST_NEW,
    HOST_FELL,
    LINK_SLOWER,
    LINK_FASTER,
    ADAPTER_MOVED,
    ADAPTER_REPLACED,
    CHANGE_KINDS,
};

struct change {
    enum change_kind kind;
    int64_t time_ms;
    uint64_t guid;

    /* Of a switch that came or went: what each of its links leads to, or led to. */
    uint64_t *peers;
    size_t peer_count;
    int64_t away_ms;

    /* Of anything else. */
    uint64_t peer_guid, former_guid; /* the second is where a moved adapter was */
    uint8_t number, peer_number, former_number;
    struct link_mode mode, former_mode;
    uint32_t falls;
};

struct changes {
    struct change *list;
    size_t count, capacity;
};

/* Whether the node's record is out of date. It looks at no other node. */
bool node_has_changed(const struct control *control, uint64_t guid);

/*
 * Brings the record up to date, and adds what must be told. A link is told by the end that comes
 * here first, and not at all if it came or went with a switch. For that, adapters must come first.
 * Returns the number of ports that it went through.
 */
unsigned changes_take(struct control *control, struct untold untold, struct changes *changes);

void changes_free(struct changes *changes);
