/* A stored record as text, field by field, so that a change in what its bytes mean shows. */
#pragma once

#include <stdio.h>

#include "smd/core/fabric.h"

void describe_record(FILE *out, struct bytes key, struct bytes value);

/* NULL if no feature declares it. */
const struct table *table_numbered(unsigned id);
