/* Maintenance: an operator drains a switch, so that work on it disturbs no traffic. */
#include "smd/control/render.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/maintenance/commands.h"
#include "smd/features/maintenance/cut_off.h"
#include "smd/features/maintenance/drains.h"
#include "smd/features/maintenance/transit.h"
#include "smd/program/state.h"

static const struct alarm_kind in_use_alarm = {.name = "drained-switch-in-use", .of_tenure = true};

/* The index of the next drain to judge. All are judged again when routes or drains change. */
static size_t *next_to_judge(const struct sm *sm)
{
    return sm->state[FEATURE_MAINTENANCE];
}

static void judge_again(struct sm *sm)
{
    *next_to_judge(sm) = 0;
}

static void raise_in_use(struct fabric *fabric, const struct node *node)
{
    struct cut_off cut = cut_off_by(fabric, node);
    struct error whom = {"traffic that has no other way"};

    if (cut.host_count)
        fail_with(&whom, "the only way to %s, among them \"%s\"",
                  counted(cut.host_count, "adapter port", "adapter ports").text,
                  node_label(fabric->policy, cut.hosts[cut.host_count - 1]->node).text);
    alarm_raise(&fabric->alarms, &in_use_alarm, node->guid,
                "do not switch off \"%s\": it is drained, but carries %s",
                node_label(fabric->policy, node).text, whom.text);
    free(cut.hosts);
}

/* One drain in each turn, and only once the routes have followed the latest change. */
static usec_t step(struct sm *sm, usec_t now)
{
    const struct drain *drain = drain_at(sm->fabric, *next_to_judge(sm));

    if (!drain || !sm->leading || sweep_status(sm->sweep).busy)
        return NEVER;

    const struct node *node = topology_node(sm->fabric->topology, drain->switch_guid);
    if (node && carries_transit(sm->fabric, node))
        raise_in_use(sm->fabric, node);
    else
        alarm_clear(&sm->fabric->alarms, &in_use_alarm, drain->switch_guid);
    ++*next_to_judge(sm);
    return now;
}

static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key, bool erased)
{
    if (table == TABLE_DRAINS || table == TABLE_ROUTING)
        judge_again(sm);
    if (table != TABLE_DRAINS || !sweep_is_leading(sm->sweep))
        return;
    sweep_owe(sm->sweep, OWED_ROUTES);
    if (erased)
        alarm_clear(&sm->fabric->alarms, &in_use_alarm, ib_get(key, KEY_GUID));
}

static bool is_drained(const struct device *device)
{
    return is_switch(device->end) && drain_of(device->view->fabric, device->end->node->guid);
}

const struct feature maintenance_feature = {
    .tables = LIST_OF(table, &drains_table),
    .discovery = &(const struct discovery_hooks){.bars_transit = is_drained},
    .control = &maintenance_control,
    .state_size = sizeof(size_t),
    .lead = judge_again,
    .step = step,
    .record_changed = record_changed,
};
