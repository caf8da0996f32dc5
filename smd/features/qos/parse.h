/* The parser of qos-policy.conf. */
#pragma once

#include "smd/config/keys.h"

extern const struct policy_file qos_file;
