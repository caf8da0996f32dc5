/* A node that is not master: whom it follows, and when it takes over. */
#pragma once

#include "smd/elect/state.h"

void standby_step(struct elect *elect);
void stop_survey(struct elect *elect);
