/* partitions.conf: statements of the form `NAME=PKEY, FLAG... : MEMBER... ;`. */
#pragma once

#include "smd/features/partitions/partitions.h"

/* What holds when there is no partitions file. */
#define OPEN_PARTITIONS "Default=0x7fff, ipoib: ALL=full;"

/* For struct policy_file. */
void partitions_parse(struct policy *policy, struct reader *reader);
void partitions_clear(void *parsed);
