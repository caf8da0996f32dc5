/* A master: whether it still is one, and what it does about other masters. */
#pragma once

#include "smd/elect/state.h"

void master_on_stall(struct elect *elect);
void master_step(struct elect *elect);
