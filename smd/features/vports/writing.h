/* Every Set for virtual ports. Each function starts a port's requests, one after another. */
#pragma once

#include "smd/features/vports/state.h"

/* These do nothing unless the job's check has passed. The first also sets VirtualizationInfo. */
void vports_write_tables(struct vports_job *job);
void vports_activate(struct vports_job *job);

/*
 * Sends ClientReregister to all the port's virtual ports, if that is owed and its latest check has
 * passed. That check may be a predecessor's, so that guests learn of a new master as hosts do.
 */
void vports_reregister(struct port *port);
