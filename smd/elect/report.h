/* What the election tells operators: status and alarms. */
#pragma once

#include "smd/elect/status.h"

struct elect;

/* Fills in all but the takeover's times. The nodes' names and priorities are set already. */
void elect_status(const struct elect *elect, usec_t now, struct manager_status *status);

void elect_review_alarms(struct elect *elect);
