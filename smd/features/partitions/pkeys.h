/* P_Key tables: of end ports, and of the switch ports that face them and enforce the same keys. */
#pragma once

#include "smd/program/attributes.h"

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
