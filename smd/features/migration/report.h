/* The trial's report. The manual describes its fields. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "smd/config/config.h"
#include "smd/config/port_choice.h"
#include "smd/features/migration/comparison.h"
#include "smd/features/migration/rehearsal.h"

/* The report holds no M_Key, SM_Key or SA_Key. */
json_t *trial_report(const struct config *config, const struct host_port *port, bool has_store,
                     const struct rehearsal *rehearsal, usec_t took);

/* For a person: the details first, and the verdict last, on one screen. */
void trial_print(FILE *out, const json_t *report);
