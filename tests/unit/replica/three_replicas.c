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
    struct trio_node *node = context;
    int to = peer[0] - 'a';

    if (node->cut_off || node->trio->nodes[to].cut_off || node->trio->nodes[to].deaf) {
        bytes_free(message);
        return;
    }

    struct letter *letter = xcalloc(1, sizeof(*letter));
    letter->to = to;
    letter->content = message;
    if (node->rewrite)
        letter->content = node->rewrite(letter->content);
    DL_APPEND(node->trio->letters, letter);
}

static void write_batch(void *context, struct batch *batch)
{
    struct trio_node *node = context;

    assert_null(node->writing);
    node->writing = batch;
}

static bool apply(void *context, struct bytes key, struct bytes value)
{
    struct trio_node *node = context;

    if (key.data[0] == (uint8_t)node->refuses)
        return false;
    record_set_put(&node->state, key, value, 0);
    return true;
}

static void replaced(void *context)
{
    ((struct trio_node *)context)->snapshots++;
}

static bool merges(void *context UNUSED, struct bytes key)
{
    return key.data[0] == 's';
}

static void diverged(void *context, const char *peer UNUSED)
{
    ((struct trio_node *)context)->divergences++;
}

static void merge(void *context, struct bytes key, struct bytes value)
{
    struct journal journal = replica_journal(((struct trio_node *)context)->replica);

    journal.write(journal.context, key, value);
}

static bool prepare_merge(void *context, struct bytes key UNUSED, struct bytes value UNUSED)
{
    return !((struct trio_node *)context)->puts_off_merges;
}

static void stop(struct trio_node *node)
{
    replica_free(node->replica);
    alarms_free(&node->alarms);
    batch_free(node->writing);
    record_set_clear(&node->state);
    node->writing = NULL;
}

void trio_restart(struct trio *trio, int index)
{
    struct trio_node *node = &trio->nodes[index];
    struct replica_hooks hooks = {node,     post,  write_batch, apply, replaced,     merges,
                                  diverged, merge, NULL,        NULL,  prepare_merge};
    struct replica_settings settings = {.name = names[index],
                                        .seed = ++trio->seed,
                                        .timeout = TIMEOUT,
                                        .alarms = &node->alarms,
                                        .newest_format = 1,
                                        .table_formats = table_formats};

    stop(node);
    node->trio = trio;
    node->replica = replica_new(&settings, &hooks);
    for (const struct record *record = node->disk.first; record; record = record->next)
        assert_true(replica_load(node->replica, record->key, record->value));
    replica_set_members(node->replica, names, NODES);
    for (int peer = 0; peer < NODES; peer++)
        replica_on_link(node->replica, trio->now, names[peer], LINK_UP);
}

static void finish_write(struct trio_node *node)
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
    replica_on_written(node->replica, node->trio->now, node->disk_fails ? "no space" : NULL);
}

static void deliver(struct trio *trio, bool really)
{
    struct letter *letters = trio->letters, *letter, *next;

    trio->letters = NULL;
    DL_FOREACH_SAFE (letters, letter, next) {
        if (really)
            replica_receive(trio->nodes[letter->to].replica, trio->now, letter->content);
        bytes_free(letter->content);
        free(letter);
    }
}

void trio_run(struct trio *trio, usec_t duration)
{
    for (usec_t end = trio->now + duration; trio->now < end; trio->now += MSEC) {
        deliver(trio, true);
        for (struct trio_node *node = trio->nodes; node < trio->nodes + NODES; node++) {
            finish_write(node);
            replica_update(node->replica, trio->now);
            replica_flush(node->replica, trio->now);
        }
    }
}

/* It waits for a heartbeat first, from which the follower learns the epoch. */
void trio_follow(struct trio *trio, int node, int master)
{
    struct replica *replica = trio->nodes[node].replica;
    size_t slot = (size_t)replica_slot_of(replica, names[master]);

    for (int i = 0; replica_peer(replica, slot)->leads != trio->nodes[master].replica->leader.epoch;
         i++) {
        assert_true(i < 1000);
        trio_run(trio, MSEC);
    }
    replica_follow(replica, trio->now, slot);
    trio_run(trio, 50 * MSEC);
}

int trio_setup(void **state)
{
    struct trio *trio = xcalloc(1, sizeof(*trio));

    for (int node = 0; node < NODES; node++)
        trio_restart(trio, node);
    replica_lead(trio->nodes[A].replica, trio->now, false);
    trio_follow(trio, B, A);
    trio_follow(trio, C, A);
    *state = trio;
    return 0;
}

int trio_teardown(void **state)
{
    struct trio *trio = *state;

    deliver(trio, false);
    for (int node = 0; node < NODES; node++) {
        stop(&trio->nodes[node]);
        record_set_clear(&trio->nodes[node].disk);
    }
    free(trio);
    return 0;
}

uint64_t trio_put(struct trio *trio, int node, const char *key, const char *value)
{
    struct journal journal = replica_journal(trio->nodes[node].replica);

    journal.write(journal.context, text(key), text(value));
    return journal_mark(&journal);
}

bool trio_committed(struct trio *trio, int node, uint64_t mark)
{
    struct journal journal = replica_journal(trio->nodes[node].replica);

    return journal_committed(&journal, mark);
}

bool trio_has(const struct trio *trio, int node, const char *key)
{
    return record_set_find(&trio->nodes[node].state, text(key));
}

bool trio_is_leased(const struct trio *trio, int node)
{
    return trio->now < replica_lease_end(trio->nodes[node].replica);
}

void trio_assert_same(const struct trio *trio, int a, int b)
{
    const struct trio_node *one = &trio->nodes[a], *other = &trio->nodes[b];

    assert_true(position_equal(one->replica->history.last, other->replica->history.last));
    assert_int_equal(one->state.digest, other->state.digest);
    assert_int_equal(one->state.digest, replica_digest(other->replica));
    assert_int_equal(one->disk.digest, other->disk.digest);
}
