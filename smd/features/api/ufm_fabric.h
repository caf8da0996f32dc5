/* What UFM's clients ask about the manager and the fabric. */
#pragma once

#include "smd/features/api/route.h"

route_plan ufm_plan_smconf, ufm_plan_ports;
route_answer ufm_answer_version, ufm_answer_ports;
