/* What one computation hands to the next, perhaps on another node. */
#pragma once

#include "smd/route/net.h"

struct memory {
    uint64_t signature;    /* of the engine and its settings */
    uint32_t most_crowded; /* the most switches that have had hosts at once */
    uint32_t most_hosts;   /* likewise; or, if the tables began in an empty tree, its positions */
    uint32_t judged_hosts; /* how many there were when the order was last compared with others */
    uint32_t *order;       /* of all nodes; those that are new come last */
    bool *gained;          /* by channel: it was not in use then */
    bool any_gained;
    bool *lost_link; /* by node */
};

/* Returns false, and leaves zeros, if it is damaged or names none of these switches. */
bool memory_decode(struct memory *memory, const struct net *net, struct bytes bytes);

/* Ignores `gained` and `lost_link`. The caller frees the result. */
uint8_t *memory_encode(const struct memory *memory, const struct net *net, size_t *size);
