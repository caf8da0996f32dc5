/* Puts changes into words, as one event for each incident. */
#pragma once

#include "smd/features/history/changes.h"

/* On the master, once the nodes' records are up to date. */
void incidents_tell(struct control *control, const struct changes *changes);
