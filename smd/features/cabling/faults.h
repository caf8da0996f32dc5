/* Where the fabric falls short of what the cluster remembers, as this node's replica has both. */
#pragma once

#include "smd/features/cabling/known.h"

struct wirings cabling_wirings(const struct fabric *fabric);

/*
 * At either end of a remembered link, or with port 0, of the switch itself. The links of a missing
 * switch have that switch's fault. One that an operator has put in quarantine has none.
 */
bool cabling_fault_at(const struct fabric *fabric, struct cable_end end,
                      struct cabling_fault *fault);

/*
 * The next fault that belongs to a switch, from `*port` on, which starts as 0. A walk over
 * known_all meets each fault once.
 */
bool cabling_next_fault(const struct fabric *fabric, uint64_t guid, unsigned *port,
                        struct cabling_fault *fault);

struct error cabling_fault_text(const struct fabric *fabric, const struct cabling_fault *fault);

/* By name, GUID or LID. NULL if none fits, or if several do; only then has `error` any text. */
const struct known_switch *cabling_find_missing(const struct fabric *fabric, const char *text,
                                                struct error *error);
