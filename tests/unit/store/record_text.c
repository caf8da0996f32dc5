#include "tests/unit/store/record_text.h"

#include <endian.h>

#include "proto/replication.pb-c.h"
#include "smd/features/feature.h"

static void print_message(FILE *out, const ProtobufCMessage *message);

static void print_hex(FILE *out, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        fprintf(out, "%02x", data[i]);
}

static void print_text(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text; text++)
        fprintf(out, *text == '\n' ? "\\n" : "%c", *text);
    fputc('"', out);
}

/* Returns the size of a value of that type. */
static size_t print_value(FILE *out, ProtobufCType type, const void *value) /* NOLINT(*recursion) */
{
    const ProtobufCBinaryData *bytes = value;

    switch (type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        fputc('{', out);
        print_message(out, *(ProtobufCMessage *const *)value);
        fputs(" }", out);
        return sizeof(void *);
    case PROTOBUF_C_TYPE_STRING:
        print_text(out, *(char *const *)value);
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        print_hex(out, bytes->data, bytes->len);
        return sizeof(*bytes);
    case PROTOBUF_C_TYPE_FIXED64:
        fprintf(out, "0x%016" PRIx64, *(const uint64_t *)value);
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_INT64:
        fprintf(out, "%" PRIu64, *(const uint64_t *)value);
        return sizeof(uint64_t);
    default:
        fprintf(out, "%" PRIu32, *(const uint32_t *)value);
        return sizeof(uint32_t);
    }
}

static size_t count_values(const char *message, const ProtobufCFieldDescriptor *field)
{
    const void *quantifier = message + field->quantifier_offset, *value = message + field->offset;

    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *(const size_t *)quantifier;
    if (field->label == PROTOBUF_C_LABEL_REQUIRED)
        return 1;
    return field->quantifier_offset ? *(const protobuf_c_boolean *)quantifier != 0
                                    : *(void *const *)value != field->default_value;
}

/* Absent fields are left out, so that adding an optional one changes nothing. */
static void print_message(FILE *out, const ProtobufCMessage *message) /* NOLINT(*recursion) */
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        size_t count = count_values((const char *)message, field);
        const void *value = (const char *)message + field->offset;

        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            value = *(void *const *)value;
        if (count)
            fprintf(out, " %s=", field->name);
        while (count--) {
            value = (const char *)value + print_value(out, field->type, value);
            fputs(count ? "," : "", out);
        }
    }
    if (message->n_unknown_fields)
        fputs(" (unknown fields)", out);
}

static void print_packed(FILE *out, const ProtobufCMessageDescriptor *type, struct bytes value)
{
    ProtobufCMessage *message =
        type ? protobuf_c_message_unpack(type, NULL, value.size, value.data) : NULL;

    if (message)
        print_message(out, message);
    fputs(message ? "\n" : " (unreadable)\n", out);
    protobuf_c_message_free_unpacked(message, NULL);
}

const struct table *table_numbered(unsigned id)
{
    FOR_EACH_FEATURE (feature, tables)
        for (const struct table *const *table = feature->tables; *table; table++)
            if ((*table)->id == id)
                return *table;
    return NULL;
}

void describe_record(FILE *out, struct bytes key, struct bytes value)
{
    const struct table *table = table_numbered(key.data[0]);
    uint64_t sequence;

    if (key.data[0] == 0) {
        fprintf(out, "replica %.*s:", (int)key.size - 1, key.data + 1);
        print_packed(out,
                     key.data[1] == 'h' ? &wire__history__descriptor : &wire__progress__descriptor,
                     value);
        return;
    }
    memcpy(&sequence, value.data, sizeof(sequence));
    fprintf(out, "%s [", table ? table->name : "unknown");
    print_hex(out, key.data + 1, key.size - 1);
    fprintf(out, "] at %" PRIu64 ":", be64toh(sequence));
    print_packed(out, table ? table->message : NULL,
                 (struct bytes){value.data + sizeof(sequence), value.size - sizeof(sequence)});
}
