/* Notes which nodes have changed, and has that told once the fabric is quiet. */
#pragma once

#include "smd/control/state.h"

usec_t lookout_step(struct control *control, usec_t now);
void lookout_close(struct control *control);
