/* How the master changes what the cluster remembers. */
#pragma once

#include "smd/features/cabling/faults.h"

/* Remembers a switch, its links at ports that have none remembered, and any higher speeds. */
void cabling_learn(struct fabric *fabric, const struct node *node);

/* If the switch is missing and a new one has its cables, that one inherits its links. */
void cabling_seek_replacement(struct fabric *fabric, uint64_t guid);

/* Forgets what the fault says is lacking. What is there instead is then learnt as new. */
void cabling_accept(struct fabric *fabric, const struct cabling_fault *fault);
