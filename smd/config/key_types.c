#include "smd/config/key_types.h"

#include "smd/config/guids.h"

static uint64_t load(const struct key *key, const void *field)
{
    switch (key->size) {
    case 1:
        return *(const uint8_t *)field;
    case 2:
        return *(const uint16_t *)field;
    case 4:
        return *(const uint32_t *)field;
    default:
        return *(const uint64_t *)field;
    }
}

static bool parse_number(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t value;

    if (key->size == sizeof(value))
        return text_to_number(text, field) ||
               reader_fail(reader, "bad %s '%.64s': use 0x and up to 16 hexadecimal digits",
                           key->name, text);
    if (!read_number(reader, key->name, text, key->min, key->max, &value))
        return false;
    if (key->size == 1)
        *(uint8_t *)field = (uint8_t)value;
    else if (key->size == 2)
        *(uint16_t *)field = (uint16_t)value;
    else
        *(uint32_t *)field = (uint32_t)value;
    return true;
}

void key_print_number(struct reader *writer, const struct key *key, const void *field)
{
    reader_emit(writer, "%" PRIu64, load(key, field));
}

static void print_hex(struct reader *writer, const struct key *key, const void *field)
{
    reader_emit(writer, "0x%0*" PRIx64, 2 * (int)key->size, load(key, field));
}

/* A mistyped key is most of the key, so the message does not repeat it. */
static bool parse_secret(struct reader *reader, const struct key *key, char *text, void *field)
{
    return text_to_number(text, field) ||
           reader_fail(reader, "bad %s: use 0x and up to 16 hexadecimal digits", key->name);
}

const struct key_type type_number = {.parse = parse_number, .print = key_print_number};
const struct key_type type_hex = {.parse = parse_number, .print = print_hex};
const struct key_type type_secret = {.parse = parse_secret, .print = print_hex};

static bool parse_bool(struct reader *reader, const struct key *key, char *text, void *field)
{
    static const char *const words[] = {"TRUE", "FALSE", NULL};

    *(bool *)field = read_word(reader, key->name, text, words) == 0;
    return !reader->failed;
}

static void print_bool(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    reader_emit(writer, "%s", *(const bool *)field ? "TRUE" : "FALSE");
}

static const char *bool_to_opensm(UNUSED const struct key *key, const char *text, const void *field)
{
    return *(const bool *)field && strcmp(text, "TRUE") != 0 ? "is TRUE to smd, but FALSE to OpenSM"
                                                             : NULL;
}

const struct key_type type_bool = {
    .parse = parse_bool, .print = print_bool, .other_reading = bool_to_opensm};

static bool parse_text(struct reader *reader, const struct key *key, char *text, void *field)
{
    if (*text == '=')
        return reader_fail(reader, "write '%s VALUE', with no '='", key->name);
    bool is_stdout = strcmp(key->name, "log_file") == 0 && strcmp(text, "-") == 0;
    *(char **)field = xstrdup(is_stdout ? "stdout" : text);
    return true;
}

static void print_text(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const char *text = *(char *const *)field;

    if (text)
        reader_emit(writer, strpbrk(text, "#'") ? "\"%s\"" : "%s", text);
}

static void reset_text(void *field)
{
    free(*(char **)field);
}

static const char *path_to_opensm(UNUSED const struct key *key, const char *text,
                                  UNUSED const void *field)
{
    return strcasecmp(text, UNSET) == 0 && text_has_capital(text)
               ? "is the default to smd, but a file's name to OpenSM"
               : NULL;
}

const struct key_type type_text = {.parse = parse_text, .print = print_text, .reset = reset_text};
const struct key_type type_path = {
    .parse = parse_text, .print = print_text, .reset = reset_text, .other_reading = path_to_opensm};

/* A list of just 0 holds no real GUID, and so allows nobody. */
static bool parse_guids(struct reader *reader, UNUSED const struct key *key, char *text,
                        void *field)
{
    struct guid_list *list = field;
    size_t capacity = 0;

    if (strcasecmp(text, "all") == 0)
        return true;
    for (const char *item; (item = text_item(&text));) {
        uint64_t guid = 0;
        bool nobody = strcasecmp(item, "none") == 0 || (text_to_number(item, &guid) && guid == 0);

        if (!nobody && !read_guid(reader, item, &guid))
            return false;
        list->guids = grow(list->guids, &capacity, list->count + 1, sizeof(guid));
        list->guids[list->count++] = guid;
    }
    guid_list_settle(list);
    return true;
}

static void print_guids(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const struct guid_list *list = field;

    for (size_t i = 0; i < list->count; i++)
        reader_emit(writer, "%s0x%016" PRIx64, i ? "," : "", list->guids[i]);
}

static void reset_guids(void *field)
{
    free(((struct guid_list *)field)->guids);
}

const struct key_type type_guids = {
    .parse = parse_guids, .print = print_guids, .reset = reset_guids};
