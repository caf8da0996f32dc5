/* This node's own settings, and the policy that its files describe. */
#pragma once

#include "base/log.h"
#include "smd/config/hazards.h"
#include "smd/config/key_types.h"
#include "smd/config/policy.h"

#define CONFIG_DEFAULT_PATH "/etc/smd/smd.conf"
#define CONFIG_DEFAULT_STATE_DIR "/var/lib/smd"
#define CONFIG_DEFAULT_SOCKET "/run/smd/control"

/* Fields are named as their keys. A string that is not set is NULL. */
struct config {
    char node_name[NODE_NAME_SIZE];

    /* The port: by GUID, or by device and number. With neither, see host_ports_choose(). */
    struct port_guids guid;
    char *device;
    uint8_t port;        /* 0: any */
    uint8_t sm_priority; /* this node's cluster_node line outranks the key, and is applied here */
    bool sm_inactive;
    hazard_set accept_hazards;

    struct cluster_nodes cluster_node;
    char *cluster_key_file;
    char *state_dir;
    char *control_socket;
    struct endpoint metrics_listen;

    bool daemon;
    char *pid_file;

    char *log_file;        /* NULL: stderr. "stdout" and "stderr" name those streams */
    uint8_t log_flags;     /* OpenSM's mask; see config_log_level() */
    uint32_t log_max_size; /* MiB at which the log file starts afresh; 0: no limit */
    bool accum_log_file;   /* false: the log file is emptied at start-up */
    char *log_prefix;

    char *paths[PART_COUNT]; /* the keys that name the policy's files */

    void *settings[FEATURE_COUNT]; /* the values of the features' keys of the node */

    /* What the files say. The cluster runs on the stored policy, which may differ. */
    struct policy *policy;
    struct warnings warnings; /* for the caller to log or print */

    char *path; /* of the file */
    char *text; /* all that it held, secrets too */
    bool blank; /* the file is absent, or holds not even a comment */
    unsigned holders;
};

/* A command-line flag, as the key that it stands for: {"-p", "sm_priority", "5"}. */
struct config_override {
    const char *flag; /* for messages */
    const char *key;
    const char *value;
};

/* Keep it, to load again on SIGHUP. */
struct config_request {
    const char *path; /* NULL: CONFIG_DEFAULT_PATH, which need not exist */
    /*
     * `node_name` must be among the cluster's nodes. Failing that, `host_name` or its first label
     * must be. With neither, as when a file is only checked, the node has no name.
     */
    const char *node_name;
    const char *host_name;
    const struct config_override *overrides;
    size_t override_count;
};

/* The configuration file as it was read, and the way to the files that it names. */
struct config_files {
    const char *text;
    bool is_public; /* every user may read it */
    /* Leaves `*text` NULL, and succeeds, if the file does not exist. */
    bool (*read)(const char *path, size_t limit, char **text, struct error *error);
};

/* Returns NULL at the first mistake. */
struct config *config_parse(const struct config_request *request, const struct config_files *files,
                            struct error *error);

/* Only the node's own keys, with the default policy. */
struct config *config_parse_node(const struct config_request *request, const char *text,
                                 struct error *error);

/* The lines that have no mistake, for the caller to free. */
char *config_drop_mistakes(const char *text);

/* A configuration lasts until each hold, and the parse, has had its config_free. */
struct config *config_hold(struct config *config);
void config_free(struct config *config);

const char *config_request_path(const struct config_request *request);
bool config_request_overrides(const struct config_request *request, const char *key);

/* The key that names a part's file, and its value or NULL. The settings have no such key. */
const char *config_part_key(enum policy_part part);
const char *config_part_path(const struct config *config, enum policy_part part);

/* Whether the file is to be read: it is named, and the settings use it. */
bool config_uses_part(const struct config *config, enum policy_part part);

/* Whether it holds not even a comment. */
bool config_text_is_blank(const char *text);

/* The mistake of a file that is blank by accident. Returns false. */
bool config_refuse_blank(const struct config *config, struct error *error);

/* Whether any of M_Key, SM_Key and SA_Key is not what everyone knows. */
bool policy_holds_keys(const struct policy *policy);

enum log_level config_log_level(const struct config *config);

/* Every key that smd acts on, with its value, secrets too. The caller frees the text. */
char *config_text(const struct config *config);
