#include "smd/features/cabling/watch.h"

#include "smd/control/render.h"
#include "smd/core/policy.h"
#include "smd/features/cabling/learn.h"
#include "smd/features/quarantine/quarantines.h"
#include "smd/program/sweep.h"

/* Alarms of each kind. A split can take hundreds of switches away, and each alarm is logged. */
#define NAMED_MAX 64

/* A change is judged once it is whole: a dead switch's links leave the replica before it does. */
#define STANDBY_QUIET (200 * MSEC)
#define PATIENCE (3 * SECOND) /* with a fabric that never comes to rest */

/* Keeps the walks to a few percent of a core while hosts come and go without end. */
#define REST_PER_SWITCH (MSEC / 2)

static const struct alarm_kind switch_missing_alarm = {.name = "switch-missing", .of_tenure = true};
static const struct alarm_kind link_missing_alarm = {.name = "link-missing", .of_tenure = true};
static const struct alarm_kind link_slow_alarm = {.name = "link-slow", .of_tenure = true};
static const struct alarm_kind miscabled_alarm = {.name = "link-miscabled", .of_tenure = true};

static const struct alarm_kind *const alarm_kinds[] = {
    [FAULT_MISSING_SWITCH] = &switch_missing_alarm,
    [FAULT_MISSING] = &link_missing_alarm,
    [FAULT_SLOW] = &link_slow_alarm,
    [FAULT_MOVED] = &miscabled_alarm,
    [FAULT_SWAPPED] = &miscabled_alarm,
};

static struct cabling_watch *watch_of(const struct sm *sm)
{
    return sm->state[FEATURE_CABLING];
}

static uint64_t subject_of_fault(const struct cabling_fault *fault)
{
    return subject_of(fault->expected.from.guid, fault->expected.from.port);
}

static bool has_alarm_for(const struct fault_tally *tally, const struct cabling_fault *fault)
{
    for (const struct cabling_fault *each = tally->named; each < tally->named + tally->named_count;
         each++)
        if (alarm_kinds[each->kind] == alarm_kinds[fault->kind] &&
            subject_of_fault(each) == subject_of_fault(fault))
            return true;
    return false;
}

static void raise_alarms(struct fabric *fabric, const struct fault_tally *tally)
{
    for (size_t i = 0; i < tally->named_count; i++) {
        const struct cabling_fault *fault = &tally->named[i];

        alarm_raise(&fabric->alarms, alarm_kinds[fault->kind], subject_of_fault(fault), "%s",
                    cabling_fault_text(fabric, fault).text);
    }
    for (enum cabling_fault_kind kind = 0; kind < COUNT_OF(alarm_kinds); kind++) {
        if (tally->counts[kind] > NAMED_MAX)
            alarm_raise(&fabric->alarms, alarm_kinds[kind], UINT64_MAX - kind,
                        "%zu more are listed by smctl cabling kind=%s",
                        tally->counts[kind] - NAMED_MAX, fault_kind_name(kind));
        else
            alarm_clear(&fabric->alarms, alarm_kinds[kind], UINT64_MAX - kind);
    }
}

static void show_found(struct sm *sm)
{
    struct cabling_watch *watch = watch_of(sm);
    struct fault_tally before = watch->shown;

    watch->shown = watch->found;
    watch->found = before;
    if (!sm->leading)
        return;
    for (size_t i = 0; i < before.named_count; i++)
        if (!has_alarm_for(&watch->shown, &before.named[i]))
            alarm_clear(&sm->fabric->alarms, alarm_kinds[before.named[i].kind],
                        subject_of_fault(&before.named[i]));
    raise_alarms(sm->fabric, &watch->shown);
}

static void tally_switch(const struct fabric *fabric, uint64_t guid, struct fault_tally *tally)
{
    struct cabling_fault fault;

    for (unsigned port = 0; cabling_next_fault(fabric, guid, &port, &fault);) {
        if (tally->counts[fault.kind]++ >= NAMED_MAX)
            continue;
        tally->named = grow(tally->named, &tally->capacity, tally->named_count + 1, sizeof(fault));
        tally->named[tally->named_count++] = fault;
    }
}

/* Does the stage's work for one switch. Returns false if none is left. */
static bool visit_next(struct fabric *fabric, struct cabling_watch *watch)
{
    if (watch->stage == WATCH_STORING) {
        if (!known_awaits_storing(fabric))
            return false;
        known_store_one(fabric);
        return true;
    }
    if (watch->stage == WATCH_LEARNING) {
        size_t count;
        struct node *const *nodes = topology_nodes(fabric->topology, &count);

        while (watch->index < count && nodes[watch->index]->type != NODE_SWITCH)
            watch->index++;
        if (watch->index >= count)
            return false;
        cabling_learn(fabric, nodes[watch->index++]);
        return true;
    }
    if (watch->index >= known_all(fabric)->count)
        return false;

    const struct known_switch *known = known_all(fabric)->items[watch->index++];
    if (watch->stage == WATCH_REPLACING)
        cabling_seek_replacement(fabric, known->guid);
    else
        tally_switch(fabric, known->guid, &watch->found);
    return true;
}

/* The policy has the name map. */
static uint64_t count_changes(const struct sm *sm)
{
    return watch_of(sm)->records + known_version(sm->fabric) + fabric_policy_generation(sm->fabric);
}

static void enter(struct sm *sm, unsigned stage)
{
    struct cabling_watch *watch = watch_of(sm);

    watch->stage = stage;
    watch->index = 0;
    if (stage != WATCH_JUDGING)
        return;
    watch->at_judging = count_changes(sm);
    watch->found = (struct fault_tally){.named = watch->found.named,
                                        .capacity = watch->found.capacity,
                                        .known_version = known_version(sm->fabric)};
}

static void outdate(struct sm *sm, usec_t since)
{
    watch_of(sm)->outdated_since = since;
    watch_of(sm)->sweeps = sweep_status(sm->sweep).sweeps;
}

static void end_walk(struct sm *sm, usec_t now)
{
    struct cabling_watch *watch = watch_of(sm);

    watch->stage = WATCH_IDLE;
    watch->rests_until = now + (usec_t)known_all(sm->fabric)->count * REST_PER_SWITCH;
    if (count_changes(sm) != watch->at_judging && now - watch->outdated_since < PATIENCE)
        return;
    show_found(sm);
    outdate(sm, count_changes(sm) == watch->at_start ? NEVER : now);
}

/*
 * When a walk may begin, or go on. Before the subnet is up, every switch that is not published yet
 * would seem to be missing. A takeover or a repair is waited for, however long its round takes.
 */
static usec_t next_walk(const struct sm *sm, usec_t now)
{
    const struct cabling_watch *watch = watch_of(sm);
    usec_t calm_at = watch->changed_at + STANDBY_QUIET;

    if (watch->outdated_since == NEVER)
        return NEVER;
    if (sm->leading) {
        struct sweep_status sweep = sweep_status(sm->sweep);

        if (!sweep.subnet_up || (sweep.busy && sweep.sweeps == watch->sweeps))
            return NEVER;
        calm_at = sweep.busy ? NEVER : now;
    }
    return MAX(watch->rests_until, MIN(calm_at, watch->outdated_since + PATIENCE));
}

usec_t cabling_watch_step(struct sm *sm, usec_t now)
{
    struct cabling_watch *watch = watch_of(sm);
    struct slice slice = {0};

    if (count_changes(sm) != watch->seen || known_awaits_storing(sm->fabric)) {
        watch->seen = count_changes(sm);
        watch->changed_at = now;
        if (watch->outdated_since == NEVER)
            outdate(sm, now);
    }

    usec_t due = next_walk(sm, now);
    if (due > now)
        return due;
    if (watch->stage == WATCH_IDLE) {
        watch->at_start = watch->seen;
        enter(sm, sm->leading ? WATCH_STORING : WATCH_JUDGING);
    }
    while (watch->stage != WATCH_IDLE && slice_has_time(&slice)) {
        if (visit_next(sm->fabric, watch))
            continue;
        if (watch->stage == WATCH_JUDGING)
            end_walk(sm, now);
        else
            enter(sm, watch->stage + 1);
    }
    return watch->stage == WATCH_IDLE ? next_walk(sm, now) : now;
}

void cabling_watch_record(struct sm *sm, uint8_t table, const uint8_t *key, bool erased)
{
    if (table == TABLE_NODES)
        watch_of(sm)->records +=
            erased ||
            topology_node(sm->fabric->topology, ib_get(key, KEY_GUID))->type == NODE_SWITCH;
    else
        watch_of(sm)->records += table == TABLE_QUARANTINES;
}

/* The next step starts to count its patience afresh. */
static void start_over(struct cabling_watch *watch)
{
    watch->stage = WATCH_IDLE;
    watch->outdated_since = NEVER;
    watch->rests_until = LONG_AGO;
    watch->records++;
}

void cabling_watch_open(struct sm *sm)
{
    start_over(watch_of(sm));
}

void cabling_watch_close(struct sm *sm)
{
    free(watch_of(sm)->found.named);
    free(watch_of(sm)->shown.named);
}

/* What a standby noted may be a moment old, so each fault is looked at again. */
void cabling_watch_lead(struct sm *sm)
{
    struct fault_tally *shown = &watch_of(sm)->shown;

    for (size_t i = shown->named_count; i-- > 0;) {
        struct cabling_fault *noted = &shown->named[i], now;

        if (cabling_fault_at(sm->fabric, noted->expected.from, &now) && now.kind == noted->kind)
            continue;
        shown->counts[noted->kind]--;
        *noted = shown->named[--shown->named_count];
    }
    raise_alarms(sm->fabric, shown);
    start_over(watch_of(sm));
}

void cabling_watch_step_down(struct sm *sm)
{
    known_end_tenure(sm->fabric);
    start_over(watch_of(sm));
}

bool cabling_watch_has_judged(const struct sm *sm, uint64_t version)
{
    return watch_of(sm)->shown.known_version >= version;
}

/* A missing switch has no ports to name, and Prometheus takes an empty label for none. */
static void write_fault(struct metrics *page, const struct cabling_fault *fault)
{
    struct cable_end from = fault->expected.from, to = fault->expected.to;
    struct name name = known_name(page->fabric, from.guid), peer = {""};
    struct phrase guid = phrase_of(GUID_FORMAT, from.guid), port = {""}, peer_port = {""};

    if (to.guid) {
        peer = known_name(page->fabric, to.guid);
        port = phrase_of("%u", from.port);
        peer_port = phrase_of("%u", to.port);
    }
    metric_sample(page, "cabling_fault",
                  LABELS("kind", fault_kind_name(fault->kind), "name", name.text, "guid", guid.text,
                         "port", port.text, "peer", peer.text, "peer_port", peer_port.text),
                  1);
}

void cabling_metrics(struct metrics *page)
{
    const struct sm *sm = manager_sm(page->manager);

    if (!sm)
        return;

    const struct fault_tally *shown = &watch_of(sm)->shown;
    metric_declare(page, "gauge", "cabling_faults",
                   "Remembered switches and links that are missing, slower or cabled otherwise.");
    for (enum cabling_fault_kind kind = 0; kind < COUNT_OF(alarm_kinds); kind++)
        metric_sample(page, "cabling_faults", LABELS("kind", fault_kind_name(kind)),
                      (double)shown->counts[kind]);
    metric_declare(page, "gauge", "cabling_fault", "1 for each of those, up to 64 of a kind.");
    for (size_t i = 0; i < shown->named_count; i++)
        write_fault(page, &shown->named[i]);
}
