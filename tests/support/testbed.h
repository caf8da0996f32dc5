/*
 * A whole cluster in one thread: production managers on machines with a fake clock, network and
 * disk, over the strict fabric model. The same seed gives the same run.
 *
 *     struct model *model = model_new(1);
 *     model_build_fat_tree(model, 2, 3, 2);
 *     struct testbed *bed = testbed_new(model, 3, "master_sm_lid 100\n");
 *     testbed_start_all(bed);
 *     assert_settles(bed);                                            (expect.h)
 *     machine_kill(testbed_master(bed));
 *     assert_settles(bed);
 *     testbed_free(bed);
 *
 * SMD_TRACE=info or debug in the environment prints every log line with its machine and time.
 */
#pragma once

#include "smd/config/policy.h"
#include "smd/manager/manager.h"
#include "tests/model/host.h"
#include "tests/support/disk.h"

#define MACHINES_MAX 6
/* The only master_sm_lid that a policy applied later may name, so that the ledger knows it. */
#define TESTBED_MOVING_LID 100

/* Of one direction between two machines. */
enum network_fault {
    NETWORK_SOUND,
    NETWORK_DROP,   /* messages vanish */
    NETWORK_HOLD,   /* messages wait, and arrive late if it heals before the connection ends */
    NETWORK_REJECT, /* a firewall resets the connection, as if the process had died */
};

/* What the machines' second addresses are on. */
enum second_network {
    SECOND_NONE,
    SECOND_ETHERNET,
    SECOND_IPOIB, /* on each machine's first port */
};

/* One machine's connection to another, by one path. */
struct connection {
    struct machine *from, *to;
    unsigned path;
    enum network_fault fault;
    usec_t delay; /* on top of the network's */
    bool up;
    bool refused;  /* and `from` has been told */
    bool orphaned; /* the process at the far end is gone */
    usec_t stalled_since;
    bool unrouted;       /* IPoIB delivers nothing, so messages are held */
    uint16_t cached_lid; /* of the far end, as IPoIB last learnt it; or 0 */
    unsigned flushes;    /* of IPoIB's paths, by then */
    struct input *queue;
    struct fake_timer delivery, supervision;
};

struct machine {
    struct testbed *bed;
    unsigned index;
    char name[2]; /* "a", "b" and so on */
    struct model_port *port;
    struct model_port *spare; /* or NULL. The two change places when the machine moves */
    struct model_port *first_port;

    /* Read at each start. */
    uint8_t priority; /* falls with the index */
    unsigned members; /* a bit for each machine in its configuration; see machine_set_members */
    unsigned keys;    /* a bit for each cluster key; see machine_set_keys */
    bool inactive;
    struct policy *policy;
    usec_t clock_offset;
    int clock_drift_ppm;

    struct fake_disk disk;
    bool store_lost;

    struct manager *manager; /* NULL while no process runs */
    bool frozen;
    bool stopping;
    struct manager_status status; /* after its latest step */
    struct control *control;      /* these two are errands.h's */
    struct errand *errands;

    struct model_agent *agent, *spare_agent;
    struct input *inbox, *jobs;
    struct fake_timer step, job_timer;
    usec_t spin_time;
    unsigned spins;
    struct connection connections[MACHINES_MAX], second_connections[MACHINES_MAX];
};

struct testbed {
    struct model *model;
    struct machine machines[MACHINES_MAX];
    size_t machine_count;
    struct host **hosts; /* on every adapter that is not a machine's */
    size_t host_count;

    usec_t network_delay; /* each message takes between this and twice this; 100 us */
    unsigned network_loss_percent;
    enum second_network second_network; /* set it before any machine starts */
    usec_t job_time;                    /* 1 ms */
    bool watches_multicast; /* for loops after every write, which is slow on a large fabric */
    bool watches_tables;    /* for writes that a successor does not know of; likewise */

    /* The first broken invariant. Running stops there. */
    bool broken;
    struct error breach;
    bool stores_failed; /* at some time, so that a service may be gone for good */

    /* Optional, for tests. The model's `before_smp` is free too, and is given the testbed. */
    void (*after_step)(struct machine *machine);
    void (*after_set)(struct testbed *bed, const struct model_smp *smp);
    void (*after_host_event)(struct testbed *bed, const struct host_event *event);
    void (*tamper)(struct testbed *bed, bool is_mad, uint8_t *data, size_t size);
    void *context;

    struct ledger *ledger;
    struct machine *running;
    bool tracing;
    char *log;
    size_t log_size, log_capacity;
};

/* Takes the model. Its first adapters become machines, none started; `settings` is the policy. */
struct testbed *testbed_new(struct model *model, size_t machines, const char *settings);
void testbed_free(struct testbed *bed);
void testbed_start_all(struct testbed *bed);
/* Puts a Linux host on an adapter that was added since. */
struct host *testbed_add_host(struct testbed *bed, struct model_port *port);

/* Handles one event due by `limit`. False once that time has come, or an invariant is broken. */
bool testbed_step(struct testbed *bed, usec_t limit);
void testbed_run(struct testbed *bed, usec_t duration);
usec_t testbed_now(const struct testbed *bed);
uint64_t testbed_random(struct testbed *bed, uint64_t limit);

/* The first machine that is master and not frozen, or NULL. */
struct machine *testbed_master(struct testbed *bed);
unsigned testbed_master_count(const struct testbed *bed);

/* Adds a line to the log. */
PRINTF_LIKE(2, 3) void testbed_note(struct testbed *bed, const char *format, ...);
/* Records a broken invariant. */
PRINTF_LIKE(2, 3) void testbed_break(struct testbed *bed, const char *format, ...);
/* Whether any line so far, such as "  1.250000 b: SUBNET UP", holds the text. */
bool testbed_logged(const struct testbed *bed, const char *text);

/* Machines. Each call does nothing where it makes no sense, such as killing a dead process. */

void machine_start(struct machine *machine);
/* As SIGKILL. A write in progress may or may not have reached the disk. */
void machine_kill(struct machine *machine);
/* As SIGTERM. The process ends by itself later. */
void machine_stop(struct machine *machine);
/* The adapter goes too, and peers are told nothing. machine_start turns it on again. */
void machine_power_off(struct machine *machine);
/* As SIGSTOP and SIGCONT. What arrives meanwhile waits. */
void machine_freeze(struct machine *machine);
void machine_thaw(struct machine *machine);
/* Kills the process; the next one finds the store damaged. */
void machine_lose_store(struct machine *machine);
/* As editing the configuration and sending SIGHUP. */
void machine_set_members(struct machine *machine, unsigned members);
/* Likewise. Its connections are made anew, and only to machines that share one of these keys. */
void machine_set_keys(struct machine *machine, unsigned keys);
/* Before it starts: a second adapter, cabled to that switch. */
void machine_add_spare(struct machine *machine, struct model_node *leaf);
/* As a failed or unloaded adapter, of a machine with a spare. machine_start mends it. */
void machine_lose_adapter(struct machine *machine);
/* The process's log takes no lines, or does again. */
void machine_stall_log(struct machine *machine, bool stalled);
/* `to` may be NULL. Returns whether the handover began. */
bool machine_hand_over(struct machine *machine, const struct machine *to);

bool machine_is_running(const struct machine *machine); /* started, and not frozen */
bool machine_is_master(const struct machine *machine);  /* in its own opinion, frozen or not */
struct fabric *machine_fabric(const struct machine *machine);
usec_t machine_now(const struct machine *machine);
/* Call this before calling its manager directly: it names the log's lines, and asks for a step. */
struct manager *machine_enter(struct machine *machine);

/* The management network. */

void network_set(struct machine *from, struct machine *to, enum network_fault fault);
/* Both directions, between this machine and every other. */
void network_isolate(struct machine *machine, enum network_fault fault);

/* Likewise, for the second addresses. */

void second_network_set(struct machine *from, struct machine *to, enum network_fault fault);
void second_network_isolate(struct machine *machine, enum network_fault fault);
