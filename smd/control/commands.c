#include "smd/control/command.h"

#define ALL_COMMANDS(X)                                                                            \
    X(config_apply_command)                                                                        \
    X(config_diff_command)                                                                         \
    X(config_history_command)                                                                      \
    X(config_pull_command)                                                                         \
    X(config_reread_command)                                                                       \
    X(config_rollback_command)                                                                     \
    X(config_show_command)                                                                         \
    X(drain_command)                                                                               \
    X(drill_command)                                                                               \
    X(drill_conduct_command)                                                                       \
    X(drill_outcome_command)                                                                       \
    X(events_command)                                                                              \
    X(explain_command)                                                                             \
    X(groups_command)                                                                              \
    X(hand_out_command)                                                                            \
    X(handover_command)                                                                            \
    X(import_opensm_command)                                                                       \
    X(lids_command)                                                                                \
    X(lids_forget_command)                                                                         \
    X(links_command)                                                                               \
    X(log_level_command)                                                                           \
    X(nodes_command)                                                                               \
    X(partitions_command)                                                                          \
    X(path_command)                                                                                \
    X(ports_command)                                                                               \
    X(quarantine_lift_command)                                                                     \
    X(quarantine_list_command)                                                                     \
    X(quarantine_set_command)                                                                      \
    X(reroute_command)                                                                             \
    X(safe_to_stop_command)                                                                        \
    X(services_command)                                                                            \
    X(status_command)                                                                              \
    X(sweep_command)                                                                               \
    X(tables_command)                                                                              \
    X(topology_command)                                                                            \
    X(undrain_command)                                                                             \
    X(verify_replica_command)                                                                      \
    X(verify_switches_command)

#define DECLARATION(name) extern const struct command name;
#define ADDRESS(name) &(name),

ALL_COMMANDS(DECLARATION)

static const struct command *const commands[] = {ALL_COMMANDS(ADDRESS)};

const struct command *command_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}
