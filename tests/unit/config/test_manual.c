/* Keeps the manual in step with the keys and the parsers. */
#include "smd/config/foreign.h"
#include "smd/config/settings.h"
#include "tests/support/scratch_files.h"

#define KEYS "docs/operators/configuration.md"
#define PARTITIONS "docs/operators/partitions.md"

/* The text under a heading of a page, for the caller to free. */
static char *section(const char *page_name, const char *heading)
{
    char *page = source_file(SOURCE_DIR, page_name);

    assert_contains(page, heading);
    char *text = xstrdup(strstr(page, heading));
    char *end = strstr(text, "\n## ");
    if (end)
        *end = '\0';
    free(page);
    return text;
}

static void assert_names(const char *text, const char *name)
{
    char quoted[80];

    snprintf(quoted, sizeof(quoted), "`%s`", name);
    if (!strstr(text, quoted))
        fail_msg("the manual does not list %s", name);
}

static size_t count_names(const char *text)
{
    size_t quotes = 0;

    for (; *text; text++)
        quotes += *text == '`';
    return quotes / 2;
}

/* Checks a row of `| KEYS | DEFAULT | MEANING |`, and returns how many keys it has. */
static size_t check_row(char *row, enum key_scope scope)
{
    char *names = text_cut(&row, "|");
    char *defaults = text_cut(&row, "|");
    const char *initial = text_cut(&defaults, ";");
    size_t count = 0;

    for (char *name; (name = text_item(&names)); count++) {
        name[strlen(name) - 1] = '\0';
        const struct key *key = key_find(name + 1);

        if (!key || key->scope != scope)
            fail_msg("the manual is wrong about %s", name + 1);
        else if (key->initial && !strstr(key->name, "high_limit"))
            assert_string_equal(initial, key->initial);
    }
    return count;
}

static void check_table(const char *heading, enum key_scope scope)
{
    char *text = section(KEYS, heading), *rest = text;
    size_t listed = 0, count = 0;

    for (const struct key *key = keys_all(); key->name; key++) {
        if (key->scope == scope) {
            assert_names(text, key->name);
            count++;
        }
    }
    while (rest) {
        char *line = text_cut(&rest, "\n");

        if (strncmp(line, "| `", 3) == 0)
            listed += check_row(line + 1, scope);
    }
    assert_int_equal(listed, count);
    free(text);
}

static void working_keys_are_listed_with_their_defaults(void **state UNUSED)
{
    check_table("## Keys of the node", SCOPE_NODE);
    check_table("## Keys of the policy", SCOPE_CLUSTER);
}

static void unsupported_keys_are_listed_as_such(void **state UNUSED)
{
    char *opensm = section(KEYS, "## OpenSM's keys"), *nvidia = section(KEYS, "## NVIDIA's keys");
    size_t count;

    for (count = 0; opensm_keys[count].name; count++) {
        assert_names(opensm, opensm_keys[count].name);
        assert_null(key_find(opensm_keys[count].name));
    }
    assert_int_equal(count_names(opensm), count);
    for (count = 0; nvidia_keys[count].name; count++) {
        assert_names(nvidia, nvidia_keys[count].name);
        assert_null(key_find(nvidia_keys[count].name));
    }
    assert_int_equal(count_names(nvidia), count);
    free(opensm);
    free(nvidia);
}

static void refused_keys_are_listed_as_such(void **state UNUSED)
{
    char *text = section(KEYS, "## Protections that smd lacks");

    for (int nvidia = 0; nvidia < 2; nvidia++)
        for (const struct foreign_key *key = nvidia ? nvidia_keys : opensm_keys; key->name; key++)
            if (key->lack)
                assert_names(text, key->name);
    free(text);
}

/* Loads each example in the text as the file `as`, and frees the text. */
static size_t load_examples(struct files *files, char *text, const char *as)
{
    size_t count = 0;

    for (char *start, *end = text; (start = strstr(end, "```\n")); end += 4, count++) {
        end = strstr(start + 4, "```\n");
        assert_non_null(end);
        *end = '\0';
        assert_int_equal(files_load(files, as, start + 4)->warnings.count, 0);
    }
    free(text);
    return count;
}

static void the_examples_load_without_a_warning(void **state)
{
    char *partitions = section(PARTITIONS, "## The partitions file");
    char *qos = section(PARTITIONS, "## The QoS policy file");

    assert_int_equal(load_examples(*state, source_file(SOURCE_DIR, KEYS), "smd.conf"), 1);
    files_write(*state, "smd.conf", "qos TRUE");
    assert_int_equal(load_examples(*state, partitions, "partitions.conf"), 1);
    assert_int_equal(load_examples(*state, qos, "qos-policy.conf"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(working_keys_are_listed_with_their_defaults),
        cmocka_unit_test(unsupported_keys_are_listed_as_such),
        cmocka_unit_test(refused_keys_are_listed_as_such),
        FILES_TEST(the_examples_load_without_a_warning),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
