/* Well-formed input that is too large, or from a newer release, is refused and harms nothing. */
#include "base/message.h"
#include "proto/control.pb-c.h"
#include "proto/policy.pb-c.h"
#include "proto/replication.pb-c.h"
#include "smd/control/control.h"
#include "smd/core/policy.h"
#include "smd/features/lids/lids.h"
#include "tests/cluster/failover/failover_cluster.h"

static void count_command(void *count, usec_t now UNUSED, const char *from UNUSED,
                          struct bytes message UNUSED)
{
    ++*(unsigned *)count;
}

/* Whether a command from b, in an envelope of that version, gets through to a. */
static bool is_accepted(struct machine *a, uint32_t version, size_t size)
{
    Wire__Parcel parcel = WIRE__PARCEL__INIT;
    Wire__Envelope envelope = WIRE__ENVELOPE__INIT;
    unsigned count = 0;

    parcel.channel = 1;
    parcel.content = (ProtobufCBinaryData){size, xcalloc(size, 1)};
    envelope.version = version;
    envelope.from = "b";
    envelope.incarnation = 1;
    envelope.body_case = WIRE__ENVELOPE__BODY_PARCEL;
    envelope.parcel = &parcel;

    struct bytes message = message_pack(&envelope.base);
    manager_set_command_handler(a->manager, count_command, &count);
    manager_on_peer_message(machine_enter(a), machine_now(a), 0, message);
    manager_set_command_handler(a->manager, NULL, NULL);
    bytes_free(message);
    free(parcel.content.data);
    return count > 0;
}

static void a_message_that_is_too_new_or_too_large_is_refused(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines;

    assert_holds(bed, is_accepted(a, 1, PEER_MESSAGE_MAX - 64));
    assert_holds(bed, !is_accepted(a, 2, 1) && testbed_logged(bed, "b needs protocol version 2"));
    assert_holds(bed, !is_accepted(a, 1, PEER_MESSAGE_MAX) && testbed_logged(bed, "oversized"));
    assert_settles(bed);
    testbed_free(bed);
}

static void note_kind(void *kind, uint64_t client UNUSED, struct bytes message, bool last UNUSED)
{
    Control__Reply *reply = control__reply__unpack(NULL, message.size, message.data);

    *(Control__Reply__Kind *)kind = reply->kind;
    control__reply__free_unpacked(reply, NULL);
}

static Control__Reply__Kind ask_status(struct machine *machine, uint32_t version, size_t padding)
{
    Control__Reply__Kind kind = CONTROL__REPLY__KIND__PROGRESS;
    Control__Request request = CONTROL__REQUEST__INIT;
    struct control *control = control_new(&(struct control_env){.manager = machine_enter(machine),
                                                                .state_dir = "state",
                                                                .context = &kind,
                                                                .reply = note_kind});

    request.command = "status";
    request.has_version = request.has_attachment = true;
    request.version = version;
    request.attachment = (ProtobufCBinaryData){padding, xcalloc(padding, 1)};

    struct bytes message = message_pack(&request.base);
    control_on_request(control, machine_now(machine), 1, message);
    control_step(control, machine_now(machine));
    control_free(control);
    bytes_free(message);
    free(request.attachment.data);
    return kind;
}

static void a_command_that_is_too_new_or_too_large_is_refused(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(1, "");

    assert_int_equal(ask_status(bed->machines, 99, 0), CONTROL__REPLY__KIND__FAILED);
    assert_int_equal(ask_status(bed->machines, 1, CONTROL_REQUEST_MAX),
                     CONTROL__REPLY__KIND__FAILED);
    assert_int_equal(ask_status(bed->machines, 1, CONTROL_REQUEST_MAX - 64),
                     CONTROL__REPLY__KIND__DONE);
    testbed_free(bed);
}

static void write_as_a_later_release(struct fabric *fabric)
{
    static const uint8_t key[] = {TABLE_LIDS, 0, 0, 0, 0, 0, 0, 0, 7};
    static const uint8_t lid_99_and_field_100[] = {0x08, 99, 0xa0, 0x06, 1};
    State__PolicyPart settings = STATE__POLICY_PART__INIT, file = STATE__POLICY_PART__INIT;
    State__Policy policy = STATE__POLICY__INIT;

    fabric->journal.write(fabric->journal.context, (struct bytes){key, sizeof(key)},
                          (struct bytes){lid_99_and_field_100, sizeof(lid_99_and_field_100)});
    settings.text = "force_link_speed_ext3 1\nsubnet_timeout 17\n";
    file.kind = 100;
    file.text = "a file that this release does not read";
    policy.generation = policy.id = 2;
    policy.parts = (State__PolicyPart *[]){&settings, &file};
    policy.n_parts = 2;
    fabric_put(fabric, &policy_table, NULL, &policy.base);
}

static void
fields_keys_and_files_of_a_later_release_survive_takeover_and_restart(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines, *b = a + 1;

    write_as_a_later_release(manager_fabric(machine_enter(a)));
    assert_settles(bed);
    machine_kill(a);
    assert_within(bed, T, machine_is_master(b));
    assert_holds(bed, !b->status.in_doubt);
    machine_start(a);

    const struct fabric *loaded = machine_fabric(a);
    assert_holds(bed, lids_of(loaded, 7).lid == 99 && loaded->policy->subnet_timeout == 17);
    assert_holds(bed, strstr(loaded->policy->source.text[PART_SETTINGS], "ext3"));
    assert_settles(bed);
    assert_holds(bed, !testbed_logged(bed, "replica-rejected"));
    testbed_free(bed);
}

static bool loads_format(struct machine *machine, uint32_t format)
{
    Wire__Position position = WIRE__POSITION__INIT;
    Wire__Progress progress = WIRE__PROGRESS__INIT;
    struct manager *manager =
        manager_new(&(struct manager_settings){.name = "a",
                                               .members = &(struct manager_member){.name = "a"},
                                               .member_count = 1,
                                               .policy = machine->policy},
                    &(struct manager_io){0});

    progress.format = format;
    progress.position = &position;

    struct bytes value = message_pack(&progress.base);
    bool loaded = manager_load(manager, (struct bytes){(const uint8_t *)"\0progress", 9}, value);
    bytes_free(value);
    manager_free(manager);
    return loaded;
}

static void stored_records_of_a_newer_format_are_refused(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_new(1, "");

    assert_true(loads_format(bed->machines, 1));
    assert_false(loads_format(bed->machines, records_newest_format() + 1));
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_that_is_too_new_or_too_large_is_refused),
        cmocka_unit_test(a_command_that_is_too_new_or_too_large_is_refused),
        cmocka_unit_test(fields_keys_and_files_of_a_later_release_survive_takeover_and_restart),
        cmocka_unit_test(stored_records_of_a_newer_format_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
