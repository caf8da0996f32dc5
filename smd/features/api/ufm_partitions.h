/* UFM's calls that read one partition, or all. Both are "partition read". */
#pragma once

#include "smd/features/api/route.h"

route_plan ufm_plan_read;
route_answer ufm_answer_partition, ufm_answer_partitions;
