/* When no LID is free, takes those of the port that has been absent longest. */
#include "base/compare.h"
#include "base/slice.h"
#include "smd/core/cluster.h"
#include "smd/program/internal.h"

struct absentee {
    uint64_t departure;
    uint16_t lid;
};

void reclaim_reset(struct sweep *sweep)
{
    free(sweep->reclaim.absentees);
    sweep->reclaim = (struct reclaim){0};
}

/* By comparing, so that a port that left while there was no master is noticed too. */
bool reclaim_note_departures(struct sweep *sweep)
{
    unsigned *lid = &sweep->reclaim.noted_lids;
    struct slice slice = {0};

    while (*lid < lids_end(sweep->fabric) && slice_has_time(&slice)) {
        uint64_t guid = lids_holder(sweep->fabric, (uint16_t)(*lid)++);

        if (guid && !topology_port(sweep->view, guid) && !lids_departure(sweep->fabric, guid)) {
            /* This promises nothing to any port, so no write has to wait for it. */
            bool promised = sweep->round.intent.promised;

            lids_note_departure(sweep->fabric, guid);
            sweep->round.intent.promised = promised;
        }
    }
    return *lid >= lids_end(sweep->fabric);
}

/* UINT64_MAX if the port's LIDs may not be taken. A member of the cluster is expected back. */
static uint64_t departure_of(const struct sweep *sweep, uint64_t guid)
{
    if (topology_port(sweep->view, guid) || cluster_has_port(sweep->fabric, guid))
        return UINT64_MAX;
    return lids_departure(sweep->fabric, guid);
}

static int by_departure(const void *a, const void *b)
{
    const struct absentee *left = a, *right = b;

    return left->departure != right->departure ? COMPARE(left->departure, right->departure)
                                               : COMPARE(left->lid, right->lid);
}

static void list_absentees(struct sweep *sweep)
{
    struct reclaim *reclaim = &sweep->reclaim;

    reclaim->absentees = xcalloc(lids_end(sweep->fabric) + 1, sizeof(*reclaim->absentees));
    for (unsigned lid = 1; lid < lids_end(sweep->fabric); lid++) {
        uint64_t guid = lids_holder(sweep->fabric, (uint16_t)lid);
        uint64_t departure = guid ? departure_of(sweep, guid) : UINT64_MAX;

        if (departure != UINT64_MAX)
            reclaim->absentees[reclaim->count++] = (struct absentee){departure, (uint16_t)lid};
    }
    qsort(reclaim->absentees, reclaim->count, sizeof(*reclaim->absentees), by_departure);
}

/* A range that several ports share has its turn with the last of them to leave. */
static bool is_abandoned(const struct device *device, struct lid_range range, uint64_t departure)
{
    for (unsigned lid = range.lid; lid < lid_range_end(range); lid++) {
        uint64_t holder = lids_holder(device->sweep->fabric, (uint16_t)lid);

        if (holder && holder != device->end->guid &&
            departure_of(device->sweep, holder) > departure)
            return false;
    }
    return addresses_may_have(device, range);
}

static void evict(struct device *device, struct lid_range range)
{
    struct sweep *sweep = device->sweep;

    for (uint64_t holder; (holder = lids_rival(sweep->fabric, range, device->end->guid));) {
        struct lid_range held = lids_of(sweep->fabric, holder);

        log_limited(&sweep->lid_log, sweep->now, LEVEL_NOTICE,
                    "no LID is free, so %s takes LID %u from port " GUID_FORMAT
                    ", which has been absent longest",
                    link_name(policy_of(device), device->end).text, held.lid, holder);
        lids_set(sweep->fabric, holder, (struct lid_range){0});
        /* What is left over is free for the next port. */
        for (unsigned lmc = 0; held.lmc > range.lmc && lmc <= LMC_MAX; lmc++)
            sweep->next_lid[lmc] = MIN(sweep->next_lid[lmc], (uint32_t)held.lid >> lmc << lmc);
    }
}

struct lid_range reclaim_for(struct device *device, uint8_t lmc)
{
    struct reclaim *reclaim = &device->sweep->reclaim;

    if (!reclaim->absentees)
        list_absentees(device->sweep);
    while (reclaim->next[lmc] < reclaim->count) {
        struct absentee absentee = reclaim->absentees[reclaim->next[lmc]++];
        struct lid_range range = {(uint16_t)(absentee.lid >> lmc << lmc), lmc};

        if (is_abandoned(device, range, absentee.departure)) {
            evict(device, range);
            return range;
        }
    }
    return (struct lid_range){0};
}
