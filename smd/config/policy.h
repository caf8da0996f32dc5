/*
 * The cluster's settings. A policy is built from a source with no I/O, and never changes after.
 * The source is what is replicated and stored, so every node parses the same bytes.
 */
#pragma once

#include "smd/config/guids.h"
#include "smd/config/mentions.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/qos/levels.h"
#include "smd/features/qos/tables.h"

#define POLICY_SIZE_MAX ((size_t)7 << 20) /* of all the texts of a source */

/* These numbers are stored. */
enum policy_part {
    PART_SETTINGS,   /* `key value` lines */
    PART_PARTITIONS, /* partitions.conf */
    PART_QOS,        /* qos-policy.conf */
    PART_NAMES,      /* the node name map */
    PART_ROOTS,      /* root_guid_file */
    PART_ROUTES,     /* lfts_file */
    PART_COUNT,
};

struct policy_source {
    char *text[PART_COUNT]; /* NULL: there is no such file */
};

struct policy_source policy_source_copy(const struct policy_source *source);
void policy_source_free(struct policy_source *source);

enum {
    ENFORCE_INBOUND = 1,
    ENFORCE_OUTBOUND = 2
};

enum routing_engine {
    ENGINE_AUTO,
    ENGINE_MINHOP,
    ENGINE_UPDN,
    ENGINE_FTREE,
    ENGINE_FILE
};

/* To be tried in order. Names that smd lacks have become ENGINE_AUTO. Empty means ENGINE_AUTO. */
struct engine_list {
    enum routing_engine engines[ENGINE_FILE + 1];
    size_t count;
    bool no_fallback; /* if none of them succeeds, do not go on to ENGINE_AUTO */
};

/* Fields are named as their keys, and hold wire values in host byte order. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): a node has two or three */
struct policy {
    unsigned other_holders; /* see policy_hold() */

    /* In canonical form: files that differ only in layout and comments give the same source. */
    struct policy_source source;
    /* After config_load(): files that are named but absent or left out, and why for the latter. */
    char *missing[PART_COUNT], *flaw[PART_COUNT];
    /* In one that is to replace another: what it changes, and the id of that other. Or NULL. */
    struct policy_summary *summary;
    uint64_t summary_since;
    struct mentions mentions; /* empty in a policy that was stored or copied */

    uint64_t subnet_prefix;
    uint8_t lmc;
    bool lmc_esp0; /* enhanced switch port 0 gets `lmc` too */
    bool reassign_lids;

    uint64_t m_key;
    uint16_t m_key_lease_period;
    uint8_t m_key_protection_level;
    uint64_t sm_key;
    uint64_t sa_key;
    bool sa_check_sgid_spoofing;
    bool sa_pr_full_world_queries_allowed;

    /* For these five, 0 leaves the port alone. */
    uint8_t force_link_speed;      /* 15: all supported */
    uint8_t force_link_speed_ext;  /* 30: none; 31: all supported */
    uint8_t force_link_speed_ext2; /* 7: all supported */
    uint8_t force_link_width;      /* 255: all supported */
    uint8_t fdr10;                 /* 1: enable; 2: disable */
    uint8_t max_op_vls;            /* as OperationalVLs: 1 to 5 */

    uint8_t sm_sl;
    uint8_t subnet_timeout;
    uint8_t packet_life_time; /* SwitchInfo's LifeTimeValue */
    uint8_t head_of_queue_lifetime;
    uint8_t leaf_head_of_queue_lifetime; /* "leaf": a switch port that faces an end port */
    uint8_t vl_stall_count;
    uint8_t leaf_vl_stall_count;
    uint8_t local_phy_errors_threshold;
    uint8_t overrun_errors_threshold;

    uint32_t sweep_interval; /* seconds; 0: no periodic sweep */
    bool sweep_on_trap;
    bool force_heavy_sweep;
    bool no_clients_rereg;
    uint32_t max_wire_smps;            /* 0: the window adapts */
    uint32_t transaction_timeout;      /* ms */
    uint32_t long_transaction_timeout; /* ms */
    uint32_t transaction_retries;

    struct engine_list routing_engine;
    struct guid_list root_guids; /* from root_guid_file: node or port GUIDs */
    struct fixed_routes routes;  /* from lfts_file */

    bool use_mfttop;
    bool disable_multicast;
    bool consolidate_ipv6_snm_req;
    bool mcgroup_join_validation;
    bool ipoib_mcgroup_creation_validation;
    uint8_t max_rate_enum; /* 63: no limit. Reflects use_original_extended_sa_rates_only */
    bool use_original_extended_sa_rates_only;

    uint8_t part_enforce; /* ENFORCE_ bits. Reflects no_partition_enforcement */
    bool no_partition_enforcement;
    bool allow_both_pkeys;
    struct partitions partitions;
    char *found_partitions; /* what they were parsed from, if it was the fabric and not a file */

    bool qos; /* if false, no QoS table is written and no level applies */
    struct qos_settings qos_settings;
    struct qos_levels *qos_levels;

    uint32_t failover_timeout_ms;
    uint16_t master_sm_lid;            /* 0: off */
    struct guid_list allowed_sm_guids; /* empty: all */
    bool standby_sa;
    uint32_t sminfo_polling_timeout; /* ms; for masters outside the cluster */
    uint32_t polling_retry_number;

    struct name_map names;
};

/* Each returns a policy for policy_free(). */
struct policy *policy_default(void);
struct policy *policy_copy(const struct policy *policy);
/* The same policy, which then takes one more policy_free(). Its holders must share a thread. */
struct policy *policy_hold(const struct policy *policy);

/*
 * Loads a source that was stored or replicated. Settings that this release does not know stay in
 * the source and are otherwise ignored. Returns NULL if the source is damaged.
 */
struct policy *policy_load(const struct policy_source *source, struct error *error);

/* For tests: as strict as files are. Any text may be NULL. Aborts, saying why, on a mistake. */
struct policy *policy_from_text(const char *settings, const char *partitions, const char *qos);

/* Without a partitions file, takes them from `text`, which may be NULL. */
void policy_use_found(struct policy *policy, const char *text);

/* `text`; or if a policy has no room for it, partitions in which no port is a full member. */
const char *found_partitions_beside(const struct policy_source *source, const char *text);

/* Whether policy_load and policy_use_found would make the same policy of these. */
bool policy_comes_from(const struct policy *policy, const struct policy_source *source,
                       const char *found);

void policy_free(struct policy *policy);

/* A bit, 1 << enum policy_part, for each part in which the two differ. */
unsigned policy_differences(const struct policy *a, const struct policy *b);

/*
 * A file that has gone missing, or was left out, must not take its part of the policy in force with
 * it. Nor may a partition that names no P_Key change its own.
 */
bool policy_may_replace(const struct policy *policy, const struct policy *in_force,
                        struct error *error);

/* "partitions", for example. */
const char *policy_part_name(enum policy_part part);

/* Whether many nodes share this name, as all unmanaged switches of one model do. */
bool is_factory_name(const char *name);

/* The name map's name for a node, or else `description`. */
const char *policy_node_name(const struct policy *policy, uint64_t node_guid,
                             const char *description);
