/* SL-to-VL and VL arbitration tables, and PortInfo's VLHighLimit. */
#pragma once

#include "smd/program/hooks.h"

extern const struct program_hooks qos_program;
