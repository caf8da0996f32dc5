/*
 * What a feature adds to smd. Its folder defines one of these, and list.h names it. The core knows
 * features in no other way. Every member is optional, and every list ends with NULL.
 */
#pragma once

#include "base/base.h"
#include "smd/features/list.h"

struct control_feature;
struct key;
struct discovery_hooks;
struct manager_feature;
struct program_hooks;
struct origin;
struct policy;
struct policy_file;
struct sa_extension;
struct sm;
struct table;

struct feature {
    /* Keys, up to one that has no name, and files of the policy (smd/config/keys.h). */
    const struct key *keys;
    const struct policy_file *const *files;
    /*
     * Once the cluster's keys all have their values: checks them against each other, and works out
     * what follows, also for an earlier feature. A stored policy must always pass again.
     */
    bool (*settle_keys)(struct policy *policy, const struct origin *origin);

    /* Replicated records (smd/core/fabric.h). */
    const struct table *const *tables;

    /* What it keeps with each port of the view, and its say on links (smd/topology/view.h). */
    const struct discovery_hooks *discovery;

    /* Attributes, and phases of the sweep's rounds (smd/program/hooks.h). */
    const struct program_hooks *program;

    /* SA records, further GUIDs and P_Keys (smd/sa/extension.h). */
    const struct sa_extension *sa;

    /* Commands, metrics, and the work between commands (smd/control/state.h). */
    const struct control_feature *control;

    /* Its part in the election and among members, with or without a port (smd/manager/state.h). */
    const struct manager_feature *manager;

    /* While the node has a port, sm->state[ID] is this many bytes, which start as zeros. */
    size_t state_size;
    void (*open)(struct sm *sm);
    void (*close)(struct sm *sm);

    /* A tenure starts; it has ended, and the journal's marks are void. */
    void (*lead)(struct sm *sm);
    void (*step_down)(struct sm *sm);

    /* On master and standby: does a slice of work, and returns when it next needs a call. */
    usec_t (*step)(struct sm *sm, usec_t now);

    /* On master and standby: a record was applied. The feature may take note, but not write. */
    void (*record_changed)(struct sm *sm, uint8_t table, const uint8_t *key, bool erased);

    /* The rest is called on the master alone. */

    /* A standby has come into sync. */
    void (*standby_joined)(struct sm *sm);
    /* An end port became usable, or left. */
    void (*port_changed)(struct sm *sm, uint64_t port_guid, bool in_service);
    /* A trap arrived, and was repressed. `notice` is its 64 bytes. */
    void (*trap)(struct sm *sm, uint16_t source_lid, const uint8_t *notice);
};

extern const struct feature *const features[FEATURE_COUNT];

/* Runs the statement that follows for each feature that has this member. */
#define FOR_EACH_FEATURE(each, member)                                                             \
    for (const struct feature *const *each##_at = features, *(each);                               \
         each##_at < features + FEATURE_COUNT && ((each) = *each##_at); each##_at++)               \
        if ((each)->member)

/* A list of pointers, for a member of a feature: LIST_OF(table, &a_table, &b_table). */
#define LIST_OF(type, ...) ((const struct type *const[]){__VA_ARGS__, NULL})
