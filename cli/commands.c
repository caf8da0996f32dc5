#include "cli/cli.h"

/* In the order of the help. */
#define ALL_COMMANDS(X)                                                                            \
    X(cli_status)                                                                                  \
    X(cli_events)                                                                                  \
    X(cli_handover)                                                                                \
    X(cli_drill)                                                                                   \
    X(cli_drain)                                                                                   \
    X(cli_undrain)                                                                                 \
    X(cli_safe_to_stop)                                                                            \
    X(cli_path)                                                                                    \
    X(cli_explain)                                                                                 \
    X(cli_links)                                                                                   \
    X(cli_nodes)                                                                                   \
    X(cli_ports)                                                                                   \
    X(cli_lids)                                                                                    \
    X(cli_lids_forget)                                                                             \
    X(cli_groups)                                                                                  \
    X(cli_services)                                                                                \
    X(cli_partitions)                                                                              \
    X(cli_topology)                                                                                \
    X(cli_dump)                                                                                    \
    X(cli_verify)                                                                                  \
    X(cli_sweep)                                                                                   \
    X(cli_reroute)                                                                                 \
    X(cli_config_check)                                                                            \
    X(cli_config_diff)                                                                             \
    X(cli_config_apply)                                                                            \
    X(cli_config_pull)                                                                             \
    X(cli_config_history)                                                                          \
    X(cli_config_rollback)                                                                         \
    X(cli_config_show)                                                                             \
    X(cli_import_opensm)                                                                           \
    X(cli_quarantine_list)                                                                         \
    X(cli_quarantine_set)                                                                          \
    X(cli_quarantine_lift)                                                                         \
    X(cli_log_level)                                                                               \
    X(cli_backup)                                                                                  \
    X(cli_restore)                                                                                 \
    X(cli_keygen)

#define DECLARATION(name) extern const struct cli_command name;
#define ADDRESS(name) &(name),

ALL_COMMANDS(DECLARATION)

const struct cli_command *const cli_commands[] = {ALL_COMMANDS(ADDRESS) NULL};
