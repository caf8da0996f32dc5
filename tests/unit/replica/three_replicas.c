#include "tests/unit/replica/three_replicas.h"

#include <utlist.h>

static const char *const names[NODES] = {"a", "b", "c"};

static const uint8_t table_formats[UINT8_MAX + 1];

struct letter {
    int to;
    struct bytes content;
    struct letter *prev, *next;
};

static struct bytes text(const char *string)
{
    return (struct bytes){(const uint8_t *)string, string ? strlen(string) : 0};
}

static void post(void *context, const char *peer, struct bytes message)
{
    struct replica_node *node = context;
    int to = peer[0] - 'a';

    if (node->cut_off || node->replicas->nodes[to].cut_off || node->replicas->nodes[to].deaf) {
        bytes_free(message);
        return;
    }

    struct letter *letter = xcalloc(1, sizeof(*letter));
    letter->to = to;
    letter->content = message;
    if (node->rewrite)
        letter->content = node->rewrite(letter->content);
    DL_APPEND(node->replicas->letters, letter);
}

static void write_batch(void *context, struct batch *batch)
{
    struct replica_node *node = context;

    assert_null(node->writing);
    node->writing = batch;
}

static bool apply(void *context, struct bytes key, struct bytes value)
{
    struct replica_node *node = context;

    if (key.data[0] == (uint8_t)node->refuses)
        return false;
    record_set_put(&node->state, key, value, 0);
    return true;
}

static void replaced(void *context)
{
    ((struct replica_node *)context)->snapshots++;
}

static bool merges(void *context UNUSED, struct bytes key)
{
    return key.data[0] == 's';
}

static void diverged(void *context, const char *peer UNUSED)
{
    ((struct replica_node *)context)->divergences++;
}

static void merge(void *context, struct bytes key, struct bytes value)
{
    struct journal journal = replica_journal(((struct replica_node *)context)->replica);

    journal.write(journal.context, key, value);
}

static bool prepare_merge(void *context, struct bytes key UNUSED, struct bytes value UNUSED)
{
    return !((struct replica_node *)context)->puts_off_merges;
}

static void stop(struct replica_node *node)
{
    replica_free(node->replica);
    alarms_free(&node->alarms);
    batch_free(node->writing);
    record_set_clear(&node->state);
    node->writing = NULL;
}

void replicas_restart(struct three_replicas *replicas, int index)
{
    struct replica_node *node = &replicas->nodes[index];
    struct replica_hooks hooks = {node,     post,  write_batch, apply, replaced,     merges,
                                  diverged, merge, NULL,        NULL,  prepare_merge};
    struct replica_settings settings = {.name = names[index],
                                        .seed = ++replicas->seed,
                                        .timeout = TIMEOUT,
                                        .alarms = &node->alarms,
                                        .newest_format = 1,
                                        .table_formats = table_formats};

    stop(node);
    node->replicas = replicas;
    node->replica = replica_new(&settings, &hooks);
    for (const struct record *record = node->disk.first; record; record = record->next)
        assert_true(replica_load(node->replica, record->key, record->value));
    replica_set_members(node->replica, names, NODES);
    for (int peer = 0; peer < NODES; peer++)
        replica_on_link(node->replica, replicas->now, names[peer], 0, LINK_UP);
}

static void finish_write(struct replica_node *node)
{
    struct batch *batch = node->writing;

    if (!batch || node->disk_hangs)
        return;
    if (batch->replace && !node->disk_fails)
        record_set_clear(&node->disk);
    for (size_t i = 0; i < batch->count && !node->disk_fails; i++)
        record_set_put(&node->disk, batch->changes[i].key, batch->changes[i].value, 0);
    batch_free(batch);
    node->writing = NULL;
    replica_on_written(node->replica, node->replicas->now, node->disk_fails ? "no space" : NULL);
}

static void deliver(struct three_replicas *replicas, bool really)
{
    struct letter *letters = replicas->letters, *letter, *next;

    replicas->letters = NULL;
    DL_FOREACH_SAFE (letters, letter, next) {
        if (really)
            replica_receive(replicas->nodes[letter->to].replica, replicas->now, 0, letter->content);
        bytes_free(letter->content);
        free(letter);
    }
}

void replicas_run(struct three_replicas *replicas, usec_t duration)
{
    for (usec_t end = replicas->now + duration; replicas->now < end; replicas->now += MSEC) {
        deliver(replicas, true);
        for (struct replica_node *node = replicas->nodes; node < replicas->nodes + NODES; node++) {
            finish_write(node);
            replica_update(node->replica, replicas->now);
            replica_flush(node->replica, replicas->now);
        }
    }
}

/* It waits for a heartbeat first, from which the follower learns the epoch. */
void replicas_follow(struct three_replicas *replicas, int node, int master)
{
    struct replica *replica = replicas->nodes[node].replica;
    size_t slot = (size_t)replica_slot_of(replica, names[master]);

    for (int i = 0;
         replica_peer(replica, slot)->leads != replicas->nodes[master].replica->leader.epoch; i++) {
        assert_true(i < 1000);
        replicas_run(replicas, MSEC);
    }
    replica_follow(replica, replicas->now, slot);
    replicas_run(replicas, 50 * MSEC);
}

int replicas_setup(void **state)
{
    struct three_replicas *replicas = xcalloc(1, sizeof(*replicas));

    for (int node = 0; node < NODES; node++)
        replicas_restart(replicas, node);
    replica_lead(replicas->nodes[A].replica, replicas->now, false);
    replicas_follow(replicas, B, A);
    replicas_follow(replicas, C, A);
    *state = replicas;
    return 0;
}

int replicas_teardown(void **state)
{
    struct three_replicas *replicas = *state;

    deliver(replicas, false);
    for (int node = 0; node < NODES; node++) {
        stop(&replicas->nodes[node]);
        record_set_clear(&replicas->nodes[node].disk);
    }
    free(replicas);
    return 0;
}

uint64_t replicas_put(struct three_replicas *replicas, int node, const char *key, const char *value)
{
    struct journal journal = replica_journal(replicas->nodes[node].replica);

    journal.write(journal.context, text(key), text(value));
    return journal_mark(&journal);
}

bool replicas_committed(struct three_replicas *replicas, int node, uint64_t mark)
{
    struct journal journal = replica_journal(replicas->nodes[node].replica);

    return journal_committed(&journal, mark);
}

bool replicas_has(const struct three_replicas *replicas, int node, const char *key)
{
    return record_set_find(&replicas->nodes[node].state, text(key));
}

bool replicas_is_leased(const struct three_replicas *replicas, int node)
{
    return replicas->now < replica_lease_end(replicas->nodes[node].replica);
}

void replicas_assert_same(const struct three_replicas *replicas, int a, int b)
{
    const struct replica_node *one = &replicas->nodes[a], *other = &replicas->nodes[b];

    assert_true(position_equal(one->replica->history.last, other->replica->history.last));
    assert_int_equal(one->state.digest, other->state.digest);
    assert_int_equal(one->state.digest, replica_digest(other->replica));
    assert_int_equal(one->disk.digest, other->disk.digest);
}
