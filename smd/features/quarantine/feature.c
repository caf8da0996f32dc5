/* Quarantine: links that flap, or that an operator names, are kept out of use. */
#include "smd/features/feature.h"
#include "smd/features/quarantine/commands.h"
#include "smd/features/quarantine/flaps.h"
#include "smd/features/quarantine/quarantines.h"

static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key, bool erased)
{
    if (table == TABLE_QUARANTINES)
        flaps_note_quarantine(sm->sweep, key, erased);
}

const struct feature quarantine_feature = {
    .tables = LIST_OF(table, &quarantines_table),
    .control = &quarantine_control,
    .discovery = &quarantine_discovery,
    .program = &quarantine_program,
    .record_changed = record_changed,
};
