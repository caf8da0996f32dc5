#include "smd/features/qos/syntax.h"

#include "smd/ib/attributes.h"
#include "smd/ib/mad.h"

const struct line_habits qos_habits = {.failure = "drops the whole file"};

int qos_read_keyword(struct reader *reader, const char *what, const char *text,
                     const char *const *words)
{
    int index = read_word(reader, what, text, words);

    if (index >= 0)
        spelling_check_word(reader, text, words[index], qos_habits.failure);
    return index;
}

/* PKEY_FULL does not count. */
static void add_pkeys(struct range_set *set, uint64_t first, uint64_t last, size_t owner)
{
    if (first < PKEY_FULL)
        range_set_add(set, first, MIN(last, PKEY_BASE), owner);
    if (last >= PKEY_FULL)
        range_set_add(set, MAX(first, PKEY_FULL) & PKEY_BASE, last & PKEY_BASE, owner);
}

void qos_read_ranges(struct reader *reader, char *list, enum range_kind kind, struct range_set *set,
                     size_t owner)
{
    static const struct {
        const char *what;
        uint64_t max, offset;
    } kinds[] = {{"GUID", UINT64_MAX, 0},
                 {"service ID", UINT64_MAX, 0},
                 {"QoS class", 0xfff, 0},
                 {"P_Key", UINT16_MAX, 0},
                 {"port number", UINT16_MAX, SDP_SERVICES},
                 {"port number", UINT16_MAX, IP_SERVICES}};
    const char *what = kinds[kind].what;

    for (const char *separator = " "; list; separator = ", ") {
        char *end = text_cut(&list, ",");
        const char *start = text_cut(&end, "-");
        uint64_t a, b;

        if (!read_number(reader, what, start, 0, kinds[kind].max, &a) ||
            !read_number(reader, what, end ? text_trim(end) : start, 0, kinds[kind].max, &b))
            return;
        uint64_t first = MIN(a, b), last = MAX(a, b);
        reader_emit(reader, "%s0x%" PRIx64, separator, first);
        if (first != last)
            reader_emit(reader, "-0x%" PRIx64, last);
        if (kind == OF_PKEYS)
            add_pkeys(set, first, last, owner);
        else
            range_set_add(set, kinds[kind].offset + first, kinds[kind].offset + last, owner);
    }
}
