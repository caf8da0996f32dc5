/*
 * A host that loses power takes its link with it, and its switch shows that long before the
 * timeout. A standby that reads this asks the master whether it is there. A master that answers
 * hands over, and one that does not is dead.
 */
#pragma once

#include "smd/elect/state.h"

/* On master and standby, before fitness is judged. */
void lost_link_step(struct elect *elect);
