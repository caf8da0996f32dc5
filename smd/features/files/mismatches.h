/* Finds where a new policy does not fit the fabric, for `config diff` to warn of. */
#pragma once

#include <jansson.h>

#include "smd/config/policy.h"
#include "smd/core/fabric.h"
#include "smd/features/partitions/partitions.h"
#include "smd/topology/topology.h"

/* Borrows both policies. */
struct mismatches *mismatches_new(const struct policy *from, const struct policy *to);
void mismatches_free(struct mismatches *mismatches);

/* `pkeys` are those that the new policy gives this end port. */
void mismatches_consider(struct mismatches *mismatches, const struct fabric *fabric,
                         const struct port *port, const struct pkey_set *pkeys);

/* The port is in a group that would change, and would not be told. */
void mismatches_note_stranded(struct mismatches *mismatches, const struct fabric *fabric,
                              const struct port *port);

/* Looks for some more of the GUIDs that the new policy lists. Returns whether that was all. */
bool mismatches_look_up_guids(struct mismatches *mismatches, const struct fabric *fabric);

/* An array of lines. */
json_t *mismatches_warnings(const struct mismatches *mismatches);
