/* A drill's stand-in for a pulled cable. */
#pragma once

#include "smd/core/sm.h"

/* Whether the port has a cable to a switch, which can show that it is down. */
bool link_can_be_dropped(const struct fabric *fabric, uint64_t port_guid);

/* On the master: its link goes down and trains again, so it returns whatever becomes of smd. */
void link_retrain(struct sm *sm, usec_t now);
