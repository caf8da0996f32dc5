#include "tests/sim/schedule.h"

#include "smd/core/policy.h"
#include "tests/model/build.h"
#include "tests/model/judge.h"
#include "tests/model/vports.h"
#include "tests/sim/drain_faults.h"
#include "tests/sim/faults.h"
#include "tests/sim/heal.h"
#include "tests/sim/read_probes.h"
#include "tests/sim/spare_faults.h"
#include "tests/sim/tenant_faults.h"
#include "tests/support/pace.h"
#include "tests/support/policies.h"
#include "tests/support/stranger.h"
#include "tests/support/verdict.h"

#define PATIENCE (120 * SECOND)

static void build_fabric(struct model *model, unsigned adapters, uint64_t *dice)
{
    unsigned switches = 2 + roll(dice, 2), each = (adapters + switches - 1) / switches;

    switch (roll(dice, 6)) {
    case 0:
        model_build_star(model, adapters);
        break;
    case 1:
        model_build_ring(model, switches + 1, (adapters + switches) / (switches + 1));
        break;
    case 2:
    case 3:
        model_build_random(model, switches, roll(dice, 3), adapters);
        break;
    default:
        model_build_fat_tree(model, 1 + roll(dice, 2), switches, each);
    }
    /* Slow devices stand in for a large fabric: sweeps last long enough for faults to meet them. */
    usec_t smp_time = 20 << roll(dice, 10);
    for (size_t i = 0; i < model->node_count; i++) {
        /* No slower than QDR, so that every host may join the default broadcast group. */
        model_node_support(model->nodes[i],
                           (struct link_mode){SPEED_QDR + roll(dice, SPEED_XDR - SPEED_DDR), 4});
        model->nodes[i]->smp_time = smp_time >> roll(dice, 2);
    }
    model->training_time = MSEC << roll(dice, 11);
}

static void give_partitions_file(struct testbed *bed, const char *settings)
{
    for (size_t i = 0; i < bed->machine_count; i++) {
        policy_free(bed->machines[i].policy);
        bed->machines[i].policy =
            policy_from_text(settings, "Default=0x7fff, ipoib: ALL=full;", NULL);
    }
}

/* Two on the first host, of which one has no LID of its own, and one on the second. */
static void add_guests(struct testbed *bed)
{
    for (unsigned i = 0; i < 3; i++) {
        struct model_vport *vport =
            model_add_vport(bed->hosts[i / 2]->port, 1 + 70 * i, 0x5000 + i);

        vport->needs_lid = i != 1;
        testbed_add_host(bed, &vport->port);
    }
    bed->hosts[1]->port->virtualization->needs_arming = true;
}

static struct testbed *build_testbed(uint64_t seed, uint64_t *dice)
{
    static const unsigned sizes[] = {1, 2, 2, 2, 2, 3, 3, 3, 3, 5};
    unsigned machines = sizes[roll(dice, COUNT_OF(sizes))];
    struct model *model = model_new(seed);
    bool moving_lid = roll(dice, 3) == 0, keyed = roll(dice, 4) == 0, tied = roll(dice, 3) == 0;
    bool lmc = roll(dice, 6) == 0, guests = seed % 3 == 0;
    char *settings = xasprintf("master_sm_lid %d\nlmc %d\nvirt_enabled %d\n%s%s%s%s",
                               moving_lid ? TESTBED_MOVING_LID : 0, lmc, guests ? 2 : 0,
                               !moving_lid && seed % 13 < 6 ? "sa_load_sharing TRUE\n" : "",
                               keyed ? "m_key 0x1\nm_key_protection_level 2\n" : "",
                               seed % 11 < 4 ? "failover_signal pkey\n" : "",
                               seed % 7 ? "" : "subnet_prefix 0xfe80000000000007\n");

    build_fabric(model, machines + 2 + roll(dice, 2), dice);
    struct testbed *bed = testbed_new(model, machines, settings);
    testbed_note(bed,
                 "%u machines and %zu hosts, %s LID, %s M_Key, LMC %d, SMPs take %" PRId64 " us",
                 machines, bed->host_count, moving_lid ? "a moving" : "no moving",
                 keyed ? "an" : "no", lmc, model->nodes[0]->smp_time);
    spares_equip(bed, seed);
    if (guests)
        add_guests(bed);
    if (seed % 5)
        give_partitions_file(bed, settings);
    free(settings);
    /* Slow pieces stand in for a large state: all sliced work pauses, and faults meet it. */
    pace_set(seed % 4 ? PACE_USUAL : 700000);
    bed->job_time = 100 << roll(dice, 10);
    int drift = roll(dice, 4) ? 500 : 45000; /* ppm: a poor crystal, or all that leases allow */
    for (size_t i = 0; i < machines; i++) {
        bed->machines[i].priority = tied ? 1 : roll(dice, 16);
        bed->machines[i].clock_offset = (usec_t)roll(dice, 86400 * SECOND);
        bed->machines[i].clock_drift_ppm = (int)roll(dice, 2 * drift + 1) - drift;
        bed->machines[i].disk.latency = 200 << roll(dice, 5);
    }
    for (size_t i = 0; i < bed->host_count; i++)
        host_set_child(bed->hosts[i], TENANT_PKEY);
    return bed;
}

/* Every scale from a few microseconds to about `most` is as likely as any other. */
static usec_t any_scale(uint64_t *dice, usec_t most, unsigned octaves)
{
    usec_t limit = most >> roll(dice, octaves);

    return (usec_t)roll(dice, limit + 1);
}

/* The kinds of fault that one schedule draws from. */
struct kinds {
    const struct fault *list[64];
    size_t count;
};

static void add_half(struct kinds *kinds, const struct fault *faults, uint64_t *dice)
{
    for (const struct fault *fault = faults; fault->weight; fault++) {
        assert(kinds->count < COUNT_OF(kinds->list));
        if (roll(dice, 2))
            kinds->list[kinds->count++] = fault;
    }
}

/*
 * Half the kinds are barred from each schedule, so that the others meet more often. Some schedules
 * spare the fabric, as a race of leases needs several faults of the cluster.
 */
static struct kinds choose_kinds(const struct testbed *bed, uint64_t *dice)
{
    struct kinds kinds = {0};

    add_half(&kinds, cluster_faults, dice);
    add_half(&kinds, policy_faults, dice);
    add_half(&kinds, host_faults, dice);
    if (roll(dice, 4))
        add_half(&kinds, fabric_faults, dice);
    add_half(&kinds, tenant_faults, dice);
    add_half(&kinds, drain_faults, &(uint64_t){~*dice});
    if (bed->second_network)
        add_half(&kinds, second_path_faults, dice);
    if (has_spare_ports(bed))
        add_half(&kinds, spare_port_faults, dice);
    return kinds;
}

static const struct fault *choose_fault(const struct kinds *kinds, uint64_t *dice)
{
    const struct fault *chosen = cluster_faults;
    unsigned total = 0;

    for (size_t i = 0; i < kinds->count; i++) {
        total += kinds->list[i]->weight;
        if (roll(dice, total) < kinds->list[i]->weight)
            chosen = kinds->list[i];
    }
    return chosen;
}

/* Faults come most often while a promise is on the way, or just after a takeover. */
static void play_round(struct testbed *bed, const struct kinds *kinds, uint64_t dice, bool skipped)
{
    for (unsigned requests = roll(&dice, 4); requests > 0; requests--) {
        make_request(bed, &dice);
        testbed_run(bed, any_scale(&dice, 30 * MSEC, 10));
    }
    unsigned timing = roll(&dice, 3);
    usec_t pause = timing ? any_scale(&dice, SECOND, 14) : any_scale(&dice, 1600 * MSEC, 2);
    if (!skipped)
        choose_fault(kinds, &dice)->inject(bed, &dice);
    if (timing == 1)
        await_takeover(bed);
    testbed_run(bed, pause);
}

static bool is_handover_clean(struct testbed *bed, const struct machine *from,
                              const struct machine *to)
{
    for (const struct machine *each = bed->machines; each < bed->machines + bed->machine_count;
         each++)
        if (machine_is_master(each) && (each->status.in_doubt || (each != from && each != to)))
            return false;
    return testbed_master_count(bed) <= 1;
}

/* With no other fault, slow messages must cause neither doubt nor another master. */
static void hand_over_cleanly(struct testbed *bed, uint64_t *dice)
{
    struct machine *from = testbed_master(bed);
    struct machine *to = &bed->machines[roll(dice, bed->machine_count)];

    skew_network(bed, dice);
    make_request(bed, dice);
    testbed_run(bed, any_scale(dice, 200 * MSEC, 6));
    if (!machine_hand_over(from, to))
        return;

    usec_t end = testbed_now(bed) + SECOND;
    while (is_handover_clean(bed, from, to) && testbed_step(bed, end))
        ;
    if (!is_handover_clean(bed, from, to) || !machine_is_master(to))
        testbed_break(bed, "handover went astray: from %s to %s", from->name, to->name);
}

static struct model_port *cut_a_spare_link(struct testbed *bed, uint64_t *dice)
{
    struct model_node *node = testbed_master(bed)->port->peer->node;
    unsigned first = roll(dice, node->port_count);

    for (unsigned i = 0; i < node->port_count; i++) {
        struct model_port *port = &node->ports[1 + (first + i) % node->port_count];

        if (port->peer && port->peer->node->type == NODE_SWITCH && port->peer->node != node) {
            model_cut(port);
            return model_same_subnet(node->ports, port->peer->node->ports) ? port : NULL;
        }
    }
    return NULL;
}

/* With no other fault, routes are mended before any disk has finished a sync. */
static void repair_despite_disks(struct testbed *bed, uint64_t *dice)
{
    struct machine *master = testbed_master(bed);
    struct error why;

    slow_all_disks(bed, 9 * SECOND);
    make_request(bed, dice);
    testbed_run(bed, any_scale(dice, 2 * SECOND, 6));
    if (!cut_a_spare_link(bed, dice))
        return;
    testbed_run(bed, 4 * SECOND);
    if (!model_judge_reachable(master->port, &why))
        testbed_break(bed, "repair waited: %s", why.text);
}

/* With no other fault, the master stays, and no standby loses its lease. */
static void change_key_cleanly(struct testbed *bed, uint64_t *dice)
{
    unsigned takeovers = ledger_totals(bed).takeovers;

    for (size_t step = 0; step < 2 * bed->machine_count; step++) {
        machine_set_keys(&bed->machines[step % bed->machine_count],
                         step < bed->machine_count ? 3 : 2);
        make_request(bed, dice);
        testbed_run(bed, 300 * MSEC);
    }
    if (ledger_totals(bed).takeovers != takeovers || testbed_logged(bed, "out of sync"))
        testbed_break(bed, "sync lost: to a change of the cluster key");
}

/*
 * With no other fault, a new P_Key serves at once, and hosts are back in their groups before the
 * old memberships could have run out.
 */
static void change_partitions_cleanly(struct testbed *bed, uint64_t *dice)
{
    struct error why;

    for (size_t i = 0; i < bed->host_count; i++)
        host_join(bed->hosts[i], 1);
    testbed_run(bed, any_scale(dice, 200 * MSEC, 10));
    change_partitions(bed, dice);
    if (!testbed_settle(bed, 30 * SECOND, &why))
        testbed_break(bed, "change not followed: %s", why.text);
    for (size_t i = 0; i < bed->host_count; i++)
        if (bed->hosts[i]->child.refusals)
            testbed_break(bed, "new P_Key refused: to %s", bed->hosts[i]->port->node->description);
}

/* With no other fault, a master that stalls briefly stays, and one that loses power is replaced. */
static void tell_stall_from_power_loss(struct testbed *bed, uint64_t *dice)
{
    testbed_run(bed, SECOND + any_scale(dice, 100 * MSEC, 1));

    struct machine *master = testbed_master(bed);
    unsigned takeovers = ledger_totals(bed).takeovers;

    machine_freeze(master);
    testbed_run(bed, 100 * MSEC);
    machine_thaw(master);
    testbed_run(bed, SECOND + any_scale(dice, 100 * MSEC, 1));
    if (ledger_totals(bed).takeovers != takeovers)
        testbed_break(bed, "stall taken for death: of %s", master->name);

    /* A slow switch drops the polls of several standbys. */
    bool is_quick = bed->machine_count > 1 && master->port->peer->node->smp_time < MSEC;
    machine_power_off(master);
    testbed_run(bed, 250 * MSEC);
    if (is_quick && !testbed_master(bed))
        testbed_break(bed, "power loss not noticed: of %s", master->name);
}

static bool start_cluster(struct testbed *bed, uint64_t *dice, struct error *why)
{
    size_t first = roll(dice, bed->machine_count);

    for (size_t i = 0; i < bed->machine_count; i++) {
        machine_start(&bed->machines[(first + i) % bed->machine_count]);
        testbed_run(bed, any_scale(dice, SECOND, 14));
    }
    if (roll(dice, 8) == 0)
        return true;
    if (!testbed_settle(bed, PATIENCE, why))
        return false;

    unsigned opening = roll(dice, 32);
    if (opening < 4)
        hand_over_cleanly(bed, dice);
    else if (opening < 6)
        repair_despite_disks(bed, dice);
    else if (opening < 7)
        change_key_cleanly(bed, dice);
    else if (opening < 9)
        change_partitions_cleanly(bed, dice);
    else if (opening >= 30)
        tell_stall_from_power_loss(bed, dice);
    else if (opening >= 18)
        lose_one_cable_cleanly(bed, dice);
    return true;
}

static bool knows_m_key(const struct machine *machine, uint64_t key)
{
    uint64_t keys[M_KEYS_MAX];
    size_t count = fabric_m_keys(machine_fabric(machine), keys);

    for (size_t i = 0; i < count; i++)
        if (keys[i] == key)
            return true;
    return key == 0;
}

static bool is_key_known_in_subnet(const struct testbed *bed, const struct model_port *port)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        if (model_same_subnet(bed->machines[i].port, port) &&
            knows_m_key(&bed->machines[i], ib_get(port->info, PI_M_KEY)))
            return true;
    return ib_get(port->info, PI_M_KEY) == 0;
}

/* Keys travel only from a master to its standbys: not from a node with no link, nor over a split.
 */
static bool is_m_key_stranded(const struct testbed *bed)
{
    const struct machine *end = bed->machines + bed->machine_count;

    for (const struct machine *holder = bed->machines; holder < end; holder++)
        for (const struct machine *other = bed->machines; other < end; other++)
            if (model_state(holder->port) == PORT_DOWN &&
                !knows_m_key(other, machine_fabric(holder)->policy->m_key))
                return true;
    for (size_t i = 0; i < bed->host_count; i++)
        if (model_state(bed->hosts[i]->port) != PORT_DOWN &&
            !is_key_known_in_subnet(bed, bed->hosts[i]->port))
            return true;
    return false;
}

/* Half the time the cluster must settle on the broken fabric first, with a master for each part. */
static bool recover(struct testbed *bed, uint64_t *dice, struct error *why)
{
    heal_cluster(bed);
    if (roll(dice, 2) && !is_m_key_stranded(bed) && !testbed_settle(bed, PATIENCE, why))
        return false;
    heal_cluster(bed);
    heal_fabric(bed);
    return testbed_settle(bed, PATIENCE, why) && tenant_faults_judge(bed, why) &&
           drain_faults_judge(bed, why);
}

struct outcome schedule_run(const struct schedule *schedule)
{
    uint64_t dice = schedule->seed * UINT64_C(0x2545f4914f6cdd1d);
    struct testbed *bed = build_testbed(schedule->seed, &dice);
    struct outcome outcome = {.faults = 1 + roll(&dice, SCHEDULE_FAULTS_MAX)};
    struct kinds kinds = choose_kinds(bed, &dice);

    bed->context = &(struct stranger){0};
    bed->watches_multicast = bed->watches_tables = true;
    tenant_faults_open(bed);
    read_probes_open(bed);
    outcome.failed = !start_cluster(bed, &dice, &outcome.why);
    for (unsigned i = 0; i < outcome.faults && !outcome.failed && !bed->broken; i++)
        play_round(bed, &kinds, random_next(&dice), schedule->skipped >> i & 1);
    outcome.failed = outcome.failed || !recover(bed, &dice, &outcome.why);
    if (bed->broken)
        outcome.why = bed->breach;
    outcome.duration = testbed_now(bed) - SECOND;
    outcome.totals = ledger_totals(bed);
    outcome.events = bed->model->clock.fired;
    testbed_free(bed);
    tenant_faults_close();
    drain_faults_close();
    read_probes_close();
    return outcome;
}
