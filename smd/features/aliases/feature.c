/* Aliases: further GUIDs that a host gives its port, as for virtual functions. */
#include "smd/features/feature.h"
#include "smd/features/aliases/aliases.h"
#include "smd/features/aliases/guid_info.h"
#include "smd/features/aliases/sa_records.h"

static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key, bool erased UNUSED)
{
    if (table == TABLE_ALIASES)
        guid_info_note_change(sm, ib_get(key, ALIAS_KEY_PORT));
}

const struct feature aliases_feature = {
    .tables = LIST_OF(table, &aliases_table),
    .sa = &aliases_sa,
    .discovery = &aliases_discovery,
    .program = &aliases_program,
    .record_changed = record_changed,
};
