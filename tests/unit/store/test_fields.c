/*
 * Nodes of two releases read each other's messages and records, so every field that
 * tests/stores/fields.txt lists must stay as it is. With an argument, this program prints the list.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/control.pb-c.h"
#include "proto/election.pb-c.h"
#include "proto/replication.pb-c.h"
#include "smd/config/config.h"
#include "smd/io/config_files.h"
#include "tests/unit/store/record_text.h"

#include <cmocka.h>

#define MESSAGES_MAX 128

struct messages {
    const ProtobufCMessageDescriptor *list[MESSAGES_MAX];
    size_t count;
};

static void add(struct messages *messages, const ProtobufCMessageDescriptor *message)
{
    for (size_t i = 0; i < messages->count; i++)
        if (messages->list[i] == message)
            return;
    assert(messages->count < MESSAGES_MAX);
    messages->list[messages->count++] = message;
}

static void print_field(FILE *out, const ProtobufCMessageDescriptor *message,
                        const ProtobufCFieldDescriptor *field)
{
    static const char *const labels[] = {"required", "optional", "repeated", "plain"};
    static const char *const types[] = {"int32",    "sint32", "sfixed32", "int64",  "sint64",
                                        "sfixed64", "uint32", "fixed32",  "uint64", "fixed64",
                                        "float",    "double", "bool",     "enum",   "string",
                                        "bytes",    "message"};
    const ProtobufCMessageDescriptor *inner = field->descriptor;

    fprintf(out, "%s %u %s %s %s\n", message->name, field->id, labels[field->label],
            field->type == PROTOBUF_C_TYPE_MESSAGE ? inner->name : types[field->type], field->name);
}

static void print_fields(FILE *out)
{
    struct messages messages = {0};

    add(&messages, &wire__envelope__descriptor);
    add(&messages, &wire__delta__descriptor);
    add(&messages, &wire__standing__descriptor);
    add(&messages, &wire__relay__descriptor);
    add(&messages, &wire__chunks__descriptor);
    add(&messages, &control__relayed__descriptor);
    for (unsigned id = 0; id < TABLE_NUMBERS; id++) {
        const struct table *table = table_numbered(id);

        if (!table)
            continue;
        fprintf(out, "table %u %zu %s\n", table->id, table->key_size, table->message->name);
        add(&messages, table->message);
    }
    for (size_t i = 0; i < messages.count; i++) {
        const ProtobufCMessageDescriptor *message = messages.list[i];

        for (unsigned j = 0; j < message->n_fields; j++) {
            print_field(out, message, &message->fields[j]);
            if (message->fields[j].type == PROTOBUF_C_TYPE_MESSAGE)
                add(&messages, message->fields[j].descriptor);
        }
    }
}

static const char *next_line(const char *line)
{
    return strchr(line, '\n') + 1;
}

/* Whether some line of `text` starts as `line` does, up to the first `end`. */
static bool has_line_like(const char *text, const char *line, char end)
{
    size_t length = (size_t)(strchr(line, end) + 1 - line);

    for (; *text; text = next_line(text))
        if (strncmp(text, line, length) == 0)
            return true;
    return false;
}

static bool is_required(const char *line)
{
    return memmem(line, strcspn(line, "\n"), " required ", strlen(" required "));
}

static void released_fields_stay_and_no_required_one_is_added(void **state UNUSED)
{
    char *released, *current;
    struct error error;
    size_t size;
    FILE *out = open_memstream(&current, &size);

    print_fields(out);
    fclose(out);
    assert_true(read_text_file(SOURCE_DIR "/tests/stores/fields.txt", 1 << 20, &released, &error));
    assert_non_null(released);
    for (const char *line = released; *line; line = next_line(line))
        if (!has_line_like(current, line, '\n'))
            fail_msg("changed or gone: %.*s", (int)strcspn(line, "\n"), line);
    for (const char *line = current; *line; line = next_line(line))
        if (is_required(line) && has_line_like(released, line, ' ') &&
            !has_line_like(released, line, '\n'))
            fail_msg("older releases do not send: %.*s", (int)strcspn(line, "\n"), line);
    free(released);
    free(current);
}

int main(int argc, char **argv UNUSED)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(released_fields_stay_and_no_required_one_is_added),
    };

    if (argc == 1)
        return cmocka_run_group_tests(tests, NULL, NULL);
    print_fields(stdout);
    return EXIT_SUCCESS;
}
