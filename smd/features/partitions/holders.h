/* Who holds which partition and why, as rows of a result. */
#pragma once

#include "smd/control/list.h"
#include "smd/features/partitions/whole.h"

/* Of a struct listed_member. */
list_columns holder_columns;

/* A row for each partition that the end port or virtual port is granted. */
json_t *holder_rows(const struct call *call, uint64_t guid);
