/* Aliases: further GUIDs that a host gives its port, as for virtual functions. */
#include "smd/features/feature.h"
#include "smd/features/aliases/aliases.h"
#include "smd/features/aliases/sa_records.h"

const struct feature aliases_feature = {
    .tables = LIST_OF(table, &aliases_table),
    .sa = &aliases_sa,
};
