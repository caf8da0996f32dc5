/*
 * A forwarder on the strict fabric model. The rig plays the sweep, by changing the model's devices
 * directly, and the log, with one standby. After every write it checks what must always hold.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "smd/features/forwarding/forward.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/trees.h"
#include "smd/features/multicast/groups.h"
#include "tests/model/build.h"
#include "tests/model/judge.h"

struct forwarder_rig {
    struct model *model;
    struct model_port *port; /* the master's */
    struct model_agent *agent;
    struct policy *policy;
    struct fabric *fabric, *standby;
    struct requests *requests;
    struct forward *forward;
    struct forward_stats stats;

    struct forwarder_record {
        struct bytes key, value;
    } * log;
    size_t log_capacity;

    struct job *job;
    bool hold_job, hold_commits;
    uint64_t written, committed; /* records */
    unsigned failures;           /* switch_failed calls */
    const struct model_port *avoided;
    uint64_t stop_after_sets; /* forwarder_run returns when the model has counted this many */
};

/* Build a fabric in `model`, and then call forwarder_bring_up. */
int forwarder_set_up(void **state);
int forwarder_tear_down(void **state);
#define FORWARDER_TEST(test)                                                                       \
    cmocka_unit_test_setup_teardown(test, forwarder_set_up, forwarder_tear_down)

/* Host 0 becomes master with these settings, and routes. */
void forwarder_bring_up(struct forwarder_rig *rig, const char *settings);

/* Gives out LIDs, publishes the topology as the model has it, and calls forward_route. */
void forwarder_publish(struct forwarder_rig *rig);
/* Runs until the forwarder is idle, or stopped by the rig, and then activates the ports. */
void forwarder_run(struct forwarder_rig *rig);
void forwarder_run_for(struct forwarder_rig *rig, usec_t duration);
/* Both, followed by a check of the routes. */
void forwarder_sweep(struct forwarder_rig *rig);

void forwarder_copy_chunks(struct forwarder_rig *rig);
/* The standby takes over at this host. Its own standby has no chunks yet. */
void forwarder_fail_over(struct forwarder_rig *rig, size_t host);
/* The same, by a node with an empty store. */
void forwarder_start_afresh(struct forwarder_rig *rig, size_t host);

void forwarder_join(struct forwarder_rig *rig, uint16_t mlid, size_t host, uint8_t join_state);

/* These count since the last forwarder_clear_counts. */
void forwarder_clear_counts(struct forwarder_rig *rig);
uint64_t forwarder_sets(const struct forwarder_rig *rig, uint16_t attribute);
uint64_t forwarder_gets(const struct forwarder_rig *rig, uint16_t attribute);

/* The routes work, the switches hold the wanted tables, and the log says so. */
void assert_routed(const struct forwarder_rig *rig);

/* No LID circles on Active links, even while some tables are unwritten. */
void assert_no_loops(const struct forwarder_rig *rig);
/* The members of the MLID reach each other, and the switches hold just the logged trees. */
void assert_tree(const struct forwarder_rig *rig, uint16_t mlid);

/* A port of the switch that leads to another switch. */
struct model_port *forwarder_uplink(const struct model_node *node, unsigned n);
