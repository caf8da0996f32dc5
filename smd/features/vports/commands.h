/* `smctl vports`, and what `smctl explain` says of virtual ports. */
#pragma once

#include "smd/control/command.h"
#include "smd/features/vports/vports.h"

/* The virtual port whose GUID, GID or own LID the text is, or NULL. */
const struct vport *vport_named(const struct fabric *fabric, const char *text);

/* A sentence on the virtual port's condition, for the caller to free. */
char *vport_explain(const struct fabric *fabric, const struct vport *vport);

extern const struct control_feature vports_control;
