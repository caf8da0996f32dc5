/* Partitions: which ports hold which P_Keys. */
#include "smd/features/feature.h"

#include <stdio.h>

#include "base/bits.h"
#include "base/compare.h"
#include "smd/core/parsing.h"
#include "smd/core/policy_change.h"
#include "smd/features/partitions/commands.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/features/partitions/records.h"
#include "smd/features/partitions/regrant.h"
#include "smd/features/partitions/sa_records.h"
#include "smd/features/partitions/settings.h"
#include "smd/features/partitions/tenure.h"

/*
 * A cluster with no partitions file finds that another manager has isolated ports: the P_Key tables
 * are written down as partitions, so that they stay, and the SA and returning hosts follow them.
 */

#define BRIEF_ENTRIES_MAX 2048 /* of P_Key tables, which come to a line each */

struct holding {
    uint64_t guid;
    uint32_t statement; /* the partition, and below it whether the key is at index 0 */
    enum membership membership;
};

/* The P_Key tables that the fabric showed. Once they are being parsed, a job may have them. */
struct found_tables {
    struct job job;
    enum {
        FOUND_ORDINARY,
        FOUND_ISOLATION,
        FOUND_PARSING,
        FOUND_PARSED
    } state;
    bool abandoned;
    struct holding *list; /* one for each port in each partition */
    size_t count, capacity;
    size_t entries; /* of all the tables, empty ones too */
    struct policy_source source;
    struct policy *policy;
};

static void add_table(struct found_tables *tables, uint64_t guid, const uint16_t *pkeys,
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

static void parse(struct job *job)
{
    struct found_tables *tables = (struct found_tables *)job;
    char *text = write_partitions(tables);
    struct error error;

    tables->policy = policy_load(&tables->source, &error);
    assert(tables->policy); /* its source is that of the policy in force */
    policy_use_found(tables->policy, found_text_beside(&tables->source, text));
    policy_source_free(&tables->source);
    free(text);
}

static void abandon(struct found_tables *tables)
{
    tables->abandoned = true;
    if (tables->state == FOUND_PARSING)
        return;
    policy_free(tables->policy);
    free(tables->list);
    free(tables);
}

static void end_parsing(struct job *job)
{
    struct found_tables *tables = (struct found_tables *)job;

    tables->state = FOUND_PARSED;
    if (tables->abandoned)
        abandon(tables);
}

/* Tables that this cluster wrote, under a file that it has since dropped, are not to be kept. */
static bool is_anothers_work(const struct device *device)
{
    const struct port *end = device->end;
    const struct port *left = topology_port(device->view->fabric->topology, end->guid);

    return sweep_of(device)->tenure.hazards.inheriting ||
           (left && !left->node->unsettled && left->pkey_count == end->pkey_count &&
            memcmp(left->pkeys, end->pkeys, end->pkey_count * sizeof(*end->pkeys)) != 0);
}

static bool isolation_may_be_inherited(const struct sweep *sweep)
{
    const struct policy *policy = sweep->fabric->policy;

    return sweep->tenure.doubting && !policy->source.text[PART_PARTITIONS] && !policy->found &&
           fabric_policy_generation(sweep->fabric);
}

static void isolation_forget(struct sweep *sweep)
{
    struct found_tables **tables = &partitions_tenure(sweep)->found;

    if (*tables)
        abandon(*tables);
    *tables = NULL;
}

static void isolation_note(struct device *device)
{
    struct found_tables **tables = &partitions_tenure(sweep_of(device))->found;
    const struct port *end = device->end;
    bool is_open = false, is_a_tenants = false;

    if (!end->known || end->pkey_count == 0 || pkeys_are_unknown(end))
        return;
    for (size_t i = 0; i < end->pkey_count; i++) {
        is_open |= end->pkeys[i] == (PKEY_FULL | PKEY_DEFAULT);
        /* What a command has granted is this cluster's work, whichever master wrote it. */
        is_a_tenants |= end->pkeys[i] & PKEY_BASE && (end->pkeys[i] & PKEY_BASE) != PKEY_DEFAULT &&
                        !tenant_find(device->view->fabric, end->pkeys[i]);
    }
    /* The default key of a port that is not running may be no more than its firmware's choice. */
    if (!is_a_tenants && !device_carries_traffic(device))
        return;
    if (!*tables)
        *tables = xcalloc(1, sizeof(**tables));
    if (!is_switch(end) && (is_a_tenants || !is_open) && is_anothers_work(device))
        (*tables)->state = FOUND_ISOLATION;
    add_table(*tables, end->guid, end->pkeys, end->pkey_count);
}

static bool isolation_inherit(struct sweep *sweep)
{
    struct found_tables *tables = partitions_tenure(sweep)->found;
    const struct job_runner *jobs = &sweep->sm->jobs;

    if (tables && tables->state == FOUND_ISOLATION) {
        tables->state = FOUND_PARSING;
        tables->job = (struct job){parse, end_parsing};
        tables->source = policy_source_copy(&sweep->fabric->policy->source);
        if (jobs->start &&
            (tables->entries > BRIEF_ENTRIES_MAX || !parsing_is_brief(&tables->source, NULL))) {
            jobs->start(jobs->context, &tables->job);
        } else {
            parse(&tables->job);
            tables->state = FOUND_PARSED;
        }
    }
    if (tables && tables->state == FOUND_PARSING)
        return false;
    if (tables && tables->policy)
        fabric_policy_inherit(sweep->fabric, tables->policy);
    isolation_forget(sweep);
    return true;
}

static bool settle_keys(struct policy *policy, const struct origin *origin UNUSED)
{
    struct partitions_settings *settings = policy->settings[FEATURE_PARTITIONS];

    if (settings->no_partition_enforcement)
        settings->part_enforce = 0;
    return true;
}

static uint64_t hazard_cause(const struct policy *policy, enum hazard hazard)
{
    return hazard == HAZARD_PROTECTION_LOSS ? partitions_settings(policy)->part_enforce : 0;
}

static void end_tenure(struct sweep *sweep)
{
    isolation_forget(sweep);
    regrant_forget(sweep);
}

static bool is_for_tables(const struct sweep *sweep)
{
    return sweep->round.tables_only;
}

static const struct phase phases[] = {
    {STAGE_ENROL, "planning", is_for_tables, regrant_enrol, .for_tables = true},
    {STAGE_EXAMINE, "reading P_Keys", .visit = pkeys_read},
    {STAGE_EXAMINE, "reading P_Keys", isolation_may_be_inherited, isolation_forget, isolation_note,
     isolation_inherit, .everyone = true, .waits = true},
    {0},
};

static const struct program_hooks program = {
    .attributes = LIST_OF(attribute, &pkeys_attribute),
    .phases = phases,
    .tenure_size = sizeof(struct partitions_tenure),
    .end = end_tenure,
    .want_port_info = pkeys_want_enforcement,
    .present = pkeys_present,
    .hazard_cause = hazard_cause,
};

const struct feature partitions_feature = {
    .keys = partitions_keys,
    .files = LIST_OF(policy_file, &partitions_file),
    .settle_keys = settle_keys,
    .tables = LIST_OF(table, &tenants_table, &tenant_members_table),
    .record_changed = regrant_note_record,
    .sa = &partitions_sa,
    .control = &partitions_control,
    .program = &program,
};
