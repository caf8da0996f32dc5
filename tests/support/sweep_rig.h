/*
 * A sweep on the strict fabric model, with a log whose commits take time. After every Set it checks
 * the order that real hosts need.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "smd/core/policy.h"
#include "smd/features/lids/lids.h"
#include "smd/program/sweep.h"
#include "tests/model/build.h"
#include "tests/model/judge.h"

struct sweep_rig {
    struct model *model;
    struct model_port *port; /* the master's */
    struct model_agent *agent;
    struct policy *policy;
    struct fabric *fabric;
    struct sm *sm;
    struct sweep *sweep;
    struct job *jobs[8];
    size_t job_count;
    unsigned jobs_run;
    unsigned spins;
    bool activating; /* the Set that is being served asks for Active */

    uint64_t written, committed; /* records */
    uint64_t last_promise;       /* the latest record of a LID or a policy */
    usec_t commit_at;
    bool hold_commits;
    bool disorderly; /* faults strike at any moment, so a host may come up without a route */

    unsigned discoveries, moves, verifications, arrivals, departures, traps;
    char log[1 << 16];
    size_t log_size;

    /* Optional: called before each SMP, and after each accepted Set. */
    enum model_fate (*fate)(struct sweep_rig *rig, const struct model_smp *smp);
    void (*after_set)(struct sweep_rig *rig, const struct model_smp *smp);
    unsigned countdown; /* for their use */
    bool stop;          /* makes rig_settle return */
};

int rig_set_up(void **state);
int rig_tear_down(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/* Stores a policy. Either text may be NULL. */
void rig_apply(struct sweep_rig *rig, const char *settings, const char *partitions);
/* Ends the present master, if any, and starts a sweep on this port with the same records. */
void rig_move(struct sweep_rig *rig, struct model_port *port);
/* The same, and it leads and settles. */
void rig_lead(struct sweep_rig *rig, struct model_port *port, bool in_doubt);
/* Ends the present master, and forgets every record. */
void rig_lose_store(struct sweep_rig *rig);
/* Host 0 brings up what was built in `model`, and the result is judged. */
void rig_bring_up(struct sweep_rig *rig, const char *settings);
/* The same for two spines, and three leaves of three hosts. Switches 0 to 2 are the leaves. */
void rig_bring_up_tree(struct sweep_rig *rig, const char *settings);

/* Lets links train and traps arrive, and runs until the sweep is no longer busy. */
void rig_settle(struct sweep_rig *rig);
void rig_run_for(struct sweep_rig *rig, usec_t duration);
/* For `after_set`: stops the rig after `countdown` Sets. */
void rig_stop_at_countdown(struct sweep_rig *rig, const struct model_smp *smp);
void rig_judge(const struct sweep_rig *rig);
void rig_clear_counts(struct sweep_rig *rig);

struct model_port *rig_host(const struct sweep_rig *rig, size_t n);
/* The first port of switch `a` that is cabled to switch `b`. */
struct model_port *rig_link(const struct sweep_rig *rig, size_t a, size_t b);
/* As published; NULL if it is not. */
const struct port *rig_published(const struct sweep_rig *rig, const struct model_port *port);
uint64_t rig_sets(const struct sweep_rig *rig, uint16_t attribute);
unsigned rig_logged(const struct sweep_rig *rig, const char *text);
bool rig_alarm(const struct sweep_rig *rig, const char *kind);
