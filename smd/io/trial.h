/* `smd --trial`: rehearses a takeover from this port, and reports on it. */
#pragma once

#include "smd/config/config.h"

/* Returns false if it could not run. `safe` says whether it found no hazard left to accept. */
bool trial_run(const struct config *config, bool json, bool *safe, struct error *error);
