#include "smd/features/partitions/settings.h"

#include "base/alarm.h"
#include "smd/config/name_index.h"
#include "smd/features/partitions/parse.h"

/* By their ENFORCE_ bits. */
static const char *const enforcement_names[] = {"off", "in", "out", "both", NULL};

static bool parse_enforcement(struct reader *reader, const struct key *key, char *text, void *field)
{
    int bits = read_word(reader, key->name, text, enforcement_names);

    *(uint8_t *)field = (uint8_t)bits;
    return bits >= 0;
}

static void print_enforcement(struct reader *writer, UNUSED const struct key *key,
                              const void *field)
{
    reader_emit(writer, "%s", enforcement_names[*(const uint8_t *)field]);
}

static const char *enforcement_to_opensm(UNUSED const struct key *key, const char *text,
                                         const void *field)
{
    return text_has_capital(text) && *(const uint8_t *)field != (ENFORCE_INBOUND | ENFORCE_OUTBOUND)
               ? "counts in smd, but OpenSM knows only small letters, and takes 'both'"
               : NULL;
}

static const struct key_type type_enforcement = {
    .parse = parse_enforcement, .print = print_enforcement, .other_reading = enforcement_to_opensm};

const struct key partitions_keys[] = {
    CLUSTER_KEY(partitions_settings, part_enforce, &type_enforcement, "both", TO_LEAF_PORTS),
    CLUSTER_KEY(partitions_settings, no_partition_enforcement, &type_bool, "FALSE", TO_LEAF_PORTS),
    CLUSTER_KEY(partitions_settings, allow_both_pkeys, &type_bool, "FALSE"),
    {0},
};

/* Running hosts would find their partition under another P_Key, or another tenant under theirs. */
static bool keeps_chosen_pkeys(const struct partitions *partitions,
                               const struct partitions *in_force, struct error *error)
{
    struct name_index chosen = {0};
    bool kept = true;

    for (size_t i = 0; i < partitions->count; i++)
        if (partitions->list[i].pkey_is_chosen)
            name_index_add(&chosen, partitions->list[i].name, i);
    for (size_t i = 0; kept && i < in_force->count; i++) {
        const struct partition *old = &in_force->list[i];
        size_t new = name_index_find(&chosen, old->name).exact;

        if (new != NOT_NAMED && partitions->list[new].pkey != old->pkey)
            kept =
                fail_with(error,
                          "partition %s names no P_Key, and would move from 0x%04x to "
                          "0x%04x: write %s=0x%04x",
                          old->name, old->pkey, partitions->list[new].pkey, old->name, old->pkey);
    }
    name_index_clear(&chosen);
    return kept;
}

static bool may_replace(const struct policy *policy, const struct policy *in_force,
                        struct error *error)
{
    const char *path = policy->missing[PART_PARTITIONS];

    if (!policy->source.text[PART_PARTITIONS] && in_force->source.text[PART_PARTITIONS])
        return fail_with(error,
                         "%s: the file is missing, but the cluster has partitions: restore it, "
                         "or for an open fabric write '" OPEN_PARTITIONS "' in it",
                         path ? path : "partition_config_file");
    return keeps_chosen_pkeys(policy_partitions(policy), policy_partitions(in_force), error);
}

static const struct alarm_kind partitions_inherited_alarm = {.name = "partitions-inherited"};

static const struct inheritance inheritance = {
    /* If what was found cannot be used, the fabric must still not be opened. */
    .fallback = "Default=0x7fff, ipoib : ALL ;",
    .alarm = &partitions_inherited_alarm,
    .advice = "there is no partitions file, so ports keep the P_Keys that smd found, and new "
              "ones get only limited default membership: install the site's file, and run "
              "'smctl config apply'",
};

const struct policy_file partitions_file = {
    .part = PART_PARTITIONS,
    .name = "partitions",
    .key = "partition_config_file",
    .usual_name = "partitions.conf",
    .size_limit = 8 * MEBIBYTE,
    .parsed_size = sizeof(struct partitions),
    .parse = partitions_parse,
    .clear = partitions_clear,
    .when_absent = OPEN_PARTITIONS,
    .inheritance = &inheritance,
    .may_replace = may_replace,
    .entry_mark = ' ',
    .closing_mark = ';',
};
