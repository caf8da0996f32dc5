/*
 * The cluster's settings. A policy is built from a source with no I/O, and never changes after.
 * The source is what is replicated and stored, so every node parses the same bytes.
 */
#pragma once

#include "smd/config/key_types.h"
#include "smd/config/mentions.h"
#include "smd/features/list.h"

#define MEBIBYTE ((size_t)1 << 20)
#define POLICY_SIZE_MAX (7 * MEBIBYTE) /* of all the texts of a source */

/*
 * The `key value` lines, and then the files, whose features define their numbers. Those are stored.
 * A new file takes the next number, and raises the count.
 */
enum policy_part {
    PART_SETTINGS,
    PART_COUNT = 6,
};

struct policy_source {
    char *text[PART_COUNT]; /* NULL: there is no such file */
};

struct policy_source policy_source_copy(const struct policy_source *source);
void policy_source_free(struct policy_source *source);
size_t policy_source_size(const struct policy_source *source);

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

    /* Each feature's header has typed accessors for its own. */
    void *settings[FEATURE_COUNT];
    void *parsed[PART_COUNT];
    char *found; /* what policy_found_part() was parsed from, if it was the fabric and not a file */

    /* The core's keys, by their names. They hold wire values in host byte order. */
    uint64_t subnet_prefix;

    uint64_t m_key;
    uint16_t m_key_lease_period;
    uint8_t m_key_protection_level;
    uint64_t sm_key;
    uint64_t sa_key;
    bool sa_check_sgid_spoofing;

    /* For these four, 0 leaves the port alone. */
    uint8_t force_link_speed;      /* 15: all supported */
    uint8_t force_link_speed_ext;  /* 30: none; 31: all supported */
    uint8_t force_link_speed_ext2; /* 7: all supported */
    uint8_t force_link_width;      /* 255: all supported */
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

    uint32_t failover_timeout_ms;
    uint16_t master_sm_lid;            /* 0: off */
    struct guid_list allowed_sm_guids; /* empty: all */
    uint8_t record_format_max;         /* 0: no limit */
    bool standby_sa;
    uint32_t sminfo_polling_timeout; /* ms; for masters outside the cluster */
    uint32_t polling_retry_number;
};

/* Each function that returns a policy returns it for policy_free(). */
struct policy *policy_default(void);
/* The same policy, which then takes one more policy_free(). Its holders must share a thread. */
struct policy *policy_hold(const struct policy *policy);

/*
 * Loads a source that was stored or replicated. Settings that this release does not know stay in
 * the source and are otherwise ignored. Returns NULL if the source is damaged.
 */
struct policy *policy_load(const struct policy_source *source, struct error *error);

/* For files: begin, set keys or parse PART_SETTINGS, and then parse every other part in order. */
struct policy *policy_begin(void);
/* Takes the settings as they now stand, in place of parsing PART_SETTINGS. */
bool policy_close_settings(struct policy *policy, const struct origin *origin);
/* `text` is NULL if there is no such file. */
bool policy_parse_part(struct policy *policy, enum policy_part part, const char *text,
                       const struct origin *origin);
/*
 * For a file that exists, after the origin's error has said why it cannot be read. Returns whether
 * the policy can do without it, in which case that error has become a warning.
 */
bool policy_part_unreadable(struct policy *policy, enum policy_part part,
                            const struct origin *origin);

/* Whether the settings give the part any effect. */
bool policy_uses_part(const struct policy *policy, enum policy_part part);

/* The one part for which a text that was found on the fabric can stand in. */
enum policy_part policy_found_part(void);

/* Without a file for that part, takes it from `text`, which may be NULL. */
void policy_use_found(struct policy *policy, const char *text);

/* `text`; or the part's fallback, if a policy has no room for it. */
const char *found_text_beside(const struct policy_source *source, const char *text);

/* Whether policy_load and policy_use_found would make the same policy of these. */
bool policy_comes_from(const struct policy *policy, const struct policy_source *source,
                       const char *found);

void policy_free(struct policy *policy);

/* A bit, 1 << enum policy_part, for each part in which the two differ. */
unsigned policy_differences(const struct policy *a, const struct policy *b);

/*
 * A file that has gone missing, or was left out, must not take its part of the policy in force with
 * it. A file may have a rule of its own too.
 */
bool policy_may_replace(const struct policy *policy, const struct policy *in_force,
                        struct error *error);

/* "settings", for example. */
const char *policy_part_name(enum policy_part part);
