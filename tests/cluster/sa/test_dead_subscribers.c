/* Reports, under a kernel that awaits only 16 answers for an agent and queues further requests. */
#include "tests/cluster/sa/sa_cluster.h"
#include "tests/model/internal.h"

#define SUBSCRIBERS 60
#define KERNEL_LIMIT 16

static unsigned awaited_reports(const struct machine *machine)
{
    unsigned count = 0;

    for (const struct model_packet *each = machine->agent->pending; each; each = each->next)
        count += ib_get(each->data, MAD_CLASS) == CLASS_SA;
    return count;
}

static void check_limit(struct machine *machine)
{
    if (machine->agent && awaited_reports(machine) > KERNEL_LIMIT)
        testbed_break(bed, "the kernel would queue a Report");
}

static void create_group(unsigned number)
{
    struct question question = join_question(host(0), number, JOIN_FULL);

    assert_int_equal(ask(host(0), &question), SA_OK);
}

static void dead_subscribers_do_not_fill_the_kernels_queue(void **state UNUSED)
{
    struct model *model = model_new(1);
    struct question question = subscription_question(TRAP_GROUP_CREATED);

    model_build_star(model, SUBSCRIBERS + 2);
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    for (size_t i = 0; i < SUBSCRIBERS; i++) {
        assert_int_equal(ask(host(i), &question), SA_OK);
        host(i)->ignores_reports = i < SUBSCRIBERS - 1;
    }

    const struct client *live = host(SUBSCRIBERS - 1);
    bed->after_step = check_limit;
    create_group(1);
    assert_within(bed, 100 * MSEC, live->reports == 1);
    testbed_run(bed, 5 * SECOND);
    assert_int_equal(host(1)->reports, 4);

    /* Now they are known. */
    create_group(2);
    assert_within(bed, 10 * MSEC, live->reports == 2);
    testbed_run(bed, 5 * SECOND);
    assert_holds(bed, live->reports == 2 && host(1)->reports == 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(dead_subscribers_do_not_fill_the_kernels_queue),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
