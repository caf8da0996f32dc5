#include "smd/features/partitions/flags.h"

#include "smd/config/reader.h"
#include "smd/ib/rate.h"

#define RATE_CODE_MIN 2
#define RATE_CODE_MAX 25

enum flag {
    FLAG_RATE,
    FLAG_MTU,
    FLAG_SL,
    FLAG_SCOPE,
    FLAG_QKEY,
    FLAG_TCLASS,
    FLAG_FLOW_LABEL,
    /* The rest are for partitions only. */
    FLAG_IPOIB,
    FLAG_INDEX0,
    FLAG_DEFMEMBER,
};

static const char *const flag_names[] = {"rate",  "mtu",       "sl",        "scope",
                                         "Q_Key", "TClass",    "FlowLabel", "ipoib",
                                         "indx0", "defmember", NULL};
static const char *const membership_names[] = {"limited", "full", "both", NULL};

const char *membership_name(enum membership membership)
{
    return membership_names[membership - MEMBER_LIMITED];
}

/* Any start of a word will do: OpenSM's own manual has "limi". */
bool read_membership(struct reader *reader, const char *text, enum membership *membership)
{
    const char *whole = text;

    for (int i = 0; *text && membership_names[i]; i++)
        if (strncasecmp(text, membership_names[i], strlen(text)) == 0)
            whole = membership_names[i];
    int index = read_word(reader, "membership", whole, membership_names);
    *membership = MEMBER_LIMITED + index;
    if (*membership > MEMBER_LIMITED)
        spelling_check_word(reader, text, whole, "as 'limited'");
    return index >= 0;
}

/* Gives `min` after a mistake. */
static uint32_t read_value(struct reader *reader, enum flag flag, const char *text, uint32_t min,
                           uint32_t max)
{
    uint64_t value;

    if (!read_number(reader, flag_names[flag], text, min, max, &value))
        return min;
    reader_emit(reader, flag == FLAG_QKEY ? "=0x%" PRIx64 : "=%" PRIu64, value);
    return (uint32_t)value;
}

/* Of an MTU or a rate in real units, OpenSM takes the leading digits for a code. */
static void emit_code(struct reader *reader, const char *what, const char *text, uint8_t code,
                      uint8_t lowest, uint8_t highest)
{
    uint64_t theirs = strtoull(text, NULL, 0);

    reader_emit(reader, "=%u", code);
    if (theirs != code && theirs >= lowest && theirs <= highest)
        reader_warn_once(reader,
                         "smd reads %s=%.64s as the code %u, but OpenSM as the code %" PRIu64, what,
                         text, code, theirs);
}

static void read_flag(struct reader *reader, enum flag flag, const char *value,
                      struct partition_flags *flags)
{
    struct policy_group *group = &flags->group;

    reader_emit(reader, ", %s", flag_names[flag]);
    if (*value && (flag == FLAG_IPOIB || flag == FLAG_INDEX0))
        reader_fail(reader, "%s takes no value: write it alone, or leave it out", flag_names[flag]);
    else if (flag == FLAG_IPOIB)
        flags->ipoib = true;
    else if (flag == FLAG_INDEX0)
        flags->index0 = true;
    else if (flag == FLAG_DEFMEMBER && read_membership(reader, value, &flags->defmember))
        reader_emit(reader, "=%s", membership_name(flags->defmember));
    else if (flag == FLAG_RATE && read_rate(reader, "rate", value, &group->rate))
        emit_code(reader, "rate", value, group->rate, RATE_CODE_MIN, RATE_CODE_MAX);
    else if (flag == FLAG_MTU && read_mtu(reader, "mtu", value, &group->mtu))
        emit_code(reader, "mtu", value, group->mtu, MTU_256, MTU_4096);
    else if (flag == FLAG_SL)
        group->sl = (uint8_t)read_value(reader, flag, value, 0, 15);
    else if (flag == FLAG_SCOPE)
        flags->scopes |= (uint16_t)(1 << read_value(reader, flag, value, 1, 15));
    else if (flag == FLAG_QKEY)
        group->qkey = read_value(reader, flag, value, 0, UINT32_MAX);
    else if (flag == FLAG_TCLASS)
        group->tclass = (uint8_t)read_value(reader, flag, value, 0, 255);
    else if (flag == FLAG_FLOW_LABEL)
        group->flow_label = read_value(reader, flag, value, 0, 0xfffff);
}

bool read_partition_flags(struct reader *reader, char *list, bool of_group,
                          struct partition_flags *flags)
{
    while (list && !reader->failed) {
        char *value = text_cut(&list, ",");
        const char *name = text_cut(&value, "=");

        if (!*name && !value)
            continue;
        int flag = read_word(reader, "flag", name, flag_names);
        if (flag < 0)
            break;
        spelling_check_word(reader, name, flag_names[flag], "ignores it");
        if (of_group && flag >= FLAG_IPOIB)
            reader_fail(reader, "%s is not for groups: move it before the ':'", flag_names[flag]);
        else
            read_flag(reader, flag, value ? text_trim(value) : "", flags);
    }
    return !reader->failed;
}
