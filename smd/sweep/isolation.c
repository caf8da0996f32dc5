/*
 * A cluster with no partitions file finds that another manager has isolated ports: the P_Key tables
 * are written down as partitions, so that they stay, and the SA and returning hosts follow them.
 */
#include <stdio.h>

#include "base/compare.h"
#include "smd/fabric/policy.h"
#include "smd/sweep/internal.h"

#define OPEN_PKEY (PKEY_FULL | PKEY_DEFAULT)

struct holding {
    uint64_t statement; /* the partition, and below it whether the key is at index 0 */
    uint64_t guid;
    enum membership membership;
};

struct holdings {
    struct holding *list;
    size_t count, capacity;
};

static bool table_is_known(const struct port *end)
{
    return end->known && end->pkey_count > 0 && !notes_of(end)->pkeys_stale;
}

static bool holds(const struct port *end, uint16_t pkey)
{
    for (size_t i = 0; i < end->pkey_count; i++)
        if (end->pkeys[i] == pkey)
            return true;
    return false;
}

static bool holds_a_tenants_key(const struct port *end)
{
    for (size_t i = 0; i < end->pkey_count; i++)
        if (end->pkeys[i] & PKEY_BASE && (end->pkeys[i] & PKEY_BASE) != PKEY_DEFAULT)
            return true;
    return false;
}

/* The default key of a port that is not running may be no more than its firmware's choice. */
static bool table_was_given(const struct device *device)
{
    return table_is_known(device->end) &&
           (device_carries_traffic(device) || holds_a_tenants_key(device->end));
}

/* Tables that this cluster wrote, under a file that it has since dropped, are not to be kept. */
static bool is_anothers_work(const struct device *device)
{
    const struct port *end = device->end;
    const struct port *left = topology_port(device->sweep->fabric->topology, end->guid);

    return device->sweep->hazards.inheriting ||
           (left && !left->node->unsettled && left->pkey_count == end->pkey_count &&
            memcmp(left->pkeys, end->pkeys, end->pkey_count * sizeof(*end->pkeys)) != 0);
}

static bool shows_isolation(const struct device *device)
{
    return !is_switch(device->end) && table_was_given(device) &&
           (holds_a_tenants_key(device->end) || !holds(device->end, OPEN_PKEY)) &&
           is_anothers_work(device);
}

static void add_holdings(struct holdings *holdings, const struct port *end)
{
    for (size_t i = 0; i < end->pkey_count; i++) {
        uint16_t pkey = end->pkeys[i], base = pkey & PKEY_BASE;
        bool both = base && holds(end, pkey ^ PKEY_FULL);
        bool first = base != PKEY_DEFAULT && base == (end->pkeys[0] & PKEY_BASE);

        if (!base || (both && pkey == base))
            continue;
        holdings->list =
            grow(holdings->list, &holdings->capacity, holdings->count + 1, sizeof(struct holding));
        holdings->list[holdings->count++] = (struct holding){(uint64_t)base << 1 | first, end->guid,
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

void isolation_inherit(struct sweep *sweep)
{
    const struct policy *policy = sweep->fabric->policy;
    struct holdings holdings = {0};
    bool isolated = false;

    if (!sweep->doubting || policy->source.text[PART_PARTITIONS] || policy->found_partitions ||
        !fabric_policy_generation(sweep->fabric))
        return;
    for (size_t i = 0; i < sweep->all.count; i++)
        isolated |= shows_isolation(sweep->all.items[i]);
    if (!isolated)
        return;
    for (size_t i = 0; i < sweep->all.count; i++)
        if (table_was_given(sweep->all.items[i]))
            add_holdings(&holdings, sweep->all.items[i]->end);
    if (holdings.count)
        qsort(holdings.list, holdings.count, sizeof(*holdings.list), by_statement);

    char *text = write_partitions(&holdings);
    fabric_policy_inherit(sweep->fabric, text);
    free(text);
    free(holdings.list);
}
