/* What every feature's commands must have, and smctl's half of a list with no daemon. */
#include "smd/control/list.h"
#include "tests/support/expect.h"

/* What smctl prints for that result. The caller frees it. */
static char *shown(const struct command *command, json_t *result)
{
    char *text;
    size_t size;
    struct cli cli = {.command = command, .out = open_memstream(&text, &size)};

    assert_int_equal(cli_print(&cli, result), EXIT_SUCCESS);
    fclose(cli.out);
    return text;
}

static void every_command_is_whole_and_has_a_name_of_its_own(void **state UNUSED)
{
    const struct command *command;

    assert_non_null(command_at(0));
    for (size_t i = 0; (command = command_at(i)); i++) {
        assert_true(command->run || command->list || command->dialogue);
        if (command->topic != TOPIC_NONE)
            assert_true(command->summary && command->help && (command->show || command->list));
        else
            assert_true(command->run && !command->summary);
        for (size_t j = 0; j < i; j++)
            assert_string_not_equal(command_at(j)->name, command->name);
    }
}

static void the_daemon_does_not_find_what_only_smctl_can_run(void **state UNUSED)
{
    assert_non_null(command_find("verify replica"));
    assert_null(command_find("verify"));
}

static void every_list_prints_a_row_that_lacks_all_its_fields(void **state UNUSED)
{
    const struct command *command;
    size_t lists = 0;

    for (size_t i = 0; (command = command_at(i)); i++) {
        if (!command->list)
            continue;

        char *text = shown(command, json_pack("{s:[{}]}", command->list->key));
        assert_non_null(strstr(text, "\n-  "));
        free(text);
        lists++;
    }
    assert_true(lists > 0);
}

static void animal_columns(struct row *row, const void *item)
{
    COLUMN(row, "name", "NAME", json_text(item));
    COLUMN(row, "hidden", NULL, json_true());
    COLUMN(row, "age_ms", "AGE", json_duration(SECOND));
}

static void the_table_and_its_order_follow_from_the_columns(void **state UNUSED)
{
    const struct list list = {"animals", animal_columns, NULL, "name"};
    const struct call call = {0};
    json_t *row = list_row(&call, animal_columns, "cat10");

    assert_true(flag_of(row, "hidden"));

    char *text =
        shown(&(struct command){.list = &list},
              json_pack("{s:[oo]}", "animals", row, list_row(&call, animal_columns, "cat2")));
    assert_string_equal(text, "NAME   AGE\ncat2   1.0 s\ncat10  1.0 s\n");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_is_whole_and_has_a_name_of_its_own),
        cmocka_unit_test(the_daemon_does_not_find_what_only_smctl_can_run),
        cmocka_unit_test(every_list_prints_a_row_that_lacks_all_its_fields),
        cmocka_unit_test(the_table_and_its_order_follow_from_the_columns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
