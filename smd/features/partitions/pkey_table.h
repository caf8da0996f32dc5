/* Where in a port's table each P_Key goes. */
#pragma once

#include "smd/features/partitions/partitions.h"

/*
 * Turns a port's present table into the wanted one. A P_Key that stays keeps its index, unless
 * that is 0, which goes to the `indx0` partition or else the default one. Returns how many P_Keys
 * did not fit.
 */
size_t pkey_table_lay(uint16_t *table, size_t capacity, const struct pkey_set *set);
