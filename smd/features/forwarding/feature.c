/*
 * Forwarding: the switches' unicast and multicast tables. Unicast ones travel beside the log: a
 * standby pulls the chunks whose hashes it has but whose bytes it lacks, one batch at a time, so
 * that they never hold up a promise or a heartbeat.
 */
#include "smd/features/feature.h"
#include "base/message.h"
#include "proto/election.pb-c.h"
#include "replica/times.h"
#include "smd/features/forwarding/detours.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/phases.h"
#include "smd/features/forwarding/sa_records.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/forwarding/table_commands.h"
#include "smd/features/forwarding/trees.h"
#include "smd/manager/state.h"

#define BATCH_CHUNKS 128

static usec_t *next_request(const struct manager *manager)
{
    return manager->state[FEATURE_FORWARDING];
}

static void send_chunks(struct manager *manager, const char *to, enum channel channel,
                        const struct chunk_id *ids, size_t count)
{
    Wire__Chunks message = WIRE__CHUNKS__INIT;
    Wire__Chunk chunks[BATCH_CHUNKS], *list[BATCH_CHUNKS];

    for (size_t i = 0; i < count; i++) {
        Wire__Chunk *chunk = list[i] = &chunks[i];

        wire__chunk__init(chunk);
        chunk->switch_guid = ids[i].switch_guid;
        chunk->index = ids[i].index;
        chunk->hash = ids[i].hash;
        if (channel == CHANNEL_CHUNKS)
            chunk->content = to_wire(forwarding_chunk(manager->fabric, ids[i]));
        chunk->has_content = chunk->content.data != NULL;
    }
    message.chunks = list;
    message.n_chunks = count;
    manager_send(manager, to, channel, &message.base);
}

static usec_t step(struct manager *manager)
{
    const struct peer *leader = elect_leader(manager->elect, NULL);
    struct chunk_id ids[BATCH_CHUNKS];

    if (!leader || manager->facts.has_tables || manager->facts.installing)
        return NEVER;
    if (manager->now >= *next_request(manager)) {
        size_t missing = forwarding_missing(manager->fabric, ids, BATCH_CHUNKS);

        send_chunks(manager, leader->name, CHANNEL_CHUNKS_WANTED, ids, MIN(missing, BATCH_CHUNKS));
        *next_request(manager) = manager->now + timeout_of(manager);
    }
    return *next_request(manager);
}

static void receive(struct manager *manager, const char *from, enum channel channel,
                    struct bytes content)
{
    bool is_ours = channel == CHANNEL_CHUNKS_WANTED || channel == CHANNEL_CHUNKS, filled = false;
    Wire__Chunks *message = is_ours ? wire__chunks__unpack(NULL, content.size, content.data) : NULL;
    struct chunk_id ids[BATCH_CHUNKS];

    if (!message)
        return;

    size_t count = MIN(message->n_chunks, BATCH_CHUNKS);
    for (size_t i = 0; i < count; i++) {
        const Wire__Chunk *chunk = message->chunks[i];

        ids[i] = (struct chunk_id){chunk->switch_guid, chunk->hash, chunk->index};
        if (channel == CHANNEL_CHUNKS && !elect_is_master(manager->elect))
            filled |= forwarding_fill(manager->fabric, ids[i], from_wire(chunk->content));
    }
    wire__chunks__free_unpacked(message, NULL);
    if (channel == CHANNEL_CHUNKS_WANTED)
        send_chunks(manager, from, CHANNEL_CHUNKS, ids, count);
    else /* if the master had none of them, it has moved on or is still reading them back */
        *next_request(manager) =
            manager->now + (filled ? 0 : failover_time(timeout_of(manager), TIME_CHUNKS_RETRY));
}

static void add_facts(const struct manager *manager, struct elect_facts *facts)
{
    facts->has_tables = facts->has_tables && forwarding_missing(manager->fabric, NULL, 0) == 0;
}

/* If another manager has had the fabric, the next routing adopts what it finds. */
static void take_over(struct manager *manager)
{
    if (!elect_succeeds_foreign(manager->elect) || !forwarding_routing(manager->fabric))
        return;

    State__Routing routing = *forwarding_routing(manager->fabric);
    routing.graph = 0;
    routing.memory.len = 0;
    fabric_put(manager->fabric, &routing_table, NULL, &routing.base);
}

static const struct manager_feature forwarding_manager = {
    .state_size = sizeof(usec_t),
    .add_facts = add_facts,
    .step = step,
    .take_over = take_over,
    .receive = receive,
};

const struct feature forwarding_feature = {
    .keys = forwarding_keys,
    .files = LIST_OF(policy_file, &roots_file, &routes_file),
    .tables = LIST_OF(table, &lfts_table, &routing_table, &trees_table, &unsettled_trees_table),
    .sa = &forwarding_sa,
    .control = &forwarding_control,
    .manager = &forwarding_manager,
    .discovery = &forwarding_discovery,
    .program = &forwarding_program,
    .state_size = sizeof(struct forwarding_state),
    .close = forwarding_close,
};
