/* `verify`, while a change of M_Key has not reached every switch. */
#include "base/message.h"
#include "proto/control.pb-c.h"
#include "smd/core/policy.h"
#include "tests/cluster/commands/control_client.h"
#include "tests/model/build.h"
#include "tests/support/policies.h"

static void on_reply(void *context, uint64_t client UNUSED, struct bytes message, bool last)
{
    Control__Reply *reply = control__reply__unpack(NULL, message.size, message.data);
    struct console *console = context;

    if (reply->kind == CONTROL__REPLY__KIND__PART && !console->result)
        console->result = json_loads(reply->text, 0, NULL);
    console->finished += last;
    control__reply__free_unpacked(reply, NULL);
}

static void a_switch_that_holds_an_earlier_m_key_is_read(void **state UNUSED)
{
    struct model *model = model_new(1);
    struct console *console = xcalloc(1, sizeof(*console));
    struct policy *policy = policy_from_text("m_key 6\nm_key_protection_level 2", NULL, NULL);

    model_build_fat_tree(model, 2, 2, 2);
    struct model_node *spine = model_switch(model, 2);
    struct testbed *bed = console->bed = testbed_new(model, 1, "m_key 5\nm_key_protection_level 2");
    testbed_start_all(bed);
    assert_settles(bed);
    model_fail_sets(spine, ATTR_PORT_INFO, MODEL_REFUSES_SETS);
    fabric_policy_replace(manager_fabric(machine_enter(bed->machines)), policy);
    testbed_run(bed, 5 * SECOND);
    assert_int_equal(ib_get(spine->ports[0].info, PI_M_KEY), 5);

    console->control = control_new(&(struct control_env){
        .manager = bed->machines->manager,
        .context = console,
        .reply = on_reply,
    });
    char *arguments = xasprintf("{\"switches\": [\"" GUID_FORMAT "\"]}", spine->guid);
    const json_t *table = json_array_get(
        json_object_get(console_ask(console, "verify switches", arguments), "tables"), 0);
    assert_true(json_is_null(json_object_get(table, "failure")));
    assert_non_null(json_object_get(table, "unicast"));
    free(arguments);
    policy_free(policy);
    console_free(console);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_switch_that_holds_an_earlier_m_key_is_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
