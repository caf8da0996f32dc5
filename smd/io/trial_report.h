/* The trial's report. docs/migration.md describes its fields. */
#pragma once

#include <jansson.h>

#include "smd/config/config.h"
#include "smd/features/migration/comparison.h"
#include "smd/io/umad/umad_choice.h"

/* It holds no M_Key, SM_Key or SA_Key. */
json_t *trial_report(const struct config *config, const struct host_port *port,
                     const struct rehearsal *rehearsal, usec_t took);

/* trial_print.c: the same for a person, on standard output. */
void trial_print(const json_t *report);
