/* Finds out who is at the far end of a link, and tells a moved cable from a duplicate GUID. */
#pragma once

#include "smd/topology/view.h"

void probe(struct port *exit);
/* Finds the view's own device. */
void probe_local_node(struct view *view);
