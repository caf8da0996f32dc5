#include "smd/features/forwarding/chunks.h"

#include "base/message.h"
#include "proto/election.pb-c.h"
#include "smd/features/forwarding/forward.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/manager/state.h"

#define BATCH_CHUNKS 128

struct chunk_batch {
    Wire__Chunks message;
    Wire__Chunk *list[BATCH_CHUNKS];
    Wire__Chunk chunks[BATCH_CHUNKS];
};

static usec_t *next_request(const struct manager *manager)
{
    return manager->state[FEATURE_FORWARDING];
}

static void send_chunks(struct manager *manager, const char *to, enum channel channel,
                        const struct chunk_id *ids, size_t count)
{
    struct chunk_batch batch = {.message = WIRE__CHUNKS__INIT};

    for (size_t i = 0; i < count; i++) {
        Wire__Chunk *chunk = batch.list[i] = &batch.chunks[i];

        wire__chunk__init(chunk);
        chunk->switch_guid = ids[i].switch_guid;
        chunk->index = ids[i].index;
        chunk->hash = ids[i].hash;
        if (channel == CHANNEL_CHUNKS)
            chunk->content = to_wire(forwarding_chunk(manager->fabric, ids[i]));
        chunk->has_content = chunk->content.data != NULL;
    }
    batch.message.chunks = batch.list;
    batch.message.n_chunks = count;
    manager_send(manager, to, channel, &batch.message.base);
}

static struct chunk_id id_of(const Wire__Chunk *chunk)
{
    return (struct chunk_id){chunk->switch_guid, chunk->hash, chunk->index};
}

static void on_request(struct manager *manager, const char *from, struct bytes content)
{
    Wire__Chunks *message = wire__chunks__unpack(NULL, content.size, content.data);
    struct chunk_id ids[BATCH_CHUNKS];

    if (!message)
        return;

    size_t count = MIN(message->n_chunks, BATCH_CHUNKS);
    for (size_t i = 0; i < count; i++)
        ids[i] = id_of(message->chunks[i]);
    wire__chunks__free_unpacked(message, NULL);
    send_chunks(manager, from, CHANNEL_CHUNKS, ids, count);
}

static void on_answer(struct manager *manager, struct bytes content)
{
    Wire__Chunks *message = wire__chunks__unpack(NULL, content.size, content.data);
    bool filled = false;

    if (!message)
        return;
    for (size_t i = 0; i < message->n_chunks && !elect_is_master(manager->elect); i++)
        filled |= forwarding_fill(manager->fabric, id_of(message->chunks[i]),
                                  from_wire(message->chunks[i]->content));
    wire__chunks__free_unpacked(message, NULL);
    /* If the master had none of them, it has moved on or is still reading them back. */
    *next_request(manager) = manager->now + (filled ? 0 : timeout_of(manager) / 10);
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
    if (channel == CHANNEL_CHUNKS_WANTED)
        on_request(manager, from, content);
    else if (channel == CHANNEL_CHUNKS)
        on_answer(manager, content);
}

static void add_facts(const struct manager *manager, struct elect_facts *facts)
{
    facts->has_tables = facts->has_tables && forwarding_missing(manager->fabric, NULL, 0) == 0;
}

static void take_over(struct manager *manager)
{
    if (elect_succeeds_foreign(manager->elect))
        forward_disown_routes(manager->fabric);
}

const struct manager_feature forwarding_manager = {
    .state_size = sizeof(usec_t),
    .add_facts = add_facts,
    .step = step,
    .take_over = take_over,
    .receive = receive,
};
