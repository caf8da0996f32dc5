/* `smd --trial`: rehearses a takeover from this port, and reports on it. */
#pragma once

#include "smd/config/config.h"

/* Whether it ran and found no hazard to accept. If the report says why not, `error` is empty. */
bool trial_run(const struct config *config, bool json, struct error *error);
