/* `smctl nodes` and `ports`. */
#pragma once

#include "smd/control/list.h"

/* The item is a struct port. */
void port_columns(struct row *row, const void *item);
