/*
 * What every request needs to know of an end port, in a few bytes. The topology's own ports are
 * large and scattered, so finding the same there costs several cache misses.
 */
#pragma once

#include "smd/features/paths/walker.h"
#include "smd/sa/access.h"

/* An end port with a LID. Valid until the directory forgets it. */
struct endpoint {
    struct terminal terminal;
    const struct pkeys *pkeys; /* that it can use; shared by all ports with the same */
    uint64_t guid;
    uint16_t lid_count;
};

struct directory *directory_new(const struct fabric *fabric);
void directory_free(struct directory *directory);

/* To be called when the topology, the policy or the cluster's ports have changed. */
void directory_forget(struct directory *directory);

/* By any of its LIDs; and by its GUID or an alias. NULL if there is none. */
const struct endpoint *directory_by_lid(struct directory *directory, uint16_t lid);
const struct endpoint *directory_by_guid(struct directory *directory, uint64_t guid);
