/* The trial's report for a person: the details first, and the verdict last, on one screen. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void trial_print(FILE *out, const json_t *report);
