/* smctl's half of `drill`: it asks the operator, starts each drill, and prints what came of it. */
#pragma once

#include "smd/control/render.h"

int drill_dialogue(struct cli *cli);
void drill_show_plan(const struct cli *cli, const json_t *plan);
