/* When ports are read for their virtual ports, and where that work falls in a round. */
#pragma once

#include "smd/features/vports/state.h"

/* What the port's virtual ports hold, as far as that is known while hazards are being judged. */
const struct vport_list *vports_held(const struct port *port);
/* Whether virtual ports are to be served there, and running ones may have been missed. */
bool vports_are_unread(const struct port *port);

extern const struct discovery_hooks vports_discovery;
extern const struct program_hooks vports_program;
