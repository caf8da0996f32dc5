/* Migration: taking a running fabric over from another manager, and trying that first. */
#include "smd/features/feature.h"
#include "smd/features/migration/inheritance.h"
#include "smd/features/migration/takeover_check.h"

const struct feature migration_feature = {
    .manager = &migration_manager,
    .discovery = &migration_discovery,
    .program = &migration_program,
};
