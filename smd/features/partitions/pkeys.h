/* P_Key tables: of end ports, and of the switch ports that face them and enforce the same keys. */
#pragma once

#include "smd/features/partitions/partitions.h"
#include "smd/program/attributes.h"

/*
 * Turns a port's present table into the wanted one. A P_Key that stays keeps its index, unless
 * that is 0, which goes to the `indx0` partition or else the default one. Returns how many P_Keys
 * did not fit.
 */
size_t pkey_table_lay(uint16_t *table, size_t capacity, const struct pkey_set *set);

/* Whether the port has a table that must be read before it can be believed. */
bool pkeys_are_unknown(const struct port *port);
/* The table that the policy gives the port, to be freed; NULL if it is not to be written now. */
uint16_t *pkeys_by_policy(const struct port *port);
/* The same, but NULL if the port is to keep what it holds. */
uint16_t *pkeys_wanted(const struct port *port);

/* For the feature's declaration. */
extern const struct attribute pkeys_attribute;
void pkeys_read(struct device *device);
void pkeys_want_enforcement(const struct port *port, uint8_t *wanted);
void pkeys_present(const struct port *port, struct port *shown);
