/*
 * The longest turn of the owner's thread, and the most memory, under the worst inputs that are
 * within the limits. The managers are real; fabric, network, disks and clock are models.
 *
 *     bench_stalls RADIX      radix 20 has 2,000 hosts, and 36 has 11,664
 */
#include <malloc.h>
#include <stdio.h>

#include "smd/core/policy.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/partitions/partitions.h"
#include "smd/ib/sa_wire.h"
#include "smd/sa/sa.h"
#include "tests/bench/operator.h"
#include "tests/support/policies.h"
#include "tests/support/tenants.h"

#define SETTINGS "qos TRUE\n"
#define TENANTS (PARTITIONS_MAX - 1)
#define MEMBERS_IN_LARGEST 225000 /* which brings the policy close to POLICY_SIZE_MAX */
#define OWN_TID UINT64_C(0x5741115)
#define TRUSTED 1
#define BROADCAST_JOIN 0x10083
#define CROWDED_GROUPS 32 /* which fill one block of the switches' tables */
#define MLIDS (LID_MULTICAST_MAX - LID_MULTICAST_MIN + 1)

static struct {
    struct mad_sender model;
    unsigned answers, granted;
} asked;

static double memory_before;

/* In MiB: VmRSS, or its peak, VmHWM. */
static double resident(const char *field)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    double kib = 0;

    require(status != NULL, "cannot read /proc/self/status");
    while (fgets(line, sizeof(line), status))
        if (strncmp(line, field, strlen(field)) == 0)
            kib = strtod(line + strlen(field) + 1, NULL);
    fclose(status);
    return kib / 1024;
}

static void begin(struct bench *bench)
{
    FILE *peak = fopen("/proc/self/clear_refs", "w");

    malloc_trim(0);
    require(peak && fputs("5", peak) >= 0 && fclose(peak) == 0, "cannot reset the peak of memory");
    memory_before = resident("VmRSS");
    bench_begin(bench);
}

static void finish(struct bench *bench, const char *work)
{
    double standby = 0;

    bench_run_until(bench, bench_is_calm);
    for (size_t i = 0; i < NODES; i++)
        if (i != bench->master->index)
            standby = MAX(standby, meter_read(&bench->bed->machines[i]).stall);

    struct reading master = meter_read(bench->master);
    double peak = resident("VmHWM");
    printf("  %-26s %10.1f %10.1f %10.3f %10.0f %10.0f\n", work, master.stall * 1000,
           standby * 1000, master.owner, peak, MAX(peak - memory_before, 0));
    fflush(stdout);
    begin(bench);
}

static void send_mad(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                     unsigned timeout_ms)
{
    if (ib_get(mad, MAD_CLASS) == CLASS_SA && ib_get(mad, MAD_TID) == OWN_TID) {
        asked.answers++;
        asked.granted += ib_get(mad, MAD_STATUS) == SA_OK;
    } else {
        asked.model.send(context, to, mad, size, timeout_ms);
    }
}

static void keep_own_answers(struct machine *machine UNUSED, struct manager_io *io)
{
    asked.model = io->mads;
    io->mads.send = send_mad;
}

static bool is_answered(struct bench *bench UNUSED)
{
    return asked.answers == NODES;
}

/* One host asks every node for a table. */
static void ask_for_table(struct bench *bench, const char *name, uint16_t attribute, uint64_t mask)
{
    _Alignas(8) uint8_t mad[MAD_SIZE] = {1, CLASS_SA, SA_CLASS_VERSION, METHOD_GET_TABLE};
    uint16_t lid = model_lid(bench->bed->hosts[0]->port);
    struct mad_in request = {.data = mad, .size = MAD_SIZE, .from = {.lid = lid, .qpn = 1}};

    ib_set(mad, MAD_TID, OWN_TID);
    ib_set(mad, MAD_ATTRIBUTE, attribute);
    ib_set(mad, SA_KEY, TRUSTED);
    ib_set(mad, SA_COMPONENTS, mask);
    if (mask)
        ib_set(mad + SA_HEADER_SIZE, PR_SLID, lid);
    asked.answers = 0;
    for (struct machine *node = bench->bed->machines; node < bench->bed->machines + NODES; node++)
        manager_on_mad(machine_enter(node), machine_now(node), &request);
    bench_run_until(bench, is_answered);
    finish(bench, name);
}

static void join_broadcast_group(struct bench *bench, const struct host *host, size_t tenant)
{
    _Alignas(8) uint8_t mad[MAD_SIZE] = {1, CLASS_SA, SA_CLASS_VERSION, METHOD_SET};
    struct mad_in request = {
        .data = mad, .size = MAD_SIZE, .from = {.lid = model_lid(host->port), .qpn = 1}};
    const struct policy *policy = machine_fabric(bench->master)->policy;
    const struct policy_group *group = &policy_partitions(policy)->groups[1 + tenant];
    uint8_t *record = mad + SA_HEADER_SIZE;

    ib_set(mad, MAD_TID, OWN_TID);
    ib_set(mad, MAD_ATTRIBUTE, SA_MEMBER_RECORD);
    ib_set(mad, SA_COMPONENTS, BROADCAST_JOIN);
    memcpy(SA_AT(record, MC_MGID), group->mgid, GID_SIZE);
    gid_make(SA_AT(record, MC_PORT_GID), policy->subnet_prefix, host->port->guid);
    ib_set(record, MC_PKEY, group->pkey);
    ib_set(record, MC_JOIN_STATE, JOIN_FULL);
    manager_on_mad(machine_enter(bench->master), machine_now(bench->master), &request);
    bench_run_for(bench, 20);
}

/* Each host joins this many groups: that of the tenant that it was dealt, or those of the first. */
static void join_tenants(struct bench *bench, size_t each)
{
    asked.granted = 0;
    for (size_t n = 0; n < each; n++)
        for (size_t i = 0; i < bench->bed->host_count; i++)
            join_broadcast_group(bench, bench->bed->hosts[i], each == 1 ? i % TENANTS : n);
    bench_run_for(bench, SECOND);
    require(asked.granted == each * bench->bed->host_count, "a join failed");
    finish(bench, "joins in tenants");
}

/* Every route and every tree is made again. */
static void lose_core_switch(struct bench *bench)
{
    model_power(model_switch(bench->bed->model, --bench->switches), false);
    bench_run_for(bench, 5 * SECOND);
    finish(bench, "a core switch fails");
}

static void ask_for_paths(struct bench *bench)
{
    ask_for_table(bench, "SA paths from one host", SA_PATH_RECORD, SA_BIT(PR_HAS_SLID));
    ask_for_table(bench, "SA paths between all", SA_PATH_RECORD, 0);
}

static void ask_for_tables(struct bench *bench)
{
    static const struct {
        const char *name;
        uint16_t attribute;
    } tables[] = {
        {"SA nodes", SA_NODE_RECORD},
        {"SA ports", SA_PORT_INFO_RECORD},
        {"SA switches", SA_SWITCH_INFO_RECORD},
        {"SA managers", SA_SM_INFO_RECORD},
        {"SA links", SA_LINK_RECORD},
        {"SA LFTs", SA_LFT_RECORD},
        {"SA MFTs", SA_MFT_RECORD},
        {"SA P_Key tables", SA_PKEY_TABLE_RECORD},
        {"SA SL2VL tables", SA_SL_TO_VL_RECORD},
        {"SA VL arbitration", SA_VL_ARBITRATION_RECORD},
        {"SA GUIDs", SA_GUID_INFO_RECORD},
        {"SA members", SA_MEMBER_RECORD},
        {"SA services", SA_SERVICE_RECORD},
        {"SA subscriptions", SA_INFORM_INFO_RECORD},
    };

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        ask_for_table(bench, tables[i].name, tables[i].attribute, 0);
}

static void run_lists(struct bench *bench)
{
    static const char *const commands[] = {
        "status",      "nodes",          "ports",          "links",    "lids",
        "partitions",  "services",       "groups",         "topology", "events",
        "config show", "config history", "quarantine list"};

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        operator_run(bench, NULL, commands[i], "{}");
        finish(bench, commands[i]);
    }
    operator_run(bench, NULL, "groups", "{\"members\": true}");
    finish(bench, "groups --members");
}

static void register_hosts(struct bench *bench)
{
    for (size_t i = 0; i < bench->bed->host_count; i++) {
        host_join(bench->bed->hosts[i], 1);
        host_register(bench->bed->hosts[i], 0);
        host_subscribe(bench->bed->hosts[i]);
        bench_run_for(bench, MSEC / 10);
    }
    finish(bench, "hosts register");
}

static void replace_nodes(struct bench *bench)
{
    struct machine *standby = bench_standby(bench), *master = bench->master;

    machine_kill(standby);
    fake_disk_erase(&standby->disk);
    machine_start(standby);
    begin(bench);
    finish(bench, "snapshot");
    machine_kill(master);
    begin(bench);
    finish(bench, "takeover");
    machine_start(master);
    begin(bench);
    finish(bench, "the old master returns");
}

/* Each node then writes all its records anew, at once and every five seconds. */
static void fail_stores(struct bench *bench)
{
    for (size_t i = 0; i < NODES; i++)
        bench->bed->machines[i].disk.fault = DISK_FULL;
    bench_run_for(bench, 3 * SECOND);
    for (size_t i = 0; i < NODES; i++) {
        require(alarm_is_raised(&machine_fabric(&bench->bed->machines[i])->alarms, "store-failed"),
                "a store did not fail");
        bench->bed->machines[i].disk.fault = DISK_SOUND;
    }
    bench_run_for(bench, 6 * SECOND);
    finish(bench, "the stores fail");
}

/* Takes the text. */
static struct policy *policy_with(size_t tenants, char *partitions)
{
    char *qos = tenants_qos(tenants);
    struct policy *policy = policy_from_text(SETTINGS, partitions, qos);

    free(partitions);
    free(qos);
    return policy;
}

/* Lists each host once, and then GUIDs that no port has. */
static struct policy *policy_listing(const struct testbed *bed, size_t count)
{
    uint64_t *guids = xcalloc(count, sizeof(*guids)), seed = 1;

    for (size_t i = 0; i < count; i++)
        guids[i] = i < bed->host_count ? bed->hosts[i]->port->guid : random_next(&seed);

    struct policy *policy = policy_with(TENANTS, tenants_partitions(TENANTS, guids, count));
    free(guids);
    return policy;
}

static struct policy *policy_opening(size_t tenants)
{
    return policy_with(tenants, tenants_open_partitions(tenants));
}

/* Takes the policy. */
static void apply_at(struct bench *bench, struct machine *node, struct policy *policy,
                     const char *work)
{
    begin(bench);
    operator_run_at(bench, node, policy, "config apply", "{\"force\": true}");
    finish(bench, work);
    policy_free(policy);
}

static void apply(struct bench *bench, struct policy *policy, const char *work)
{
    apply_at(bench, bench->master, policy, work);
}

/* Takes the policy. */
static void change_to(struct bench *bench, struct policy *policy, const char *title)
{
    printf("%s\n", title);
    begin(bench);
    operator_run(bench, policy, "config diff", "{\"force\": true}");
    finish(bench, "config diff");
    apply(bench, policy, "config apply");
    ask_for_paths(bench);
    replace_nodes(bench);
}

static void stop_all(struct bench *bench)
{
    for (size_t i = 0; i < NODES; i++)
        machine_kill(&bench->bed->machines[i]);
}

/* A node misses a change, leads alone, and learns of it from the others. Takes the policy. */
static void merge_histories(struct bench *bench, struct policy *policy)
{
    struct machine *absent = bench_standby(bench);

    machine_kill(absent);
    apply(bench, policy, "apply with a node down");

    uint64_t id = fabric_policy_id(machine_fabric(bench->master));
    stop_all(bench);
    machine_start(absent);
    begin(bench);
    finish(bench, "that node leads alone");
    testbed_start_all(bench->bed);
    begin(bench);
    finish(bench, "the others are merged");
    require(bench->master == absent && fabric_policy_id(machine_fabric(absent)) == id,
            "the policy was not merged");
}

/* Every node starts with an empty store, and with the policy, which it takes, in its files. */
static void start_afresh(struct bench *bench, struct policy *policy, const char *work)
{
    stop_all(bench);
    for (struct machine *node = bench->bed->machines; node < bench->bed->machines + NODES; node++) {
        fake_disk_erase(&node->disk);
        policy_free(node->policy);
        node->policy = policy_copy(policy);
    }
    policy_free(policy);
    testbed_start_all(bench->bed);
    begin(bench);
    finish(bench, work);
}

/* With no partitions file, a new cluster keeps the ports' tables as the last one left them. */
static void inherit_partitions(struct bench *bench, const char *work)
{
    start_afresh(bench, policy_default(), work);
    require(machine_fabric(bench->master)->policy->found, "nothing was inherited");
}

static void use_usual_policy(struct bench *bench)
{
    printf("Each host in one tenant\n");
    start_afresh(bench, policy_listing(bench->bed, bench->bed->host_count), "bring-up");
    register_hosts(bench);
    join_tenants(bench, 1);
    lose_core_switch(bench);
    ask_for_paths(bench);
    ask_for_tables(bench);
    run_lists(bench);
    replace_nodes(bench);
}

static void use_largest_policy(struct bench *bench)
{
    static const char *const commands[] = {"status", "partitions", "config show",
                                           "config rollback"};
    const struct testbed *bed = bench->bed;

    change_to(bench, policy_listing(bed, MEMBERS_IN_LARGEST), "The largest policy");
    apply(bench, policy_listing(bed, MEMBERS_IN_LARGEST + 1), "apply one more member");
    apply_at(bench, bench_standby(bench), policy_listing(bed, MEMBERS_IN_LARGEST + 2),
             "apply at a standby");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        operator_run(bench, NULL, commands[i], "{}");
        finish(bench, commands[i]);
    }
    merge_histories(bench, policy_listing(bed, MEMBERS_IN_LARGEST + 3));
    fail_stores(bench);
}

static void use_open_policy(struct bench *bench)
{
    change_to(bench, policy_opening(TENANTS), "ALL=full in every partition");
    printf("And every host in %d more groups\n", CROWDED_GROUPS);
    join_tenants(bench, CROWDED_GROUPS);
    lose_core_switch(bench);
    ask_for_table(bench, "SA members", SA_MEMBER_RECORD, 0);
    replace_nodes(bench);
    fail_stores(bench);
    merge_histories(bench, policy_opening(TENANTS - 1));
}

static void take_over_running_fabric(struct bench *bench)
{
    printf("A new cluster on the running fabric\n");
    inherit_partitions(bench, "inherits full P_Key tables");
    apply(bench, policy_opening(MIN(MEMBERS_IN_LARGEST / bench->hosts, TENANTS)), "config apply");
    inherit_partitions(bench, "inherits all that fits");
    start_afresh(bench, policy_listing(bench->bed, MEMBERS_IN_LARGEST), "has the largest policy");
}

int main(int argc, char **argv)
{
    struct bench bench = bench_new(argc, argv, keep_own_answers);
    struct testbed *bed = bench.bed;

    for (size_t i = 0; i < bench.switches; i++)
        ib_set(model_switch(bed->model, i)->switch_info, SI_MULTICAST_CAP, MLIDS);
    printf("%zu hosts, %zu switches, %d partitions and as many QoS rules. The longest turn, the\n"
           "master's whole time, and the memory of all three nodes and the model.\n\n",
           bench.hosts, bench.switches, PARTITIONS_MAX);
    printf("  %-26s %10s %10s %10s %10s %10s\n", "", "master ms", "standby ms", "master s",
           "peak MiB", "added MiB");
    meter_settle_heap();
    use_usual_policy(&bench);
    use_largest_policy(&bench);
    use_open_policy(&bench);
    take_over_running_fabric(&bench);
    testbed_free(bed);
    return 0;
}
