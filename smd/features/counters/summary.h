/* The counters in a few words, for `smctl status`. */
#pragma once

#include "smd/control/command.h"

/* Who reads them, when they last did, and how many ports are in each condition. */
json_t *counters_tally(const struct call *call);

/* The same, with the links that have a verdict, the most congested first. */
json_t *counters_summary(const struct call *call);

/* Prints either. Nothing, for the result of a release that has no counters. */
void counters_show(const struct cli *cli, const json_t *summary);
