#include "smd/features/api/ufm.h"

#include "smd/features/api/ufm_changes.h"
#include "smd/features/api/ufm_fabric.h"
#include "smd/features/api/ufm_partitions.h"

#define PKEYS "/ufmRest/resources/pkeys"

const struct route ufm_routes[] = {
    {"GET", "/ufmRest/app/ufm_version", NULL, ufm_answer_version},
    {"GET", "/ufmRest/app/smconf", ufm_plan_smconf, NULL},
    {"GET", "/ufmRest/resources/ports", ufm_plan_ports, ufm_answer_ports},

    {"GET", PKEYS, ufm_plan_read, ufm_answer_partitions},
    {"GET", PKEYS "/*", ufm_plan_read, ufm_answer_partition},

    {"POST", PKEYS, ufm_plan_add_members, ufm_answer_change},
    {"PUT", PKEYS, ufm_plan_set_members, ufm_answer_change},
    {"POST", PKEYS "/add", ufm_plan_create, ufm_answer_change},
    {"PUT", PKEYS "/qos_conf", ufm_plan_settings, ufm_answer_change},
    {"POST", "/ufmRest/actions/remove_guids_from_pkey", ufm_plan_remove, ufm_answer_change},
    {"DELETE", PKEYS "/*/guids/*", ufm_plan_remove_named, ufm_answer_change},
    {"DELETE", PKEYS "/*", ufm_plan_delete, ufm_answer_change},
    {0},
};
