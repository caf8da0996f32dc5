#include "smd/features/lids/addresses.h"

#include "base/compare.h"
#include "smd/core/cluster.h"
#include "smd/features/lids/lids.h"
#include "smd/features/lids/settings.h"
#include "smd/program/hazards.h"
#include "smd/route/levels.h"

static const struct alarm_kind lids_exhausted_alarm = {
    .name = "lids-exhausted", .of_tenure = true, .shortfall = true};

struct absentee {
    uint64_t departure;
    uint16_t lid;
};

/* The feature's part of a tenure. */
struct addresses {
    bool changed; /* the SM's LID and the highest may be out of date */
    struct log_limit log;

    /* The rest lasts for one round. */
    unsigned departures_noted;    /* up to this LID */
    uint32_t lowest[LMC_MAX + 1]; /* none below is free */
    struct absentee *absentees;   /* longest absent first; NULL until a port finds no LID free */
    size_t count, next[LMC_MAX + 1];
};

static struct addresses *addresses_of(const struct sweep *sweep)
{
    return sweep_part(sweep, FEATURE_LIDS);
}

void addresses_note_change(struct sweep *sweep)
{
    addresses_of(sweep)->changed = true;
}

uint8_t addresses_policy_lmc(const struct device *device)
{
    const struct policy *policy = policy_of(device);

    if (is_switch(device->end) && (is_base_port0(device->end) || !lids_settings(policy)->lmc_esp0))
        return 0;
    return lids_settings(policy)->lmc;
}

static uint8_t wanted_lmc(const struct device *device)
{
    return hazard_holds_back(device->end, HAZARD_LID_CHANGE) && port_lid(device->end)
               ? (uint8_t)ib_get(device->end->info, PI_LMC)
               : addresses_policy_lmc(device);
}

bool lids_may_be_given(const struct policy *policy, struct lid_range range)
{
    uint16_t reserved = policy->master_sm_lid;

    return lid_range_is_valid(range) && (reserved < range.lid || reserved >= lid_range_end(range));
}

/* Below, `guid` is the one that needs LIDs: the device's own, or a further one. */
static bool lids_are_free_for(const struct device *device, uint64_t guid, struct lid_range range)
{
    return lids_may_be_given(policy_of(device), range) &&
           !lids_rival(device->view->fabric, range, guid);
}

static struct lid_range lowest_free(struct addresses *search, struct device *device, uint64_t guid,
                                    uint8_t lmc)
{
    uint32_t *next = &search->lowest[lmc];

    for (; *next <= LID_UNICAST_MAX; *next += 1U << lmc) {
        struct lid_range range = {(uint16_t)*next, lmc};

        if (lids_are_free_for(device, guid, range))
            return range;
    }
    return (struct lid_range){0};
}

static bool is_present(const struct view *view, uint64_t guid)
{
    return topology_port(view->topology, guid) || lids_are_further(view->fabric, guid);
}

/* UINT64_MAX if the port's LIDs may not be taken. A member of the cluster is expected back. */
static uint64_t departure_of(const struct view *view, uint64_t guid)
{
    if (is_present(view, guid) || cluster_has_port(view->fabric, guid))
        return UINT64_MAX;
    /* A further GUID that was given its LID in this round has no record yet. */
    return lids_departure(view->fabric, guid) ? lids_departure(view->fabric, guid) : UINT64_MAX;
}

static int by_departure(const void *a, const void *b)
{
    const struct absentee *left = a, *right = b;

    return left->departure != right->departure ? COMPARE(left->departure, right->departure)
                                               : COMPARE(left->lid, right->lid);
}

static void list_absentees(struct addresses *search, const struct view *view)
{
    search->absentees = xcalloc(lids_end(view->fabric) + 1, sizeof(*search->absentees));
    for (unsigned lid = 1; lid < lids_end(view->fabric); lid++) {
        uint64_t guid = lids_holder(view->fabric, (uint16_t)lid);
        uint64_t departure = guid ? departure_of(view, guid) : UINT64_MAX;

        if (departure != UINT64_MAX)
            search->absentees[search->count++] = (struct absentee){departure, (uint16_t)lid};
    }
    qsort(search->absentees, search->count, sizeof(*search->absentees), by_departure);
}

/* A range that several ports share has its turn with the last of them to leave. */
static bool is_abandoned(const struct device *device, uint64_t guid, struct lid_range range,
                         uint64_t departure)
{
    for (unsigned lid = range.lid; lid < lid_range_end(range); lid++) {
        uint64_t holder = lids_holder(device->view->fabric, (uint16_t)lid);

        if (holder && holder != guid && departure_of(device->view, holder) > departure)
            return false;
    }
    return lids_may_be_given(policy_of(device), range);
}

static void evict(struct addresses *search, struct device *device, uint64_t guid,
                  struct lid_range range)
{
    struct view *view = device->view;

    for (uint64_t holder; (holder = lids_rival(view->fabric, range, guid));) {
        struct lid_range held = lids_of(view->fabric, holder);

        log_limited(&search->log, view->now, LEVEL_NOTICE,
                    "no LID is free, so %s takes LID %u from port " GUID_FORMAT
                    ", which has been absent longest",
                    link_name(policy_of(device), device->end).text, held.lid, holder);
        lids_set(view->fabric, holder, (struct lid_range){0});
        /* What is left over is free for the next port. */
        for (unsigned lmc = 0; held.lmc > range.lmc && lmc <= LMC_MAX; lmc++)
            search->lowest[lmc] = MIN(search->lowest[lmc], (uint32_t)held.lid >> lmc << lmc);
    }
}

/* The lowest free LIDs, else those of the port that was absent longest, else LID 0. */
static struct lid_range find_lids(struct addresses *search, struct device *device, uint64_t guid,
                                  uint8_t lmc)
{
    struct lid_range lowest = lowest_free(search, device, guid, lmc);

    if (lowest.lid)
        return lowest;
    if (!search->absentees)
        list_absentees(search, device->view);
    while (search->next[lmc] < search->count) {
        struct absentee absentee = search->absentees[search->next[lmc]++];
        struct lid_range range = {(uint16_t)(absentee.lid >> lmc << lmc), lmc};

        if (is_abandoned(device, guid, range, absentee.departure)) {
            evict(search, device, guid, range);
            return range;
        }
    }
    return (struct lid_range){0};
}

static bool uses_its_lids(const struct sweep *sweep, uint64_t guid)
{
    const struct port *port = topology_port(sweep->view->topology, guid);

    if (guid == sweep->view->own->end->guid && sweep->fabric->policy->master_sm_lid)
        return true;
    return port && device_carries_traffic(device_of(port)) &&
           port_lid(port) == lids_of(sweep->fabric, guid).lid;
}

static bool may_displace(const struct device *device, struct lid_range range)
{
    for (unsigned lid = range.lid; lid < lid_range_end(range); lid++) {
        uint64_t holder = lids_holder(device->view->fabric, (uint16_t)lid);

        if (holder && holder != device->end->guid &&
            (!device_carries_traffic(device) || uses_its_lids(sweep_of(device), holder)))
            return false;
    }
    return true;
}

static void displace_rivals(struct device *device, struct lid_range range)
{
    struct sweep *sweep = sweep_of(device);

    for (uint64_t rival; (rival = lids_rival(sweep->fabric, range, device->end->guid));) {
        const struct port *port = topology_port(sweep->view->topology, rival);

        log_limited(&sweep->view->trouble_log, sweep->view->now, LEVEL_NOTICE,
                    "LID clash: %s is active with LID %u, and takes it from port " GUID_FORMAT,
                    link_name(policy_of(device), device->end).text, range.lid, rival);
        lids_set(sweep->fabric, rival, (struct lid_range){0});
        if (port)
            device_enrol(device_of(port));
    }
}

static void begin(struct sweep *sweep)
{
    struct addresses *addresses = addresses_of(sweep);

    free(addresses->absentees);
    *addresses = (struct addresses){.changed = addresses->changed, .log = addresses->log};
    addresses->changed |= (sweep->view->news & NEWS_DEPARTURE) != 0;
    if (!addresses->changed || !alarm_is_raised(&sweep->fabric->alarms, "lids-exhausted"))
        return;
    FOR_EACH_LISTED (device, &sweep->view->all)
        if (!device_work(device)->lids.lid)
            device_enrol(device);
}

static void adopt(struct device *device)
{
    struct sweep *sweep = sweep_of(device);
    struct lid_range found = {port_lid(device->end), wanted_lmc(device)};
    struct lid_range remembered = lids_of(sweep->fabric, device->end->guid);

    if (!device_is_known(device))
        return;
    /* Before any LID is given out, so that a lower LMC helps the ports that have none. */
    if (remembered.lmc > found.lmc)
        lids_set(sweep->fabric, device->end->guid, (struct lid_range){remembered.lid, found.lmc});
    if (found.lid == remembered.lid || !lids_may_be_given(policy_of(device), found) ||
        lids_settings(policy_of(device))->reassign_lids)
        return;
    /* Only a master in doubt thinks the port may know better than its own table. */
    if (remembered.lid && !(sweep->tenure.doubting && device_carries_traffic(device)))
        return;
    if (may_displace(device, found)) {
        displace_rivals(device, found);
        lids_set(sweep->fabric, device->end->guid, found);
    } else if (device_carries_traffic(device)) {
        log_limited(&sweep->view->trouble_log, sweep->view->now, LEVEL_NOTICE,
                    "LID clash: %s loses LID %u, which port " GUID_FORMAT " is using",
                    link_name(policy_of(device), device->end).text, found.lid,
                    lids_rival(sweep->fabric, found, device->end->guid));
    }
}

/*
 * The order in which new ports get their LIDs: leaf by leaf, as seen from the top of the tree. It
 * is the same whichever node is master, and routing counts hosts that way too. A leaf's LIDs then
 * share blocks of the forwarding tables, so that a failure rewrites few.
 */

struct search {
    struct device_list switches;
    uint32_t visited;
};

/* The device's place in the latest search, from 1; 0 if that has not come to it. */
static uint32_t *rank_of(const struct device *device)
{
    return device_part(device, FEATURE_LIDS);
}

static void visit(struct search *search, struct device *device)
{
    if (*rank_of(device))
        return;
    *rank_of(device) = ++search->visited;
    if (is_switch(device->end))
        device_list_add(&search->switches, device);
}

static void start_search(struct search *search, const struct view *view)
{
    search->switches.count = search->visited = 0;
    FOR_EACH_LISTED (device, &view->all)
        *rank_of(device) = 0;
}

/* A switch of the highest level, or NULL. */
static struct device *find_top(struct search *search, const struct view *view)
{
    size_t count;
    struct node *const *nodes = topology_nodes(view->topology, &count);

    start_search(search, view);
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->type == NODE_SWITCH)
            visit(search, device_of(nodes[i]->ports));
    if (search->switches.count == 0)
        return NULL;

    struct route_graph graph = {0};
    uint32_t *hosts = xcalloc(search->switches.count, sizeof(*hosts));
    FOR_EACH_LISTED (each, &search->switches)
        route_graph_add_switch(&graph, each->end->node->guid, each->end->node->port_count, 0);
    for (uint32_t i = 0; i < search->switches.count; i++)
        FOR_EACH_PORT (port, search->switches.items[i]) {
            if (port->peer && is_switch(port->peer))
                route_graph_connect(&graph, i, port->number, *rank_of(device_of(port->peer)) - 1,
                                    port->peer->number, 0, false);
            hosts[i] += port->peer && node_is_host(port->peer->node);
        }

    struct levels levels = levels_find(&graph, hosts);
    struct device *top = search->switches.items[levels.rising[graph.switch_count - 1]];
    levels_free(&levels);
    route_graph_free(&graph);
    free(hosts);
    return top;
}

static int by_rank(const void *left, const void *right)
{
    const struct device *a = *(struct device *const *)left, *b = *(struct device *const *)right;

    return *rank_of(a) != *rank_of(b) ? COMPARE(*rank_of(a), *rank_of(b))
                                      : COMPARE(a->end->guid, b->end->guid);
}

/* Sorts the enrolled devices, if several need a LID. */
static void order(struct sweep *sweep)
{
    struct view *view = sweep->view;
    struct device_list *list = &view->enrolled;
    struct search search = {0};
    size_t newcomers = 0;

    FOR_EACH_LISTED (device, list)
        newcomers += device_is_known(device) && !lids_of(view->fabric, device->end->guid).lid;

    struct device *top = newcomers > 1 ? find_top(&search, view) : NULL;
    if (top) {
        start_search(&search, view);
        visit(&search, top);
        /* Breadth first, in order of port. */
        FOR_EACH_LISTED (from, &search.switches)
            FOR_EACH_PORT (port, from)
                if (port->peer)
                    visit(&search, device_of(port->peer));
        qsort(list->items, list->count, sizeof(*list->items), by_rank);
    }
    free(search.switches.items);
}

static bool has_changed(const struct sweep *sweep)
{
    return addresses_of(sweep)->changed;
}

/* By comparing, so that a port that left while there was no master is noticed too. */
static bool note_departures(struct sweep *sweep)
{
    unsigned *lid = &addresses_of(sweep)->departures_noted;
    struct slice slice = {0};

    while (*lid < lids_end(sweep->fabric) && slice_has_time(&slice)) {
        uint64_t guid = lids_holder(sweep->fabric, (uint16_t)(*lid)++);

        if (guid && !is_present(sweep->view, guid) && !lids_departure(sweep->fabric, guid)) {
            /* This promises nothing to any port, so no write has to wait for it. */
            bool promised = sweep->tenure.promises.unmarked;

            lids_note_departure(sweep->fabric, guid);
            sweep->tenure.promises.unmarked = promised;
        }
    }
    return *lid >= lids_end(sweep->fabric);
}

static void assign(struct device *device)
{
    struct sweep *sweep = sweep_of(device);
    struct addresses *addresses = addresses_of(sweep);
    uint16_t moving = policy_of(device)->master_sm_lid;

    if (!device_is_known(device))
        return;

    struct lid_range remembered = lids_of(sweep->fabric, device->end->guid);
    struct lid_range range = {remembered.lid, wanted_lmc(device)};
    if (!lids_are_free_for(device, device->end->guid, range))
        range = find_lids(addresses, device, device->end->guid, range.lmc);
    if (range.lid != remembered.lid || range.lmc != remembered.lmc ||
        lids_departure(sweep->fabric, device->end->guid))
        lids_set(sweep->fabric, device->end->guid, range);
    if (moving && device == sweep->view->own)
        range = (struct lid_range){moving, 0};
    if (range.lid != device_work(device)->lids.lid || range.lmc != device_work(device)->lids.lmc)
        device->dirty = addresses->changed = true;
    addresses->changed |= !range.lid;
    device_work(device)->lids = range;
}

void addresses_adopt_further(struct device *device, uint64_t guid, uint16_t lid)
{
    struct sweep *sweep = sweep_of(device);
    uint16_t remembered = lids_of(sweep->fabric, guid).lid;

    if (lid != remembered && (!remembered || sweep->tenure.doubting) &&
        !lids_settings(policy_of(device))->reassign_lids &&
        lids_are_free_for(device, guid, (struct lid_range){lid, 0}))
        lids_set(sweep->fabric, guid, (struct lid_range){lid, 0});
}

/* The port may apply its LMC to a further LID too, so a new one is given as much room. */
uint16_t addresses_assign_further(struct device *device, uint64_t guid)
{
    struct sweep *sweep = sweep_of(device);
    struct lid_range remembered = lids_of(sweep->fabric, guid), range = remembered;

    if (!lids_are_free_for(device, guid, range))
        range = find_lids(addresses_of(sweep), device, guid, wanted_lmc(device));
    if (range.lid != remembered.lid || lids_departure(sweep->fabric, guid))
        lids_set(sweep->fabric, guid, range);
    return range.lid;
}

static bool lids_may_run_out(const struct sweep *sweep)
{
    return sweep->view->all.count << lids_settings(sweep->fabric->policy)->lmc >
           LID_UNICAST_MAX / 2;
}

/* A host without a LID is alone in that. A switch or a standby without one fails others too. */
static void assign_if_essential(struct device *device)
{
    if (is_switch(device->end) || port_capabilities(device->end) & CAP_IS_SM)
        assign(device);
}

/* Works out what depends on all LIDs together. */
static void finish(struct sweep *sweep)
{
    const struct device *without = NULL;
    size_t without_count = 0;
    unsigned top = 0;

    if (round_is_routine(sweep) && !has_changed(sweep))
        return;
    addresses_of(sweep)->changed = false;
    FOR_EACH_LISTED (device, &sweep->view->all) {
        if (device_work(device)->lids.lid) {
            top = MAX(top, lid_range_end(device_work(device)->lids) - 1);
        } else if (device_is_known(device)) {
            without = device;
            without_count++;
        }
    }
    if (without)
        alarm_raise(&sweep->fabric->alarms, &lids_exhausted_alarm, 0,
                    "no LID is left for %zu ports, which stay inactive; one is %s", without_count,
                    link_name(sweep->fabric->policy, without->end).text);
    else
        alarm_clear(&sweep->fabric->alarms, &lids_exhausted_alarm, 0);
    if (device_work(sweep->view->own)->lids.lid != sweep->tenure.sm_lid)
        devices_enrol_all(sweep->view);
    if (top != sweep->tenure.linear_top)
        devices_enrol_switches(sweep->view);
    sweep->tenure.sm_lid = device_work(sweep->view->own)->lids.lid;
    sweep->tenure.linear_top = (uint16_t)top;
}

static void end_tenure(struct sweep *sweep)
{
    free(addresses_of(sweep)->absentees);
}

static uint64_t hazard_cause(const struct policy *policy, enum hazard hazard)
{
    const struct lids_settings *settings = lids_settings(policy);

    return hazard == HAZARD_LID_CHANGE ? settings->lmc << 1 | settings->lmc_esp0 : 0;
}

static const struct phase phases[] = {
    {STAGE_ENROL, "assigning LIDs", .begin = begin},
    {STAGE_ASSIGN, "assigning LIDs", .visit = adopt, .end = order},
    {STAGE_ASSIGN, "assigning LIDs", has_changed, .step = note_departures},
    {STAGE_ASSIGN, "assigning LIDs", lids_may_run_out, .visit = assign_if_essential},
    {STAGE_ASSIGN, "assigning LIDs", .visit = assign, .end = finish},
    {0},
};

const struct discovery_hooks lids_discovery = {.device_size = sizeof(uint32_t)};

const struct program_hooks lids_program = {
    .phases = phases,
    .tenure_size = sizeof(struct addresses),
    .end = end_tenure,
    .hazard_cause = hazard_cause,
};
