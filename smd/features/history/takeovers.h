/* Makes one event of each of this node's takeovers, with its timeline, once that is complete. */
#pragma once

#include "smd/control/state.h"

usec_t takeovers_step(struct control *control, usec_t now);
