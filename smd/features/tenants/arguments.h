/* What a person or a program gives to name P_Keys, GUIDs and a partition's values. */
#pragma once

#include "smd/features/tenants/outcome.h"

/* With "0x", or as sixteen hex digits that colons may part. Never 0. */
bool parse_guid(const char *text, uint64_t *guid);

/* These take a text or a number. They refuse the call, and return false, if it is wrong. */

/* Without PKEY_FULL. */
bool read_pkey_argument(struct call *call, const char *name, uint16_t *pkey);

/* "mtu", "rate" and "sl", each if it is given. */
bool read_value_arguments(struct call *call, struct tenant_change *change);
