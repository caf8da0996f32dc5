/* The replicated tables by themselves: chunks, and records from a damaged peer or store. */
#include "proto/forwarding.pb-c.h"
#include "smd/config/policy.h"
#include "tests/unit/features/forwarding/forwarder_rig.h"

#define GUID 7

struct pair {
    struct policy *policy;
    struct fabric *master, *standby;
};

static void write_to_both(void *context, struct bytes key, struct bytes value)
{
    struct pair *pair = context;

    assert_true(fabric_apply(pair->master, key, value));
    assert_true(fabric_apply(pair->standby, key, value));
}

static int set_up(void **state)
{
    struct pair *pair = xcalloc(1, sizeof(*pair));

    pair->policy = policy_default();
    pair->master = fabric_new(pair->policy);
    pair->standby = fabric_new(pair->policy);
    pair->master->journal = (struct journal){.context = pair, .write = write_to_both};
    *state = pair;
    return 0;
}

static int tear_down(void **state)
{
    struct pair *pair = *state;

    fabric_free(pair->master);
    fabric_free(pair->standby);
    policy_free(pair->policy);
    free(pair);
    return 0;
}

/* Every LID leaves by port 1, except LID 5. */
static void put_table(struct pair *pair, uint32_t lid_count, uint8_t port_of_5)
{
    struct lft table = {memset(xcalloc(lid_count, 1), 1, lid_count), lid_count};
    struct lft_store *store = lft_store_new(table.ports);
    struct lft_record record = {.lid_count = lid_count};

    table.ports[5] = port_of_5;
    for (unsigned i = 0; i < lft_chunk_count(lid_count); i++)
        record.hashes[i] = lft_chunk_hash(lft_chunk(&table, i));
    forwarding_put(pair->master, GUID, &record, store, table.ports);
    lft_store_release(store);
}

static size_t copy_chunks(struct pair *pair)
{
    struct chunk_id ids[LFT_CHUNKS_MAX];
    size_t count = forwarding_missing(pair->standby, ids, COUNT_OF(ids));

    for (size_t i = 0; i < count; i++)
        assert_true(forwarding_fill(pair->standby, ids[i], forwarding_chunk(pair->master, ids[i])));
    assert_int_equal(forwarding_missing(pair->standby, NULL, 0), 0);
    return count;
}

static uint8_t standby_port(const struct pair *pair, uint16_t lid)
{
    return lft_port(forwarding_table(pair->standby, GUID), lid);
}

static void only_changed_chunks_travel_and_old_bytes_serve_meanwhile(void **state)
{
    struct pair *pair = *state;

    put_table(pair, 10240, 2);
    assert_int_equal(standby_port(pair, 5), LFT_NO_PORT);
    assert_int_equal(copy_chunks(pair), 3);
    put_table(pair, 10240, 3);
    assert_int_equal(standby_port(pair, 5), 2);
    assert_int_equal(copy_chunks(pair), 1);
    assert_int_equal(standby_port(pair, 5), 3);
    assert_int_equal(standby_port(pair, 10240), LFT_NO_PORT);
}

static void table_that_shrank_and_grew_is_fetched_again(void **state)
{
    struct pair *pair = *state;

    put_table(pair, 10240, 2);
    copy_chunks(pair);
    put_table(pair, 4160, 2);
    put_table(pair, 10240, 2);
    assert_int_equal(copy_chunks(pair), 2);
    assert_int_equal(standby_port(pair, 10239), 1);
}

static void wrong_chunks_are_refused(void **state)
{
    static const uint8_t zeros[128];
    struct pair *pair = *state;
    struct chunk_id id;

    put_table(pair, 128, 2);
    forwarding_missing(pair->standby, &id, 1);
    assert_null(forwarding_chunk(pair->standby, id).data);

    struct bytes good = forwarding_chunk(pair->master, id);
    struct bytes bad = {zeros, sizeof(zeros)};
    assert_false(forwarding_fill(pair->standby, id, bad));
    assert_false(forwarding_fill(pair->standby, id, (struct bytes){good.data, 64}));
    assert_false(
        forwarding_fill(pair->standby, (struct chunk_id){GUID, lft_chunk_hash(bad), 0}, bad));
    assert_false(forwarding_fill(pair->standby, (struct chunk_id){GUID, id.hash, 99}, good));
    assert_false(forwarding_fill(pair->standby, (struct chunk_id){GUID + 1, id.hash, 0}, good));
    assert_null(forwarding_chunk(pair->master, (struct chunk_id){GUID, id.hash, 99}).data);
    assert_int_equal(copy_chunks(pair), 1);
}

static void held_table_does_not_change(void **state)
{
    struct pair *pair = *state;

    put_table(pair, 128, 2);
    copy_chunks(pair);

    struct lft_store *hold = forwarding_hold(pair->standby, GUID);
    struct lft held = *forwarding_table(pair->standby, GUID);
    put_table(pair, 128, 3);
    copy_chunks(pair);
    assert_int_equal(lft_port(&held, 5), 2);
    assert_int_equal(standby_port(pair, 5), 3);
    lft_store_release(hold);
}

static bool applies(struct fabric *fabric, const struct table *table, uint8_t key_start,
                    const ProtobufCMessage *value)
{
    uint8_t key[9] = {table->id, key_start}, packed[256];

    return fabric_apply(fabric, (struct bytes){key, table->key_size + 1},
                        (struct bytes){packed, protobuf_c_message_pack(value, packed)});
}

static void malformed_records_are_refused(void **state)
{
    struct fabric *fabric = ((struct pair *)*state)->standby;
    State__ForwardingTable table = STATE__FORWARDING_TABLE__INIT;
    State__MulticastTree tree = STATE__MULTICAST_TREE__INIT;
    State__UnsettledTrees unsettled = STATE__UNSETTLED_TREES__INIT;
    uint64_t words[13] = {1, 2};
    uint32_t masks[2] = {1, MFT_BLOCKS_MAX};

    table.hashes = words;
    table.n_hashes = 13;
    table.lid_count = 13 * CHUNK_LIDS;
    assert_false(applies(fabric, &lfts_table, 0, &table.base));
    table.lid_count = 64;
    assert_false(applies(fabric, &lfts_table, 0, &table.base));
    table.n_hashes = 1;
    assert_true(applies(fabric, &lfts_table, 0, &table.base));

    assert_false(applies(fabric, &trees_table, 0xc0, &tree.base));
    tree.switches = words;
    tree.masks = masks;
    tree.n_switches = tree.n_masks = 2;
    assert_true(applies(fabric, &trees_table, 0xc0, &tree.base));
    assert_false(applies(fabric, &trees_table, 0xbf, &tree.base));
    words[1] = 1;
    assert_false(applies(fabric, &trees_table, 0xc0, &tree.base));
    assert_int_equal(trees_find(fabric, 0xc000)->switches[1], 2);

    unsettled.blocks = masks;
    unsettled.n_blocks = 2;
    assert_false(applies(fabric, &unsettled_trees_table, 0, &unsettled.base));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_changed_chunks_travel_and_old_bytes_serve_meanwhile),
        TEST(table_that_shrank_and_grew_is_fetched_again),
        TEST(wrong_chunks_are_refused),
        TEST(held_table_does_not_change),
        TEST(malformed_records_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
