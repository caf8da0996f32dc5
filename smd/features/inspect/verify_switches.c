/*
 * For `smctl verify`: reads switches' tables through this node's own port, and compares them with
 * its replica. It shares nothing with the code that writes them, and so works on a standby too.
 */
#include "base/bits.h"
#include "smd/config/policy.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/forwarding/table_commands.h"
#include "smd/features/forwarding/trees.h"
#include "smd/mad/requests.h"

/* Switches that are read side by side, each with one SMP on the wire. */
#define READINGS_MAX 8

struct differences {
    size_t count;
    struct phrase first;
};

/* Step 0 reads SwitchInfo. Then come the unicast blocks, and each position of multicast blocks. */
struct reading {
    uint64_t guid; /* 0 while idle */
    unsigned step, lft_blocks, mft_blocks, positions;
    struct smp_request request; /* with the M_Key that last worked */
    bool rereading;

    uint8_t *found;
    unsigned top;
    struct differences differences;
};

struct readback {
    struct reading readings[READINGS_MAX];
    size_t started;
};

static struct phrase exit_name(uint8_t port)
{
    return port == LFT_NO_PORT ? phrase_of("no port") : phrase_of("port %u", port);
}

static struct name holder_name(const struct fabric *fabric, unsigned lid)
{
    const struct port *port = topology_port_by_lid(fabric->topology, (uint16_t)lid);

    return port ? node_name(fabric->policy, port->node) : (struct name){"unused"};
}

/* A switch drops what lies above its LinearFDBTop, whatever the table says. */
static void compare_unicast(const struct fabric *fabric, struct reading *reading,
                            const uint8_t *data, struct differences *found)
{
    const struct lft_record *record = forwarding_record(fabric, reading->guid);
    const struct lft *wanted = forwarding_table(fabric, reading->guid);
    unsigned block = reading->request.modifier;
    bool settled = record && !bit_test(record->unsettled, block) &&
                   !(forwarding_missing_of(fabric, reading->guid) >> block / CHUNK_BLOCKS & 1);

    for (unsigned i = 0, lid = block * LIDS_PER_BLOCK; i < LIDS_PER_BLOCK; i++, lid++) {
        uint8_t port = lid <= reading->top ? data[i] : LFT_NO_PORT;

        reading->found[lid] = port;
        if (settled && lid && port != lft_port(wanted, (uint16_t)lid) && !found->count++)
            found->first = phrase_of("LID %u (%s) goes to %s, and should go to %s", lid,
                                     holder_name(fabric, lid).text, exit_name(port).text,
                                     exit_name(lft_port(wanted, (uint16_t)lid)).text);
    }
}

static bool trees_are_settled(const struct fabric *fabric, uint64_t guid, unsigned block)
{
    const struct unsettled_trees *unsettled = trees_unsettled(fabric);

    for (size_t i = 0; bit_test(unsettled->blocks, block) && i < unsettled->switch_count; i++)
        if (unsettled->switches[i] == guid)
            return false;
    return true;
}

static void compare_multicast(const struct fabric *fabric, const struct reading *reading,
                              const uint8_t *data, struct differences *found)
{
    unsigned row = reading->step - 1 - reading->lft_blocks;
    unsigned block = row / reading->positions, position = row % reading->positions;
    uint8_t wanted[SMP_DATA_SIZE];

    trees_block(fabric, reading->guid, block, position, wanted);
    if (!memcmp(wanted, data, sizeof(wanted)) || !trees_are_settled(fabric, reading->guid, block))
        return;
    for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++) {
        uint64_t mask = ib_get(data, MFT_ENTRY(i)), wrong = mask ^ ib_get(wanted, MFT_ENTRY(i));

        if (wrong && !found->count++)
            found->first = phrase_of(
                "MLID 0x%04x %s port %u", LID_MULTICAST_MIN + block * MLIDS_PER_BLOCK + i,
                mask >> __builtin_ctzll(wrong) & 1 ? "should not go to" : "does not go to",
                position * PORTS_PER_POSITION + __builtin_ctzll(wrong));
    }
}

/* With a `failure`, there is no table. */
static void finish(struct call *call, struct reading *reading, const char *failure)
{
    json_t *row = json_object();

    put(row, "guid", json_hex(reading->guid));
    put_text(row, "failure", failure);
    put_number(row, "differences", reading->differences.count);
    put_text(row, "first", reading->differences.first.text);
    if (!failure)
        put(row, "unicast",
            json_bytes(reading->found, (size_t)reading->lft_blocks * LIDS_PER_BLOCK));
    call_part(call, json_pack("{s:[o]}", "tables", row));
    free(reading->found);
    *reading = (struct reading){0};
}

static mad_callback on_answer;

static void read_step(struct call *call, struct reading *reading)
{
    struct smp_request *request = &reading->request;
    unsigned row = reading->step - 1 - reading->lft_blocks;

    if (reading->step == 0) {
        request->attribute = ATTR_SWITCH_INFO;
    } else if (reading->step <= reading->lft_blocks) {
        request->attribute = ATTR_LFT;
        request->modifier = reading->step - 1;
    } else if (row < reading->mft_blocks * reading->positions) {
        request->attribute = ATTR_MFT;
        request->modifier = MFT_MODIFIER(row / reading->positions, row % reading->positions);
    } else {
        finish(call, reading, NULL);
        return;
    }
    requests_send(call->sm->requests, call->now,
                  &(struct mad_request){
                      .smp = *request,
                      .fallback = M_KEY_UNTIL_ANSWERED,
                      .timeout = call->fabric->policy->transaction_timeout * MSEC,
                      .retries = call->fabric->policy->transaction_retries,
                      .owner = call,
                      .callback = on_answer,
                      .context = call,
                      .tag = (uint64_t)(reading - ((struct readback *)call->state)->readings),
                  });
}

static void take_answer(struct call *call, struct reading *reading, const uint8_t *data)
{
    struct differences found = {0};

    if (reading->request.attribute == ATTR_SWITCH_INFO)
        reading->top = (unsigned)ib_get(data, SI_LINEAR_TOP);
    else if (reading->request.attribute == ATTR_LFT)
        compare_unicast(call->fabric, reading, data, &found);
    else
        compare_multicast(call->fabric, reading, data, &found);

    /* The master may have written the block while the answer was on its way. */
    reading->rereading = found.count && !reading->rereading;
    if (!reading->rereading) {
        if (!reading->differences.count)
            reading->differences.first = found.first;
        reading->differences.count += found.count;
        reading->step++;
    }
    read_step(call, reading);
}

static void on_answer(void *context, const struct mad_result *result)
{
    struct call *call = context;
    struct reading *reading = &((struct readback *)call->state)->readings[result->tag];

    call->now = result->now;
    reading->request.m_key = result->request->m_key;
    if (result->outcome == MAD_ANSWERED)
        take_answer(call, reading, result->data);
    else
        finish(call, reading,
               result->outcome == MAD_LOST ? "it does not answer"
                                           : "it refuses to show its tables");
}

/* A switch without MulticastFDBTop also forwards by the blocks that no group uses. */
static unsigned mft_blocks_in_force(const struct fabric *fabric, const struct node *node)
{
    unsigned capacity = (unsigned)ib_get(node->switch_info, SI_MULTICAST_CAP);
    unsigned blocks = MIN((capacity + MLIDS_PER_BLOCK - 1) / MLIDS_PER_BLOCK, MFT_BLOCKS_MAX);

    if (forwarding_settings(fabric->policy)->use_mfttop &&
        (port_capabilities(node->ports) & CAP_MULTICAST_TOP))
        return MIN(blocks, trees_block_count(fabric));
    return blocks;
}

static void start(struct call *call, struct reading *reading, const struct node *node)
{
    const struct fabric *fabric = call->fabric;
    const struct lft_record *record = forwarding_record(fabric, node->guid);
    unsigned lids = MIN(record ? record->lid_count : 0, ib_get(node->switch_info, SI_LINEAR_CAP));

    *reading = (struct reading){
        .guid = node->guid,
        .lft_blocks = (lids + LIDS_PER_BLOCK - 1) / LIDS_PER_BLOCK,
        .mft_blocks = mft_blocks_in_force(fabric, node),
        .positions = mft_position_count(node),
        .request = {.method = METHOD_GET, .m_key = fabric->policy->m_key},
    };
    reading->found = xcalloc(reading->lft_blocks, LIDS_PER_BLOCK);

    const struct port *own = topology_port(fabric->topology, call->status->self->port_guid);
    if (!own || !call->sm)
        call_fail(call, "node %s has no port in the subnet; verify on another",
                  call->status->self->name);
    else if (!topology_find_path(fabric->topology, own, node->ports, NULL, &reading->request.path))
        finish(call, reading, "no directed route leads to it");
    else
        read_step(call, reading);
}

static void run(struct call *call)
{
    struct readback *readback = call->state;
    unsigned limit = call->fabric->policy->max_wire_smps, active = 0;
    struct reading *idle = NULL;

    if (!check_switch_list(call))
        return;
    for (struct reading *each = readback->readings; each < readback->readings + READINGS_MAX;
         each++) {
        active += each->guid != 0;
        idle = each->guid ? idle : each;
    }
    if (readback->started == listed_switch_count(call)) {
        if (!active)
            finish_with_version(call);
    } else if (idle && (!limit || active < limit)) {
        /* One a round, since finding a route takes a search of the whole fabric. */
        const struct node *node = listed_switch(call, readback->started++);

        if (node)
            start(call, idle, node);
    }
}

static void release(void *state)
{
    struct readback *readback = state;

    for (size_t i = 0; i < READINGS_MAX; i++)
        free(readback->readings[i].found);
}

const struct command verify_switches_command = {
    .name = "verify switches",
    .run = run,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct readback),
    .release = release,
};
