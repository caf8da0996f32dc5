/* Changes a port's record, and does what follows when a virtual port enters or leaves service. */
#pragma once

#include "smd/features/vports/state.h"

/* In a round. The port may have left the view. */
void vports_publish(struct sweep *sweep, uint64_t port_guid, const struct vport_list *list);

/* Gives the port another reading in the next round, if it is in the view. */
void vports_want(struct sweep *sweep, uint64_t port_guid);
