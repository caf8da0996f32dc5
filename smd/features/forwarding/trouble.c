#include "smd/features/forwarding/trouble.h"

#define RETRIAL_FIRST (100 * MSEC)
#define RETRIAL_UNANSWERED_MAX (4 * SECOND)
#define RETRIAL_REFUSED_MAX (30 * SECOND)

static const struct alarm_kind tables_unwritten_alarm = {
    .name = "tables-unwritten", .of_tenure = true, .shortfall = true};

void trouble_plan_retrial(struct switches *switches, struct switch_state *state, bool answered)
{
    if (state->retrial.at == NEVER)
        backoff_plan(&state->retrial, switches->now, RETRIAL_FIRST,
                     answered ? RETRIAL_REFUSED_MAX : RETRIAL_UNANSWERED_MAX);
    switches->retry_at = MIN(switches->retry_at, state->retrial.at);
}

static void note_failure(struct switches *switches, struct switch_state *state,
                         enum trouble trouble)
{
    bool first = state->trouble == TROUBLE_NONE;

    state->trouble = MAX(state->trouble, trouble);
    if (first)
        switches->env->switch_failed(switches->env->context, state->guid);
}

void trouble_note_silence(struct switches *switches, struct switch_state *state,
                          enum trouble trouble)
{
    health_worsen(&switches->env->requests->health, switch_id(state), HEALTH_SUSPECT,
                  switches->now);
    note_failure(switches, state, trouble);
}

static uint8_t refusal_of(const struct table_state *table)
{
    return table->attribute == ATTR_LFT ? REFUSED_LFT : REFUSED_MFT;
}

static uint8_t refused_tables(struct switch_state *state)
{
    uint8_t refused = 0;

    FOR_EACH_TABLE (table, state)
        refused |= table->uptake == UPTAKE_GOOD ? 0 : refusal_of(table);
    return refused;
}

void trouble_note_refusal(struct switches *switches, struct switch_state *state,
                          struct table_state *table, enum uptake uptake, const char *how)
{
    if (table->uptake == UPTAKE_GOOD)
        log_limited(&switches->log_limit, switches->now, LEVEL_WARNING,
                    "switch %s refused a block of its %s table, %s",
                    switches_name(switches, state->guid).text,
                    table->attribute == ATTR_LFT ? "unicast" : "multicast", how);
    table->uptake = MAX(table->uptake, uptake);
    trouble_plan_retrial(switches, state, true);
    note_failure(switches, state, TROUBLE_BLAMED);
    switches->env->switch_refuses(switches->env->context, state->guid, refused_tables(state));
}

static bool is_unsettled(const struct switches *switches, const struct switch_state *state,
                         const struct table_state *table)
{
    const struct lft_record *record = forwarding_record(switches->env->fabric, state->guid);

    if (table->attribute == ATTR_MFT)
        return BITS_ANY(state->suspect);
    return !record || BITS_ANY(record->unsettled);
}

static void review(struct switches *switches, struct switch_state *state)
{
    const struct forward_env *env = switches->env;
    bool had_refused = refused_tables(state), unsettled = false;

    FOR_EACH_TABLE (table, state) {
        if (is_unsettled(switches, state, table))
            unsettled = true;
        else if (table->uptake == UPTAKE_CATCHING_UP)
            table->uptake = UPTAKE_GOOD;
    }
    if (had_refused)
        env->switch_refuses(env->context, state->guid, refused_tables(state));
    if (!unsettled) {
        alarm_clear(&env->fabric->alarms, &tables_unwritten_alarm, state->guid);
        if (!switch_is_silent(switches, state) && !refused_tables(state))
            state->trouble = TROUBLE_NONE;
    } else if (state->trouble == TROUBLE_BLAMED) {
        alarm_raise(&env->fabric->alarms, &tables_unwritten_alarm, state->guid,
                    "switch %s may lack some routes: its tables could not be written",
                    switches_name(switches, state->guid).text);
    }
}

void trouble_review(struct switches *switches)
{
    for (size_t i = 0; i < switches->count; i++)
        if (switches->list[i].trouble != TROUBLE_NONE)
            review(switches, &switches->list[i]);
}

void trouble_blame(struct switches *switches, struct switch_state *state)
{
    if (state->trouble != TROUBLE_BLAMED) {
        state->trouble = TROUBLE_BLAMED;
        review(switches, state);
    }
}

/* How it failed an earlier master is not known, so no pass waits for it before a retrial. */
void trouble_inherit(struct switches *switches, struct switch_state *state)
{
    const struct node *node = topology_node(switches->env->fabric->topology, state->guid);

    FOR_EACH_TABLE (table, state) {
        if (node && node->ports[0].refused & refusal_of(table)) {
            table->uptake = UPTAKE_DROPS_SETS;
            state->trouble = TROUBLE_BLAMED;
            trouble_plan_retrial(switches, state, false);
        }
    }
}

void trouble_forget(struct switches *switches, const struct switch_state *state)
{
    if (state->trouble == TROUBLE_NONE)
        return;
    alarm_clear(&switches->env->fabric->alarms, &tables_unwritten_alarm, state->guid);
    health_recover(&switches->env->requests->health, switch_id(state), HEALTH_SUSPECT,
                   switches->now);
}
