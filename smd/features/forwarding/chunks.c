/*
 * Forwarding tables travel beside the log. A standby pulls the chunks whose hashes it has but whose
 * bytes it lacks, one batch at a time, so that they never hold up a promise or a heartbeat.
 */
#include "base/message.h"
#include "proto/election.pb-c.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/manager/internal.h"

#define BATCH_CHUNKS 128

struct chunk_batch {
    Wire__Chunks message;
    Wire__Chunk *list[BATCH_CHUNKS];
    Wire__Chunk chunks[BATCH_CHUNKS];
};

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

    struct bytes packed = message_pack(&batch.message.base);
    replica_send(manager->replica, to, channel, packed);
    bytes_free(packed);
}

static struct chunk_id id_of(const Wire__Chunk *chunk)
{
    return (struct chunk_id){chunk->switch_guid, chunk->hash, chunk->index};
}

void chunks_on_request(struct manager *manager, const char *from, struct bytes content)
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

void chunks_on_answer(struct manager *manager, struct bytes content)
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
    manager->next_chunk_request = manager->now + (filled ? 0 : timeout_of(manager) / 10);
}

usec_t chunks_step(struct manager *manager)
{
    const struct peer *leader = elect_leader(manager->elect, NULL);
    struct chunk_id ids[BATCH_CHUNKS];

    if (!leader || manager->facts.has_tables || manager->facts.installing)
        return NEVER;
    if (manager->now >= manager->next_chunk_request) {
        size_t missing = forwarding_missing(manager->fabric, ids, BATCH_CHUNKS);

        send_chunks(manager, leader->name, CHANNEL_CHUNKS_WANTED, ids, MIN(missing, BATCH_CHUNKS));
        manager->next_chunk_request = manager->now + timeout_of(manager);
    }
    return manager->next_chunk_request;
}
