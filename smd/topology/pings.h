/* Asks again, outside any look, the devices that fail and the links that lead to nobody. */
#pragma once

#include "smd/topology/view.h"

/* An answer marks the device. Returns when the next ping is due. */
usec_t pings_step(struct view *view);
