/* Finds out who is at the far end of a link, and tells a moved cable from a duplicate GUID. */
#pragma once

#include "smd/topology/view.h"

void probe(struct port *exit);
/* For ask_local_node: the answer shows the view's own device. */
void probe_take_local_node(struct view *view, const struct mad_result *result);
