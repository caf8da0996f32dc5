/* A feature can add GUIDs that have P_Keys of their own, and the SA judges them by those. */
#include <stdio.h>

#include "tests/cluster/sa/sa_cluster.h"

#define FURTHER_GUID UINT64_C(0x0002c90300aa0001)

static uint64_t owner_guid;

static struct guid_owner owner_of(const struct fabric *fabric UNUSED, uint64_t guid)
{
    static const uint16_t pkeys[] = {PKEY_FULL | 0x10, PKEY_DEFAULT};

    return guid == FURTHER_GUID ? (struct guid_owner){owner_guid, {pkeys, COUNT_OF(pkeys)}}
                                : (struct guid_owner){0};
}

/* The linker takes this in place of the drill, which these tests do not need. */
const struct feature drill_feature = {.sa = &(const struct sa_extension){.owner_of = owner_of}};

/* The further GUID is in partition 0x10, behind a port that is in 0x20. */
static void start(void)
{
    struct model *model = small_tree();
    char text[256];

    /* The switch port's table would otherwise have to hold the further GUID's P_Keys too. */
    snprintf(text, sizeof(text),
             "Default=0x7fff, ipoib: ALL=limited; a=0x10, ipoib: %" PRIu64 "=full;"
             "b=0x20, ipoib, defmember=full: %" PRIu64 ", %" PRIu64 ";",
             host_port(model, 0)->guid, host_port(model, 4)->guid, host_port(model, 5)->guid);
    sa_cluster_start(model, (struct sa_cluster_policy){"part_enforce off", text, NULL});
    owner_guid = host(4)->port->guid;
}

static uint16_t ask_path(size_t from, uint64_t to, uint16_t pkey)
{
    struct question question = path_question(host(from), host(4)->port, IPOIB_PATH);

    put_gid(question.record, PR_DGID, to);
    ib_set(question.record, PR_PKEY, PKEY_FULL | pkey);
    return ask(host(from), &question);
}

static void a_path_to_a_further_guid_needs_one_of_its_own_pkeys(void **state UNUSED)
{
    start();
    assert_int_equal(ask_path(0, FURTHER_GUID, 0x10), SA_OK);
    assert_int_equal(got(host(0), PR_DLID), lid_of(host(4)));
    assert_int_equal(ask_path(0, owner_guid, 0x10), SA_NO_RECORDS);
    assert_int_equal(ask_path(5, FURTHER_GUID, 0x20), SA_NO_RECORDS);
    assert_int_equal(ask_path(5, owner_guid, 0x20), SA_OK);
}

static void a_further_guid_joins_only_the_groups_of_its_own_partitions(void **state UNUSED)
{
    start();
    for (uint16_t pkey = 0x10; pkey <= 0x20; pkey += 0x10) {
        struct question join = broadcast_question(host(4), PKEY_FULL | pkey);

        put_gid(join.record, MC_PORT_GID, FURTHER_GUID);
        assert_int_equal(ask(host(4), &join), pkey == 0x10 ? SA_OK : SA_INVALID);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(a_path_to_a_further_guid_needs_one_of_its_own_pkeys),
        SA_TEST(a_further_guid_joins_only_the_groups_of_its_own_partitions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
