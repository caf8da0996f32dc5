#include "smd/features/lids/free_lids.h"

#include "base/compare.h"
#include "smd/core/cluster.h"
#include "smd/features/lids/lids.h"

struct absentee {
    uint64_t departure;
    uint16_t lid;
};

void free_lids_reset(struct free_lids *search)
{
    free(search->absentees);
    *search = (struct free_lids){0};
}

bool lids_may_be_given(const struct policy *policy, struct lid_range range)
{
    uint16_t reserved = policy->master_sm_lid;

    return lid_range_is_valid(range) && (reserved < range.lid || reserved >= lid_range_end(range));
}

bool lids_are_free_for(const struct device *device, struct lid_range range)
{
    return lids_may_be_given(policy_of(device), range) &&
           !lids_rival(device->view->fabric, range, device->end->guid);
}

static struct lid_range lowest_free(struct free_lids *search, struct device *device, uint8_t lmc)
{
    uint32_t *next = &search->lowest[lmc];

    for (; *next <= LID_UNICAST_MAX; *next += 1U << lmc) {
        struct lid_range range = {(uint16_t)*next, lmc};

        if (lids_are_free_for(device, range))
            return range;
    }
    return (struct lid_range){0};
}

/* UINT64_MAX if the port's LIDs may not be taken. A member of the cluster is expected back. */
static uint64_t departure_of(const struct view *view, uint64_t guid)
{
    if (topology_port(view->topology, guid) || cluster_has_port(view->fabric, guid))
        return UINT64_MAX;
    return lids_departure(view->fabric, guid);
}

static int by_departure(const void *a, const void *b)
{
    const struct absentee *left = a, *right = b;

    return left->departure != right->departure ? COMPARE(left->departure, right->departure)
                                               : COMPARE(left->lid, right->lid);
}

static void list_absentees(struct free_lids *search, const struct view *view)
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
static bool is_abandoned(const struct device *device, struct lid_range range, uint64_t departure)
{
    for (unsigned lid = range.lid; lid < lid_range_end(range); lid++) {
        uint64_t holder = lids_holder(device->view->fabric, (uint16_t)lid);

        if (holder && holder != device->end->guid && departure_of(device->view, holder) > departure)
            return false;
    }
    return lids_may_be_given(policy_of(device), range);
}

static void evict(struct free_lids *search, struct device *device, struct lid_range range,
                  struct log_limit *log)
{
    struct view *view = device->view;

    for (uint64_t holder; (holder = lids_rival(view->fabric, range, device->end->guid));) {
        struct lid_range held = lids_of(view->fabric, holder);

        log_limited(log, view->now, LEVEL_NOTICE,
                    "no LID is free, so %s takes LID %u from port " GUID_FORMAT
                    ", which has been absent longest",
                    link_name(policy_of(device), device->end).text, held.lid, holder);
        lids_set(view->fabric, holder, (struct lid_range){0});
        /* What is left over is free for the next port. */
        for (unsigned lmc = 0; held.lmc > range.lmc && lmc <= LMC_MAX; lmc++)
            search->lowest[lmc] = MIN(search->lowest[lmc], (uint32_t)held.lid >> lmc << lmc);
    }
}

struct lid_range free_lids_find(struct free_lids *search, struct device *device, uint8_t lmc,
                                struct log_limit *log)
{
    struct lid_range lowest = lowest_free(search, device, lmc);

    if (lowest.lid)
        return lowest;
    if (!search->absentees)
        list_absentees(search, device->view);
    while (search->next[lmc] < search->count) {
        struct absentee absentee = search->absentees[search->next[lmc]++];
        struct lid_range range = {(uint16_t)(absentee.lid >> lmc << lmc), lmc};

        if (is_abandoned(device, range, absentee.departure)) {
            evict(search, device, range, log);
            return range;
        }
    }
    return (struct lid_range){0};
}
