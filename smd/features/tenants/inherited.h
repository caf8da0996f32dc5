/*
 * With no partitions file, a partition that was found in the ports may be another manager's tenant,
 * or one of this cluster's whose records were lost. Its first change makes it a tenant here.
 */
#pragma once

#include "smd/features/partitions/partitions.h"

/* NULL unless the P_Key is such a partition's. */
const struct partition *inherited_partition(const struct fabric *fabric, uint16_t pkey);

/* Writes its records, which change nothing in any port. */
void inherited_take_over(struct fabric *fabric, uint16_t pkey, uint64_t time_ms);
