/*
 * A node's spare port. The node only reads through it, to learn where its cable leads. When the
 * port in use has failed or is cut off, and the spare leads to a switch of this subnet, the owner
 * exchanges them.
 */
#pragma once

#include "smd/manager/manager.h"

/* Names the spare. Without a sender it is not open, and only its GUID counts. */
void spare_set_port(struct manager *manager, struct local_port port,
                    const struct mad_sender *sender);

/* As the kernel last said. It only tells why the spare gets no answer. */
void spare_set_link(struct manager *manager, bool has_link);

/* What arrives at the spare. */
void spare_on_mad(struct manager *manager, usec_t now, const struct mad_in *mad);

/* Whether to call manager_set_port with the spare now, and spare_set_port with the other port. */
bool spare_is_wanted(const struct manager *manager, usec_t now);

extern const struct manager_feature spare_manager;
