/* Partitions that were read from a fabric's P_Key tables, and stand in for a file. */
#include "smd/config/parts.h"

/* If they cannot be used, the fabric must still not be opened. */
#define CLOSED_PARTITIONS "Default=0x7fff, ipoib : ALL ;"

static bool parse(struct policy *policy, const char *text)
{
    struct error error;
    struct reader reader;

    partitions_free(&policy->partitions);
    policy->partitions = (struct partitions){0};
    reader_start(&reader, &(struct origin){"found partitions", .stored = true, .error = &error},
                 text);
    partitions_parse(policy, &reader);
    free(reader_finish(&reader));
    return !reader.failed;
}

void policy_use_found(struct policy *policy, const char *text)
{
    if (!text || policy->source.text[PART_PARTITIONS])
        return;
    if (!parse(policy, text))
        parse(policy, text = CLOSED_PARTITIONS);
    free(policy->found_partitions);
    policy->found_partitions = xstrdup(text);
}

bool policy_comes_from(const struct policy *policy, const struct policy_source *source,
                       const char *found)
{
    for (int part = 0; part < PART_COUNT; part++)
        if (!texts_equal(policy->source.text[part], source->text[part]))
            return false;
    return source->text[PART_PARTITIONS] || texts_equal(policy->found_partitions, found);
}

const char *found_partitions_beside(const struct policy_source *source, const char *text)
{
    return text && policy_source_size(source) + strlen(text) > POLICY_SIZE_MAX ? CLOSED_PARTITIONS
                                                                               : text;
}
