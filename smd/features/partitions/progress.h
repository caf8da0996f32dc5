/* On the master: whether ports hold a P_Key, or lack it, as it is granted now. */
#pragma once

#include "smd/program/state.h"

/* Of any GUID: a port's, with its switch port, or one that a feature answers for. */
enum pkey_progress pkeys_progress(const struct sweep *sweep, uint64_t guid, uint16_t pkey);

/* Of one port of the view: an end port, or the switch port that faces one. */
enum pkey_progress pkeys_progress_at(const struct port *port, uint16_t pkey);
