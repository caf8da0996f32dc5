/* Finds where a new policy does not fit the fabric, for `config diff` to warn of. */
#pragma once

#include <jansson.h>

#include "smd/config/policy.h"
#include "smd/core/fabric.h"
#include "smd/features/partitions/partitions.h"
#include "smd/topology/topology.h"

/* Borrows both policies. */
struct misfits *misfits_new(const struct policy *from, const struct policy *to);
void misfits_free(struct misfits *misfits);

/* `pkeys` are those that the new policy gives this end port. */
void misfits_consider(struct misfits *misfits, const struct fabric *fabric, const struct port *port,
                      const struct pkey_set *pkeys);

/* The port is in a group that would change, and would not be told. */
void misfits_note_stranded(struct misfits *misfits, const struct fabric *fabric,
                           const struct port *port);

/* Looks for some more of the GUIDs that the new policy lists. Returns whether that was all. */
bool misfits_look_up_guids(struct misfits *misfits, const struct fabric *fabric);

/* An array of lines. */
json_t *misfits_warnings(const struct misfits *misfits);
