/* `smctl switch drain` and `switch undrain`. */
#pragma once

#include "smd/control/command.h"

/* For `status`: a row of {name, guid, reason, present} for each drained switch. */
json_t *json_drains(const struct fabric *fabric);

extern const struct control_feature maintenance_control;
