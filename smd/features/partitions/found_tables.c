#include "smd/features/partitions/found_tables.h"

#include <stdio.h>

#include "base/bits.h"
#include "base/compare.h"
#include "smd/core/parsing.h"
#include "smd/features/partitions/partitions.h"
#include "smd/ib/mad.h"

#define BRIEF_ENTRIES_MAX 2048 /* of P_Key tables, which come to a line each */

struct holding {
    uint64_t guid;
    uint32_t statement; /* the partition, and below it whether the key is at index 0 */
    enum membership membership;
};

void found_tables_add(struct found_tables *tables, uint64_t guid, const uint16_t *pkeys,
                      size_t count)
{
    uint64_t held[(UINT16_MAX + 1) / 64] = {0};

    tables->entries += count;
    for (size_t i = 0; i < count; i++)
        bit_set(held, pkeys[i]);
    for (size_t i = 0; i < count; i++) {
        uint16_t pkey = pkeys[i], base = pkey & PKEY_BASE;
        bool both = bit_test(held, pkey ^ PKEY_FULL);
        bool first = base != PKEY_DEFAULT && base == (pkeys[0] & PKEY_BASE);
        enum membership alone = pkey & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;

        if (!base || (both && pkey == base))
            continue;
        tables->list =
            grow(tables->list, &tables->capacity, tables->count + 1, sizeof(*tables->list));
        tables->list[tables->count++] =
            (struct holding){guid, (uint32_t)base << 1 | first, both ? MEMBER_BOTH : alone};
    }
}

void found_tables_clear(struct found_tables *tables)
{
    free(tables->list);
    *tables = (struct found_tables){0};
}

static int by_statement(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;

    return a->statement != b->statement ? COMPARE(a->statement, b->statement)
                                        : COMPARE(a->guid, b->guid);
}

/* The tables do not say which partitions carry IP, so all get a broadcast group. */
static char *write_partitions(struct found_tables *holdings)
{
    static const char *const suffixes[] = {
        [MEMBER_LIMITED] = "", [MEMBER_FULL] = "=full", [MEMBER_BOTH] = "=both"};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert(out);
    if (holdings->count)
        qsort(holdings->list, holdings->count, sizeof(*holdings->list), by_statement);
    fputs("Default=0x7fff, ipoib : ALL", out);
    for (size_t i = 0; i < holdings->count; i++) {
        const struct holding *holding = &holdings->list[i];
        unsigned base = holding->statement >> 1;

        if (i > 0 && holding[-1].statement == holding->statement)
            fputs(",\n", out);
        else if (base == PKEY_DEFAULT)
            fputs(" ;\nDefault=0x7fff :\n", out);
        else
            fprintf(out, " ;\nfound_%04x=0x%04x, ipoib%s :\n", base, base,
                    holding->statement & 1 ? ", indx0" : "");
        fprintf(out, "0x%" PRIx64 "%s", holding->guid, suffixes[holding->membership]);
    }
    fputs(" ;\n", out);
    fclose(out);
    return text;
}

struct found_parsing {
    struct job job;
    bool over, abandoned;

    /* The job's, until it is over. */
    struct found_tables tables;
    struct policy_source source;
    struct policy *policy;
};

static void parse(struct job *job)
{
    struct found_parsing *parsing = (struct found_parsing *)job;
    char *text = write_partitions(&parsing->tables);
    struct error error;

    parsing->policy = policy_load(&parsing->source, &error);
    assert(parsing->policy); /* its source is that of the policy in force */
    policy_use_found(parsing->policy, found_text_beside(&parsing->source, text));
    found_tables_clear(&parsing->tables);
    policy_source_free(&parsing->source);
    free(text);
}

static void end(struct job *job)
{
    struct found_parsing *parsing = (struct found_parsing *)job;

    parsing->over = true;
    if (parsing->abandoned)
        found_parsing_free(parsing);
}

struct found_parsing *found_parsing_start(const struct job_runner *jobs,
                                          const struct policy *in_force,
                                          struct found_tables *tables)
{
    struct found_parsing *parsing = xcalloc(1, sizeof(*parsing));

    parsing->job = (struct job){parse, end};
    parsing->source = policy_source_copy(&in_force->source);
    parsing->tables = *tables;
    *tables = (struct found_tables){0};
    parsing->over = !jobs->start || (parsing->tables.entries <= BRIEF_ENTRIES_MAX &&
                                     parsing_is_brief(&parsing->source, NULL));
    if (parsing->over)
        parse(&parsing->job);
    else
        jobs->start(jobs->context, &parsing->job);
    return parsing;
}

const struct policy *found_parsing_result(const struct found_parsing *parsing)
{
    return parsing->over ? parsing->policy : NULL;
}

void found_parsing_free(struct found_parsing *parsing)
{
    if (!parsing)
        return;
    parsing->abandoned = true;
    if (!parsing->over)
        return;
    policy_free(parsing->policy);
    free(parsing);
}
