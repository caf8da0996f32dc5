/* The result of `smctl status`, for a person and for a script. */
#pragma once

#include "smd/control/render.h"

void status_show(const struct cli *cli, const json_t *status);
int status_exit_code(const json_t *status);
