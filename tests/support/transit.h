/* What crosses a switch, by the model's own tables. It shares no code with the manager. */
#pragma once

#include "tests/model/model.h"

/* How many routes from another switch to a LID enter it and leave for a third. */
unsigned transit_routes(const struct model_node *node);

/* How many MLIDs it takes from one switch and passes to another. */
unsigned transit_trees(const struct model_node *node);
