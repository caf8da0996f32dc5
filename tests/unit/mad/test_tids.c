/* The election shares its port with the sweep, `verify` and drills, for years on end. */
#include "smd/elect/watch.h"
#include "smd/mad/tids.h"
#include "tests/support/sweep_rig.h"

static void check_tid(void *context, const struct mad_address *to UNUSED, const uint8_t *mad,
                      size_t size UNUSED, unsigned timeout_ms UNUSED)
{
    ++*(unsigned *)context;
    assert_true(tid_is_in(TIDS_ELECTION, ib_get(mad, MAD_TID_LOW)));
}

static void the_elections_tids_stay_in_their_range(void **state)
{
    struct sweep_rig *rig = *state;

    for (uint64_t count = 1 << 28; count <= UINT64_C(1) << 32; count += 1 << 28) {
        struct watch watch = {.next_tid = (uint32_t)(count - 1)};
        unsigned sent = 0;

        watch_init(&watch, 0, (struct mad_sender){.context = &sent, .send = check_tid}, rig->fabric,
                   (struct local_port){.guid = 1, .number = 1});
        watch_step(&watch, SECOND, SECOND, 0);
        assert_int_equal(sent, 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_elections_tids_stay_in_their_range),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
