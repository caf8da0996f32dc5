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

#include "smd/fabric/forwarding.h"
#include "smd/fabric/groups.h"
#include "smd/fabric/trees.h"
#include "smd/forward/forward.h"
#include "tests/model/build.h"
#include "tests/model/judge.h"

struct rig {
    struct model *model;
    struct model_port *port; /* the master's */
    struct model_agent *agent;
    struct policy *policy;
    struct fabric *fabric, *standby;
    struct window *window;
    struct forward *forward;

    struct rig_record {
        struct bytes key, value;
    } * log;
    size_t log_capacity;

    struct job *job;
    bool hold_job, hold_commits;
    uint64_t written, committed; /* records */
    unsigned failures;           /* switch_failed calls */
    const struct model_port *avoided;
    uint64_t stop_after_sets; /* rig_run returns when the model has counted this many */
};

/* Build a fabric in `model`, and then call rig_bring_up. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/* Host 0 becomes master with these settings, and routes. */
void rig_bring_up(struct rig *rig, const char *settings);

/* Gives out LIDs, publishes the topology as the model has it, and calls forward_route. */
void rig_publish(struct rig *rig);
/* Runs until the forwarder is idle, or stopped by the rig, and then activates the ports. */
void rig_run(struct rig *rig);
void rig_run_for(struct rig *rig, usec_t duration);
/* Both, followed by a check of the routes. */
void rig_sweep(struct rig *rig);

void rig_copy_chunks(struct rig *rig);
/* The standby takes over at this host. Its own standby has no chunks yet. */
void rig_fail_over(struct rig *rig, size_t host);
/* The same, by a node with an empty store. */
void rig_start_afresh(struct rig *rig, size_t host);

void rig_join(struct rig *rig, uint16_t mlid, size_t host, uint8_t join_state);

/* These count since the last rig_clear_counts. */
void rig_clear_counts(struct rig *rig);
uint64_t rig_sets(const struct rig *rig, uint16_t attribute);
uint64_t rig_gets(const struct rig *rig, uint16_t attribute);

/* The routes work, the switches hold the wanted tables, and the log says so. */
void assert_routed(const struct rig *rig);

/* No LID circles on Active links, even while some tables are unwritten. */
void assert_no_loops(const struct rig *rig);
/* The members of the MLID reach each other, and the switches hold just the logged trees. */
void assert_tree(const struct rig *rig, uint16_t mlid);

/* A port of the switch that leads to another switch. */
struct model_port *rig_uplink(const struct model_node *node, unsigned n);
