#include "smd/features/partitions/isolation.h"

#include "smd/core/policy_change.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/partitions/pkeys.h"

#define OPEN_PKEY (PKEY_FULL | PKEY_DEFAULT)

static bool table_is_known(const struct port *end)
{
    return end->known && end->pkey_count > 0 && !pkeys_are_unknown(end);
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
    const struct port *left = topology_port(device->view->fabric->topology, end->guid);

    return sweep_of(device)->tenure.hazards.inheriting ||
           (left && !left->node->unsettled && left->pkey_count == end->pkey_count &&
            memcmp(left->pkeys, end->pkeys, end->pkey_count * sizeof(*end->pkeys)) != 0);
}

static bool shows_isolation(const struct device *device)
{
    return !is_switch(device->end) && table_was_given(device) &&
           (holds_a_tenants_key(device->end) || !holds(device->end, OPEN_PKEY)) &&
           is_anothers_work(device);
}

bool isolation_may_be_inherited(const struct sweep *sweep)
{
    const struct policy *policy = sweep->fabric->policy;

    return sweep->tenure.doubting && !policy->source.text[PART_PARTITIONS] && !policy->found &&
           fabric_policy_generation(sweep->fabric);
}

void isolation_forget(struct sweep *sweep)
{
    struct isolation *isolation = sweep_part(sweep, FEATURE_PARTITIONS);

    found_tables_clear(&isolation->tables);
    found_parsing_free(isolation->parsing);
    *isolation = (struct isolation){0};
}

void isolation_note(struct device *device)
{
    struct isolation *isolation = sweep_part(sweep_of(device), FEATURE_PARTITIONS);
    const struct port *end = device->end;

    isolation->shown = isolation->shown || shows_isolation(device);
    if (table_was_given(device))
        found_tables_add(&isolation->tables, end->guid, end->pkeys, end->pkey_count);
}

bool isolation_inherit(struct sweep *sweep)
{
    struct isolation *isolation = sweep_part(sweep, FEATURE_PARTITIONS);

    if (isolation->shown && !isolation->parsing)
        isolation->parsing =
            found_parsing_start(&sweep->sm->jobs, sweep->fabric->policy, &isolation->tables);
    if (isolation->parsing && !found_parsing_result(isolation->parsing))
        return false;
    if (isolation->parsing)
        fabric_policy_inherit(sweep->fabric, found_parsing_result(isolation->parsing));
    isolation_forget(sweep);
    return true;
}
