/* Settings that are each valid, but harmful together or without effect. */
#pragma once

#include "smd/config/config.h"

/* For what depends on the node's own keys, or on files that are no part of the policy. */
bool config_check(const struct config *config, const struct config_files *files,
                  const struct origin *origin);
