/* Follows changes of the partitions that are records, and says when one has reached a guest. */
#pragma once

#include "smd/program/state.h"

void progress_note_grant(struct sweep *sweep, uint64_t guid);
enum pkey_progress progress_of_pkey(const struct sweep *sweep, uint64_t guid, uint16_t pkey);
