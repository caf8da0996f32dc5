/* A partition's IPoIB broadcast group, as the running SA has it and as smd would make it. */
#pragma once

#include "smd/core/fabric.h"

/* Fills in the attribute of an SA Get whose header is ready. */
void broadcast_ask(uint8_t *mad, uint16_t pkey);

/* Whether hosts that use the group in the SA's answer could go on using smd's. */
bool broadcast_is_kept(const struct fabric *fabric, const uint8_t *answer, struct error *how);
