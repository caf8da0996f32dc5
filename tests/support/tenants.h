/* Policies with many tenants. Each returns a text for the caller to free. */
#pragma once

#include "base/base.h"

/* Tenant n has the P_Key n + 1, and the members guids[n], guids[n + tenants] and so on. */
char *tenants_partitions(size_t tenants, const uint64_t *guids, size_t guid_count);

/* The same partitions, each with every port as a full member. */
char *tenants_open_partitions(size_t tenants);

/* A port group, a level and a rule for each: paths within tenant n get the SL 1 + n % 7. */
char *tenants_qos(size_t tenants);
