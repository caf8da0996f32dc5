/* UFM's calls that change a partition. Each is one "partition change", and so is atomic. */
#pragma once

#include "smd/features/api/route.h"

route_plan ufm_plan_create, ufm_plan_settings, ufm_plan_delete;
route_plan ufm_plan_add_members, ufm_plan_set_members, ufm_plan_remove, ufm_plan_remove_named;
route_answer ufm_answer_change;
