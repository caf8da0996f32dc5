/* What the sweep and the SA do when the election starts a tenure, doubts it, or ends it. */
#pragma once

#include "smd/manager/state.h"

struct elect_hooks tenure_elect_hooks(struct manager *manager);
struct sm_hooks tenure_sm_hooks(struct manager *manager);

/* Promises may have been lost. */
void tenure_doubt(void *manager, const char *reason);

/* Notices standbys that have come into sync. */
void tenure_step(struct manager *manager);
