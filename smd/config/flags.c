#include "smd/config/flags.h"

#include <getopt.h>

/* In the order of the table's columns. NOLINTNEXTLINE(*Padding) */
struct flag {
    char letter; /* or 0 */
    const char *name;
    const char *operand; /* NULL if it takes none */
    const char *help;    /* NULL: it is taken, and not listed */
    size_t field; /* for one that stands for no key: a text in struct flags, or else a bool */
    const char *key;
    const char *value; /* without an operand */
    bool hexadecimal;  /* with or without 0x, as OpenSM reads it */
};

#define FIELD(which) .field = offsetof(struct flags, which)
#define KEY(which) .key = (which)

static const struct flag table[] = {
    {'F', "--config", "FILE", "the configuration (default " CONFIG_DEFAULT_PATH ")",
     FIELD(request.path)},
    {0, "--node", "NAME", "which cluster_node this is (default: the host's name)",
     FIELD(request.node_name)},
    {'c', "--create-config", "FILE", "write the configuration in effect, and exit",
     FIELD(create_config)},
    {0, "--trial", NULL, "write nothing: say what a takeover would change", FIELD(trial)},
    {0, "--json", NULL, "give the trial's report as JSON", FIELD(json)},
    {'g', "--guid", "GUID[,GUID]",
     "the port, and a spare (default: the last used, or the only one)", KEY("guid"),
     .hexadecimal = true},
    {0, "--device", "NAME", "the device to use, such as mlx5_0", KEY("device")},
    {0, "--port", "NUMBER", "the port of that device", KEY("port")},
    {'p', "--priority", "0..15", "this SM's priority", KEY("sm_priority")},
    {'I', "--inactive", NULL, "start in the state NotActive", KEY("sm_inactive"), "TRUE"},
    {'k', "--smkey", "KEY", "the SM_Key", KEY("sm_key"), .hexadecimal = true},
    {0, "--state_dir", "DIR", "where the store is kept", KEY("state_dir")},
    {0, "--control_socket", "PATH", "where smctl connects", KEY("control_socket")},
    {0, "--subnet_prefix", "PREFIX", "the upper half of every GID", KEY("subnet_prefix"),
     .hexadecimal = true},
    {'l', "--lmc", "0..7", "give each port 2^LMC LIDs", KEY("lmc")},
    {'r', "--reassign_lids", NULL, "do not keep the LIDs found", KEY("reassign_lids"), "TRUE"},
    {'R', "--routing_engine", "LIST", "auto, minhop, updn, ftree or file", KEY("routing_engine")},
    {'a', "--root_guid_file", "FILE", "the roots for updn", KEY("root_guid_file")},
    {'U', "--lfts_file", "FILE", "the tables for the engine `file`", KEY("lfts_file")},
    {'P', "--Pconfig", "FILE", "the partitions", KEY("partition_config_file")},
    {'Z', "--part_enforce", "WHERE", "both, in, out or off", KEY("part_enforce")},
    {'W', "--allow_both_pkeys", NULL, "allow full and limited membership at once",
     KEY("allow_both_pkeys"), "TRUE"},
    {0, "--sm_sl", "SL", "the SL on which hosts reach the SA", KEY("sm_sl")},
    {0, "--consolidate_ipv6_snm_req", NULL, "IPv6 solicited-node groups share MLIDs",
     KEY("consolidate_ipv6_snm_req"), "TRUE"},
    {'Q', "--qos", NULL, "turn QoS on", KEY("qos"), "TRUE"},
    {'Y', "--qos_policy_file", "FILE", "the QoS policy", KEY("qos_policy_file")},
    {'s', "--sweep", "SECONDS", "between sweeps; 0 for none", KEY("sweep_interval")},
    {'t', "--timeout", "MS", "how long an SMP may take", KEY("transaction_timeout")},
    {0, "--retries", "COUNT", "how often an SMP is repeated", KEY("transaction_retries")},
    {'n', "--maxsmps", "COUNT", "SMPs on the wire at once", KEY("max_wire_smps")},
    {'o', "--once", NULL, "bring the subnet up, and exit", FIELD(once)},
    {'B', "--daemon", NULL, "go into the background", KEY("daemon"), "TRUE"},
    {'J', "--pidfile", "FILE", "write the process id there", KEY("pid_file")},
    {'f', "--log_file", "FILE", "log there (default: standard error)", KEY("log_file")},
    {'e', "--erase_log_file", NULL, "empty the log file first", KEY("accum_log_file"), "FALSE"},
    {'L', "--log_limit", "MIB", "start the log file afresh at this size", KEY("log_max_size")},
    {'D', "--log_flags", "MASK", "what to log, as OpenSM's mask", KEY("log_flags")},
    {0, "--D", "MASK", "the same, as OpenSM spells it", KEY("log_flags")},
    {0, "--log_prefix", "TEXT", "start each log line with it", KEY("log_prefix")},
    {'v', "--verbose", NULL, "log details too", FIELD(verbose)},
    {'h', "--help", NULL, "show this, and exit", FIELD(help)},
    {0, "--version", NULL, "show the version, and exit", FIELD(version)},

    {0, "--state-dir", "DIR", KEY("state_dir")}, /* as smctl spells it */
    {'V', "--V", FIELD(verbose)},
    {'N', "--no_part_enforce", KEY("no_partition_enforcement"), "TRUE"},
    {'d', "--debug", "NUMBER", .help = NULL},
    /* These get the warning that their keys do. */
    {'x', "--honor_guid2lid", KEY("honor_guid2lid_file"), "TRUE"},
    {'A', "--ucast_cache", KEY("use_ucast_cache"), "TRUE"},
    {'z', "--connect_roots", KEY("connect_roots"), "TRUE"},
    {'y', "--stay_on_fatal", KEY("exit_on_fatal"), "FALSE"},
    {'q', "--console", "KIND", KEY("console")},
    {'u', "--cn_guid_file", "FILE", KEY("cn_guid_file")},
    {'G', "--io_guid_file", "FILE", KEY("io_guid_file")},
    {'m', "--ids_guid_file", "FILE", KEY("ids_guid_file")},
    {'i', "--ignore_guids", "FILE", KEY("port_prof_ignore_file")},
    {'X', "--guid_routing_order_file", "FILE", KEY("guid_routing_order_file")},
    {'w', "--hop_weights_file", "FILE", KEY("hop_weights_file")},
    {'O', "--port_search_ordering_file", "FILE", KEY("port_search_ordering_file")},
    {0, "--dimn_ports_file", "FILE", KEY("dimn_ports_file")},
    {'M', "--lid_matrix_file", "FILE", KEY("lid_matrix_dump_file")},
    {'S', "--sadb_file", "FILE", KEY("sa_db_file")},
    {'H', "--max_reverse_hops", "COUNT", KEY("max_reverse_hops")},
    {'C', "--console-port", "PORT", KEY("console_port")},
    {0, "--port-shifting", KEY("port_shifting"), "TRUE"},
    {0, "--scatter-ports", "SEED", KEY("scatter_ports")},
    {0, "--guid_routing_order_no_scatter", KEY("guid_routing_order_no_scatter"), "TRUE"},
    {0, "--do_mesh_analysis", KEY("do_mesh_analysis"), "TRUE"},
    {0, "--lash_start_vl", "VL", KEY("lash_start_vl")},
    {0, "--nue_max_num_vls", "COUNT", KEY("nue_max_num_vls")},
    {0, "--torus_config", "FILE", KEY("torus_config")},
    {0, "--congestion_control", KEY("congestion_control"), "TRUE"},
    {0, "--cc_key", "KEY", KEY("cc_key")},
    {0, "--perfmgr", KEY("perfmgr"), "TRUE"},
    {0, "--perfmgr_sweep_time_s", "SECONDS", KEY("perfmgr_sweep_time_s")},
    {0, "--prefix_routes_file", "FILE", KEY("prefix_routes_file")},
    {0, "--dump_files_dir", "DIR", KEY("dump_files_dir")},
};

/* The keys that -d 0 to -d 3 turn on. */
static const char *const debug_keys[] = {"ignore_other_sm", "single_thread", "force_log_flush",
                                         "disable_multicast"};
static_assert(COUNT_OF(table) + COUNT_OF(debug_keys) <= FLAG_OVERRIDES_MAX, "room for every flag");

/* getopt's code for a flag without a letter is its index, counted from here. */
#define FIRST_LONG_CODE 256

static int code_of(const struct flag *flag)
{
    return flag->letter ? flag->letter : FIRST_LONG_CODE + (int)(flag - table);
}

static const struct flag *flag_with(int code)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (code_of(&table[i]) == code)
            return &table[i];
    return NULL;
}

/* Of a repeated flag the last counts. */
static void set_key(struct flags *flags, const struct flag *flag, const char *value)
{
    size_t i = 0;

    while (i < flags->request.override_count && strcmp(flags->overrides[i].key, flag->key) != 0)
        i++;
    if (flag->hexadecimal && !value[strspn(value, "0123456789abcdefABCDEF")] &&
        snprintf(flags->numbers[i], sizeof(flags->numbers[i]), "0x%s", value) <
            (int)sizeof(flags->numbers[i]))
        value = flags->numbers[i];
    flags->overrides[i] = (struct config_override){flag->name, flag->key, value};
    flags->request.override_count = MAX(flags->request.override_count, i + 1);
}

static void apply(struct flags *flags, const struct flag *flag, const char *operand)
{
    void *field = (char *)flags + flag->field;
    char *end;
    uint64_t number = strtoull(operand, &end, 0);
    bool is_number = end != operand && !*end;

    /* Three flags take numbers that their keys do not. */
    if (flag->letter == 'd' && text_to_number(operand, &number) && number < COUNT_OF(debug_keys))
        set_key(flags, &(struct flag){.name = flag->name, .key = debug_keys[number]}, "TRUE");
    else if (flag->letter == 'd')
        log_warning("%s: option %.64s is not supported: use --verbose", flag->name, operand);
    else if (flag->letter == 't' && is_number && number == 0)
        log_warning("%s: 0 is no timeout, and is ignored", flag->name);
    else if (flag->letter == 'n' && is_number && number > INT32_MAX)
        set_key(flags, flag, "0");
    else if (flag->key)
        set_key(flags, flag, flag->operand ? operand : flag->value);
    else if (flag->operand)
        *(const char **)field = operand;
    else
        *(bool *)field = true;
}

bool flags_ask_for_ports(const struct flags *flags)
{
    bool asks = false;
    uint64_t guid;

    for (size_t i = 0; i < flags->request.override_count; i++) {
        const struct config_override *override = &flags->overrides[i];

        if (strcmp(override->key, "device") == 0)
            return false;
        if (strcmp(override->key, "guid") == 0)
            asks = text_to_number(override->value, &guid) && guid == 0;
    }
    return asks && !flags->create_config;
}

bool flags_parse(struct flags *flags, int argc, char **argv, struct error *error)
{
    struct option options[COUNT_OF(table) + 1] = {0};
    char letters[2 * COUNT_OF(table) + 2] = ":", *end = letters + 1;
    int code;

    *flags = (struct flags){.request = {.overrides = flags->overrides}, .argv = argv};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const struct flag *flag = &table[i];

        options[i] =
            (struct option){flag->name + strlen("--"), flag->operand != NULL, NULL, code_of(flag)};
        if (flag->letter)
            end += sprintf(end, "%c%s", flag->letter, flag->operand ? ":" : "");
    }
    /* OpenSM takes a long flag with one dash too. */
    while ((code = getopt_long_only(argc, argv, letters, options, NULL)) != -1) {
        bool is_question = code == '?' && strcmp(argv[optind - 1], "-?") == 0;
        const struct flag *flag = flag_with(is_question ? 'h' : code);

        if (code == ':')
            return fail_with(error, "%s needs a value; see smd --help", argv[optind - 1]);
        if (!flag && optopt && !flag_with(optopt))
            return fail_with(error, "unknown flag -%c; see smd --help", optopt);
        if (!flag) /* its value may be a key */
            return fail_with(error, "unknown flag %.*s; see smd --help",
                             (int)strcspn(argv[optind - 1], "="), argv[optind - 1]);
        apply(flags, flag, optarg ? optarg : "");
    }
    if (optind < argc)
        return fail_with(error, "unexpected argument %s; see smd --help", argv[optind]);
    return true;
}

enum log_level flags_log_level(const struct flags *flags, const struct config *config)
{
    return flags->verbose ? LEVEL_DEBUG : config_log_level(config);
}

void flags_print_help(FILE *out)
{
    fprintf(out, "Usage: smd [FLAG]...\n"
                 "An InfiniBand subnet manager that fails over. Flags override the file.\n\n");
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const struct flag *flag = &table[i];

        if (!flag->help)
            continue;
        int width = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "      ");

        width += fprintf(out, "%s %s", flag->name, flag->operand ? flag->operand : "");
        fprintf(out, "%*s%s\n", MAX(31 - width, 1), "", flag->help);
    }
    fprintf(out, "\nSIGTERM hands over and exits, SIGHUP applies the files, SIGUSR1 reopens the "
                 "log.\nSee also smctl --help.\n");
}
