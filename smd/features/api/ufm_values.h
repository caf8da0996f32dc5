/* P_Keys and GUIDs, in the forms that UFM's clients send and expect. */
#pragma once

#include "smd/features/api/route.h"

/* Makes it the order's argument "pkey", or refuses. `text` may be NULL. */
bool ufm_take_pkey(struct exchange *exchange, const char *text);

/* Refuses, and returns NULL, unless the `size` bytes are a GUID. */
json_t *ufm_read_guid(struct exchange *exchange, const char *text, size_t size);

/* Sixteen digits in lower case, with no prefix: clients cut and compare them as text. */
json_t *ufm_guid(uint64_t guid);
