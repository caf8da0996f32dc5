/*
 * Nodes of two releases in one cluster. This program has its own list of features, in which the
 * later release has one more table, of a later record format.
 */
#include "proto/cluster.pb-c.h"
#include "proto/replication.pb-c.h"
#include "smd/core/cluster.h"
#include "smd/features/feature.h"
#include "tests/cluster/failover/failover_cluster.h"

#define TABLE_LABELS 250
#define OUTDATED "so upgrade it"

enum release {
    OLD,
    NEW
};

static void open_labels(struct fabric *fabric)
{
    fabric->parts[TABLE_LABELS] = xcalloc(UINT8_MAX + 1, sizeof(bool));
}

static void close_labels(struct fabric *fabric)
{
    free(fabric->parts[TABLE_LABELS]);
}

static bool apply_label(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    ((bool *)fabric->parts[TABLE_LABELS])[*key] = value;
    return true;
}

static void merge_label(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs)
{
    fabric_put(fabric, fabric->tables[TABLE_LABELS], key, theirs);
}

static struct table labels_table = {
    .id = TABLE_LABELS,
    .name = "labels",
    .message = &state__doubt__descriptor,
    .key_size = 1,
    .open = open_labels,
    .close = close_labels,
    .apply = apply_label,
    .merge = merge_label,
};

#define DECLARATION(ID, name) extern const struct feature name##_feature;
FEATURES(DECLARATION)

/* Stands in for the core, whose tables it has too. A node reads them when it starts. */
static struct feature core_and_labels;
static const struct table *tables[TABLE_NUMBERS];

#define ADDRESS(ID, name) FEATURE_##ID == FEATURE_CORE ? &core_and_labels : &name##_feature,
const struct feature *const features[FEATURE_COUNT] = {FEATURES(ADDRESS)};

static void choose_release(enum release release)
{
    size_t count = 0;

    for (; core_feature.tables[count]; count++)
        tables[count] = core_feature.tables[count];
    tables[count] = release == NEW ? &labels_table : NULL;
    core_and_labels = core_feature;
    core_and_labels.tables = tables;
}

static void start_as(struct machine *machine, enum release release)
{
    machine_kill(machine);
    choose_release(release);
    machine_start(machine);
}

#define BED_AND_MACHINES(...)                                                                      \
    struct testbed *bed = running((const enum release[]){__VA_ARGS__});                            \
    struct machine *a = bed->machines, *b = a + 1, *c = a + 2

/* Three machines, of which the first leads. */
static struct testbed *running(const enum release releases[3])
{
    struct testbed *bed = failover_cluster_new(3, "");

    for (size_t i = 0; i < 3; i++)
        start_as(&bed->machines[i], releases[i]);
    assert_settles(bed);
    assert_holds(bed, machine_is_master(bed->machines));
    return bed;
}

static bool may_use(const struct machine *machine)
{
    return fabric_may_use(machine_fabric(machine), &labels_table, &(struct error){0});
}

static bool is_refused(const struct machine *machine, const char *text)
{
    struct error why;

    return !fabric_may_use(machine_fabric(machine), &labels_table, &why) && strstr(why.text, text);
}

static bool has_label(const struct machine *machine, uint8_t label)
{
    return ((const bool *)machine_fabric(machine)->parts[TABLE_LABELS])[label];
}

static void set_label(struct machine *master, uint8_t label, bool present)
{
    struct fabric *fabric = manager_fabric(machine_enter(master));
    State__Doubt value = STATE__DOUBT__INIT;

    value.reason = "";
    if (present)
        fabric_put(fabric, &labels_table, &label, &value.base);
    else
        fabric_erase(fabric, &labels_table, &label);

    uint64_t mark = journal_mark(&fabric->journal);
    assert_within(master->bed, 10 * T, journal_committed(&fabric->journal, mark));
}

static bool note_format(void *format, struct bytes key, struct bytes value)
{
    if (key.data[0] == 0 && key.data[1] == 'p') {
        Wire__Progress *progress = wire__progress__unpack(NULL, value.size, value.data);

        *(uint32_t *)format = progress->format;
        wire__progress__free_unpacked(progress, NULL);
    }
    return true;
}

static bool store_needs_new_release(struct machine *machine)
{
    uint32_t format = 0;

    fake_disk_read(&machine->disk, note_format, &format);
    return format == labels_table.format;
}

static bool has_alarm(const struct machine *machine, const char *kind)
{
    return alarm_is_raised(&machine_fabric(machine)->alarms, kind);
}

static bool says_outdated(const struct machine *machine, const struct machine *of)
{
    const struct node_status *node = status_node(&machine->status, of->name);

    return !node->eligible && node->unfit && strstr(node->unfit, OUTDATED);
}

static void await_master(struct machine *machine)
{
    assert_within(machine->bed, TESTBED_PATIENCE,
                  machine_is_master(machine) && machine->status.hosts_moved &&
                      !machine->status.in_doubt);
}

static void hand_over(struct machine *from, struct machine *to)
{
    assert_true(machine_hand_over(from, to));
    await_master(to);
    assert_settles(to->bed);
}

static void table_waits_for_the_last_upgrade(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, OLD, OLD);

    assert_holds(bed, is_refused(a, "labels cannot be used yet") && is_refused(a, "b cannot"));
    set_label(a, 1, true);
    assert_holds(bed, !has_label(a, 1) && has_alarm(a, "record-refused"));
    start_as(b, NEW);
    assert_settles(bed);
    assert_holds(bed, is_refused(a, "c cannot apply it: upgrade") && !store_needs_new_release(a));
    start_as(c, NEW);
    assert_settles(bed);
    assert_holds(bed, may_use(a) && status_node(&b->status, "c")->format == labels_table.format);
    set_label(a, 1, true);
    assert_holds(bed, has_label(c, 1) && store_needs_new_release(a) && store_needs_new_release(c));
    testbed_free(bed);
}

static void old_release_follows_and_leads_until_the_table_is_used(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    start_as(b, OLD);
    machine_lose_store(c);
    start_as(c, OLD);
    assert_settles(bed);
    assert_holds(bed, !may_use(a));
    hand_over(a, b);
    start_as(a, OLD);
    assert_settles(bed);
    testbed_free(bed);
}

static void erasing_the_last_record_lets_the_old_release_back(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    set_label(a, 1, true);
    machine_lose_store(c);
    start_as(c, OLD);
    assert_within(bed, 10 * T, says_outdated(c, c));
    set_label(a, 1, false);
    assert_settles(bed);
    assert_holds(bed, !may_use(a) && !store_needs_new_release(b) && c->status.self->eligible);
    start_as(b, OLD);
    assert_settles(bed);
    hand_over(a, c);
    testbed_free(bed);
}

static void node_that_missed_the_erasure_follows_an_old_master(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    set_label(a, 1, true);
    machine_kill(b);
    set_label(a, 1, false);
    start_as(c, OLD);
    assert_settles(bed);
    hand_over(a, c);
    assert_true(store_needs_new_release(b));
    start_as(b, NEW);
    assert_settles(bed);
    assert_holds(bed, !has_label(b, 1) && !store_needs_new_release(b));
    testbed_free(bed);
}

static void member_that_is_down_counts_with_its_last_word(void **state UNUSED)
{
    for (enum release last = OLD; last <= NEW; last++) {
        BED_AND_MACHINES(NEW, NEW, !last);

        start_as(c, last);
        assert_settles(bed);
        machine_kill(c);
        assert_throughout(bed, 5 * T, may_use(a) == last);
        machine_lose_store(b); /* so that only a snapshot can tell it */
        start_as(b, NEW);
        assert_settles(bed);
        machine_kill(a);
        await_master(b);
        assert_holds(bed, may_use(b) == last);
        start_as(b, NEW);
        await_master(b);
        assert_holds(bed, may_use(b) == last);
        testbed_free(bed);
    }
}

static void rollback_under_an_old_master_is_not_forgotten(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    machine_kill(a);
    machine_kill(b);
    start_as(c, OLD);
    await_master(c);
    start_as(a, NEW);
    start_as(b, NEW);
    assert_settles(bed);
    machine_kill(c);
    start_as(a, NEW);
    start_as(b, NEW);
    await_master(a);
    assert_holds(bed, is_refused(a, "and c "));
    testbed_free(bed);
}

static void removed_member_counts_no_more_and_is_a_newcomer_again(void **state UNUSED)
{
    for (enum release release = OLD; release <= NEW; release++) {
        BED_AND_MACHINES(NEW, NEW, release);

        machine_kill(c);
        machine_set_members(a, 3);
        machine_set_members(b, 3);
        assert_throughout(bed, T, may_use(a));
        machine_set_members(a, 7);
        assert_throughout(bed, 5 * T, is_refused(a, release == NEW ? "c has not said" : "and c "));
        testbed_free(bed);
    }
}

static void old_newcomer_stays_behind_and_never_leads(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    set_label(a, 1, true);
    machine_lose_store(c);
    start_as(c, OLD);
    assert_within(bed, 10 * T, says_outdated(a, c) && says_outdated(b, c) && says_outdated(c, c));
    assert_holds(bed, has_alarm(c, "replica-rejected") && may_use(a));
    assert_false(machine_hand_over(a, c));
    set_label(a, 2, true);

    machine_kill(a);
    machine_kill(b);
    assert_throughout(bed, 60 * T, !machine_is_master(c));
    start_as(c, OLD);
    assert_throughout(bed, 60 * T, !machine_is_master(c));
    start_as(b, NEW);
    start_as(c, NEW);
    assert_settles(bed);
    assert_holds(bed, has_label(c, 1) && has_label(c, 2) && c->status.self->eligible);
    testbed_free(bed);
}

static void outdated_node_leads_once_the_others_are_removed(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    machine_kill(c);
    set_label(a, 1, true);
    start_as(c, OLD);
    assert_within(bed, 10 * T, says_outdated(c, c));
    machine_kill(a);
    machine_kill(b);
    machine_set_members(c, 4);
    await_master(c);
    testbed_free(bed);
}

/* Only a has the label. c was down when it was written, was rolled back, and leads alone. */
static void let_old_node_lead_unaware(struct machine *a, struct machine *b, struct machine *c)
{
    machine_kill(b);
    machine_kill(c);
    set_label(a, 1, true);
    machine_kill(a);
    start_as(c, OLD);
    await_master(c);
    start_as(a, NEW);
    assert_within(a->bed, 10 * T, has_alarm(a, "replica-rejected"));
    assert_throughout(a->bed, 60 * T, has_label(a, 1) && !a->status.self->in_sync);
}

static void old_master_is_not_given_records_that_it_would_drop(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    let_old_node_lead_unaware(a, b, c);
    machine_kill(c);
    await_master(a);

    /* Its own history waits for its upgrade, and meanwhile causes no doubt. */
    start_as(c, OLD);
    assert_throughout(bed, 60 * T, !a->status.in_doubt);
    assert_holds(bed, says_outdated(a, c));
    start_as(c, NEW);
    assert_within(bed, 10 * T, testbed_logged(bed, "c: this node's history parted"));
    assert_settles(bed);
    assert_holds(bed, has_label(c, 1));
    testbed_free(bed);
}

static void merge_keeps_records_though_a_member_is_old(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    let_old_node_lead_unaware(a, b, c);
    start_as(b, NEW);
    assert_within(bed, 20 * T, status_node(&c->status, "b")->in_sync);
    assert_true(machine_hand_over(c, b));
    assert_within(bed, 20 * T, a->status.self->in_sync && says_outdated(c, c));
    assert_holds(bed, machine_is_master(b) && has_label(b, 1) && has_label(a, 1));
    testbed_free(bed);
}

static void single_node_uses_every_table_at_once(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_new(1, "");
    struct machine *a = bed->machines;

    start_as(a, NEW);
    assert_settles(bed);
    assert_holds(bed, may_use(a) && !store_needs_new_release(a));
    set_label(a, 1, true);
    start_as(a, NEW);
    assert_holds(bed, has_label(a, 1) && store_needs_new_release(a));
    testbed_free(bed);
}

static void limit_format(struct testbed *bed, bool is_automatic)
{
    char line[32];

    labels_table.is_automatic = is_automatic;
    snprintf(line, sizeof(line), "record_format_max %d", labels_table.format - 1);
    apply_policy(bed->machines, line);
    assert_settles(bed);
}

static void limit_erases_what_smd_stored_unasked(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    set_label(a, 1, true);
    set_label(a, 2, true);
    limit_format(bed, true);
    assert_within(bed, 10 * T, !store_needs_new_release(a) && !store_needs_new_release(b));
    assert_holds(bed, !has_label(c, 1) && !has_label(c, 2) && is_refused(a, "record_format_max"));
    labels_table.is_automatic = false;
    testbed_free(bed);
}

static void limit_leaves_an_operators_records_until_they_are_deleted(void **state UNUSED)
{
    BED_AND_MACHINES(NEW, NEW, NEW);

    set_label(a, 1, true);
    limit_format(bed, false);
    assert_holds(bed, has_label(b, 1) && has_label(c, 1) && may_use(a));
    set_label(a, 1, false);
    assert_holds(bed, is_refused(a, "record_format_max"));
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_waits_for_the_last_upgrade),
        cmocka_unit_test(old_release_follows_and_leads_until_the_table_is_used),
        cmocka_unit_test(erasing_the_last_record_lets_the_old_release_back),
        cmocka_unit_test(node_that_missed_the_erasure_follows_an_old_master),
        cmocka_unit_test(member_that_is_down_counts_with_its_last_word),
        cmocka_unit_test(rollback_under_an_old_master_is_not_forgotten),
        cmocka_unit_test(removed_member_counts_no_more_and_is_a_newcomer_again),
        cmocka_unit_test(old_newcomer_stays_behind_and_never_leads),
        cmocka_unit_test(outdated_node_leads_once_the_others_are_removed),
        cmocka_unit_test(old_master_is_not_given_records_that_it_would_drop),
        cmocka_unit_test(merge_keeps_records_though_a_member_is_old),
        cmocka_unit_test(single_node_uses_every_table_at_once),
        cmocka_unit_test(limit_erases_what_smd_stored_unasked),
        cmocka_unit_test(limit_leaves_an_operators_records_until_they_are_deleted),
    };

    choose_release(OLD);
    labels_table.format = (uint8_t)(records_newest_format() + 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
