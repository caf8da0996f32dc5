#include "smd/features/partitions/found_tables.h"

#include <stdio.h>

#include "base/compare.h"
#include "smd/core/parsing.h"
#include "smd/features/partitions/partitions.h"
#include "smd/ib/mad.h"

#define BRIEF_ENTRIES_MAX 2048 /* of P_Key tables, which come to a line each */

struct holding {
    uint64_t statement; /* the partition, and below it whether the key is at index 0 */
    uint64_t guid;
    enum membership membership;
};

struct holdings {
    struct holding *list;
    size_t count, capacity;
};

void found_tables_add(struct found_tables *tables, uint64_t guid, const uint16_t *pkeys,
                      size_t count)
{
    tables->list = grow(tables->list, &tables->capacity, tables->count + 1, sizeof(*tables->list));
    tables->list[tables->count++] =
        (struct found_table){guid, xmemdup(pkeys, count * sizeof(*pkeys)), count};
    tables->entries += count;
}

void found_tables_clear(struct found_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++)
        free(tables->list[i].pkeys);
    free(tables->list);
    *tables = (struct found_tables){0};
}

static void add_holdings(struct holdings *holdings, const struct found_table *table)
{
    uint64_t held[(UINT16_MAX + 1) / 64] = {0};

    for (size_t i = 0; i < table->count; i++)
        held[table->pkeys[i] / 64] |= UINT64_C(1) << table->pkeys[i] % 64;
    for (size_t i = 0; i < table->count; i++) {
        uint16_t pkey = table->pkeys[i], base = pkey & PKEY_BASE;
        bool both = base && held[(pkey ^ PKEY_FULL) / 64] >> pkey % 64 & 1;
        bool first = base != PKEY_DEFAULT && base == (table->pkeys[0] & PKEY_BASE);

        if (!base || (both && pkey == base))
            continue;
        holdings->list =
            grow(holdings->list, &holdings->capacity, holdings->count + 1, sizeof(struct holding));
        holdings->list[holdings->count++] =
            (struct holding){(uint64_t)base << 1 | first, table->guid,
                             both               ? MEMBER_BOTH
                             : pkey & PKEY_FULL ? MEMBER_FULL
                                                : MEMBER_LIMITED};
    }
}

static int by_statement(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;

    return a->statement != b->statement ? COMPARE(a->statement, b->statement)
                                        : COMPARE(a->guid, b->guid);
}

/* The tables do not say which partitions carry IP, so all get a broadcast group. */
static char *write_partitions(const struct holdings *holdings)
{
    static const char *const suffixes[] = {
        [MEMBER_LIMITED] = "", [MEMBER_FULL] = "=full", [MEMBER_BOTH] = "=both"};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert(out);
    fputs("Default=0x7fff, ipoib : ALL", out);
    for (size_t i = 0; i < holdings->count; i++) {
        const struct holding *holding = &holdings->list[i];
        unsigned base = (unsigned)(holding->statement >> 1);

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

static char *text_of(const struct found_tables *tables)
{
    struct holdings holdings = {0};

    for (size_t i = 0; i < tables->count; i++)
        add_holdings(&holdings, &tables->list[i]);
    if (holdings.count)
        qsort(holdings.list, holdings.count, sizeof(*holdings.list), by_statement);

    char *text = write_partitions(&holdings);
    free(holdings.list);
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
    char *text = text_of(&parsing->tables);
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
