#include "replica/follower.h"

#include <utlist.h>

#include "base/activity.h"
#include "replica/install.h"
#include "replica/wire.h"

#define LEASE_MAX (3600 * SECOND)

static const struct alarm_kind replica_rejected_alarm = {.name = "replica-rejected"};

/* The master's window bounds how many of these there are. */
struct waiting_delta {
    struct bytes packed;
    Wire__Delta *delta; /* NULL until it is the first */
    size_t prepared;    /* of its changes */
    struct waiting_delta *prev, *next;
};

static void free_waiting(struct waiting_delta *waiting)
{
    wire__delta__free_unpacked(waiting->delta, NULL);
    bytes_free(waiting->packed);
    free(waiting);
}

/* Drops the deltas that wait, and what is left of our offer for a merge. */
static void drop_pending(struct follower *follower)
{
    struct waiting_delta *waiting, *next;

    DL_FOREACH_SAFE (follower->waiting, waiting, next)
        free_waiting(waiting);
    follower->waiting = NULL;
    shipment_clear(&follower->offer);
}

void follower_free(struct follower *follower)
{
    drop_pending(follower);
    record_set_clear(&follower->staged);
    installation_free(follower->installation);
}

static struct member *master_of(struct replica *replica)
{
    return &replica->members[replica->follower.master];
}

/* The one way to recover from anything lost: tell the master again where we stand. */
static void start_session(struct replica *replica, usec_t now)
{
    struct follower *follower = &replica->follower;

    follower->session++;
    follower->phase = SESSION_UNANSWERED;
    follower->merge_asked = false;
    follower->progress_at = now;
    follower->parts = 0;
    drop_pending(follower);
    record_set_clear(&follower->staged);
    master_of(replica)->heartbeat_due = true;
}

void follower_end(struct replica *replica)
{
    struct follower *follower = &replica->follower;

    /* No other role may begin with part of a snapshot. */
    if (follower->installation)
        installation_advance(replica, follower->installation, NULL);
    follower_free(follower);
    *follower = (struct follower){
        .master = -1,
        .session = follower->session,
        .lease_end = LONG_AGO,
        .lease_length = follower->lease_length,
        .decline_asked = follower->decline_asked,
        .paused_until = LONG_AGO,
    };
    alarm_clear(replica->settings.alarms, &replica_rejected_alarm, 0);
}

void follower_begin(struct replica *replica, usec_t now, size_t slot)
{
    replica->follower.master = (int)slot;
    replica->follower.epoch = replica->members[slot].peer.leads;
    start_session(replica, now);
}

void follower_describe(struct replica *replica, usec_t now, Wire__Follow *follow)
{
    const struct follower *follower = &replica->follower;

    follow->epoch = follower->epoch;
    follow->session = follower->session;
    if (follower->phase == SESSION_UNANSWERED && !follower->installation &&
        now >= follower->paused_until)
        follow->history = history_message(&replica->history);
    follow->has_wants_snapshot = follow->wants_snapshot = follower->rejections > 0;
    follow->has_parts = follower->parts > 0;
    follow->parts = follower->parts;
    follow->has_durable = follower->phase == SESSION_STREAMING;
    follow->durable = replica->disk.durable;
    follow->has_declines_lease = follow->declines_lease = follower->declined;
}

/* A master drops what it cannot apply from a merge, and would then replace our state. */
static void start_offer(struct replica *replica, uint64_t after)
{
    const struct member *master = master_of(replica);

    replica->follower.merge_asked = true;
    if (master->said_format >= format_written_after(replica, after))
        shipment_begin_merge(&replica->follower.offer, replica, after);
    else
        alarm_raise(replica->settings.alarms, &replica_rejected_alarm, 0,
                    "this node has records that master %s lacks and cannot apply. It keeps them, "
                    "and stays behind: upgrade or stop %s",
                    master->peer.name, master->peer.name);
}

/* On disk, with the formats that show who has such records: a restart must not let us lead. */
static void set_rejected_format(struct replica *replica, uint32_t format)
{
    if (format == replica->rejected_format)
        return;
    replica->rejected_format = format;
    if (format) {
        replica->history.formats = formats_of_members(replica);
        replica->disk.history_changed = true;
    }
    disk_touch(replica);
}

static void begin_streaming(struct replica *replica)
{
    set_rejected_format(replica, 0);
    if (replica->follower.phase != SESSION_STREAMING)
        master_of(replica)->heartbeat_due = true;
    replica->follower.phase = SESSION_STREAMING;
}

/* The lease runs from when we sent the heartbeat that the master echoes, on our own clock. */
static void take_lease(struct replica *replica, usec_t now, const Wire__Lead *lead)
{
    struct follower *follower = &replica->follower;

    if (follower->phase != SESSION_STREAMING || follower->declined || !lead->has_lease_us ||
        lead->lease_us > (uint64_t)LEASE_MAX)
        return;
    if ((usec_t)lead->lease_us < follower->lease_length)
        replica->leases_until =
            MAX(replica->leases_until, now + with_drift(follower->lease_length));
    follower->lease_length = (usec_t)lead->lease_us;
    follower->lease_end =
        MAX(follower->lease_end, master_of(replica)->peer.echoed + follower->lease_length);
    follower->master_members = lead->members;
}

void follower_on_lead(struct replica *replica, usec_t now, const Wire__Heartbeat *heartbeat)
{
    struct follower *follower = &replica->follower;
    const Wire__Lead *lead = heartbeat->lead;

    if (heartbeat->leads != follower->epoch || heartbeat->echo_incarnation != replica->incarnation)
        return;
    if (!lead) {
        if (follower->phase != SESSION_UNANSWERED) /* the master has forgotten us */
            start_session(replica, now);
        return;
    }
    follower->waited_for = lead->waited_for;
    if (lead->session != follower->session || follower->installation)
        return;

    follower->phase = MAX(follower->phase, SESSION_CATCHING_UP);
    if (lead->has_merge_after && !follower->merge_asked)
        start_offer(replica, lead->merge_after);
    if (!lead->sent)
        return;
    /* Until the deltas that wait are applied, nothing shows whether one was lost. */
    if (follower->waiting) {
        take_lease(replica, now, lead);
        return;
    }
    if (lead->sent->sequence > replica->history.last.sequence ||
        lead->sent->epoch != history_epoch_at(&replica->history, lead->sent->sequence)) {
        start_session(replica, now);
        return;
    }
    if (lead->sent->sequence == replica->history.last.sequence)
        begin_streaming(replica);
    if (follower->phase == SESSION_STREAMING)
        replica->committed = MAX(replica->committed, MIN(lead->committed, lead->sent->sequence));
    take_lease(replica, now, lead);
}

/* A snapshot mends a wrong digest at once. What a newer master writes is tried again slowly. */
static void reject(struct replica *replica, usec_t now, const char *what)
{
    struct follower *follower = &replica->follower;

    alarm_raise(replica->settings.alarms, &replica_rejected_alarm, 0,
                "%s from %s cannot be applied; it may run a newer release. This node is behind",
                what, master_of(replica)->peer.name);
    follower->lease_end = LONG_AGO;
    if (follower->rejections++ > 0)
        follower->paused_until = now + replica_time(replica, TIME_REJECTED_PAUSE);
    start_session(replica, now);
}

/* Returns false if this node can apply that format. */
static bool reject_format(struct replica *replica, usec_t now, const char *what, uint32_t format)
{
    if (format <= replica->settings.newest_format)
        return false;
    set_rejected_format(replica, format);
    reject(replica, now, what);
    return true;
}

/* Returns false if the first delta must go on waiting. */
static bool take_delta(struct replica *replica, usec_t now)
{
    struct follower *follower = &replica->follower;
    struct waiting_delta *first = follower->waiting;
    const Wire__Delta *delta = first->delta;
    struct position last = replica->history.last;
    bool is_next =
        delta->previous_epoch == last.epoch && delta->position->sequence == last.sequence + 1;

    if (is_next) {
        follower->progress_at = now;
        first->prepared = install_prepare(replica, delta, first->prepared);
        if (first->prepared < delta->n_changes)
            return false;
    }
    DL_DELETE(follower->waiting, first);
    if (is_next) {
        if (!reject_format(replica, now, "a delta", delta->format) &&
            !install_delta(replica, delta, &first->packed))
            reject(replica, now, "a delta");
        master_of(replica)->heartbeat_due = true; /* routes wait to hear of it */
    } else if (follower->phase == SESSION_STREAMING && delta->position->sequence > last.sequence) {
        start_session(replica, now);
    }
    free_waiting(first);
    return true;
}

/* To unpack a large delta, to prepare it and to apply it may each take a slice. */
static void take_deltas(struct replica *replica, usec_t now)
{
    struct follower *follower = &replica->follower;

    while (follower->waiting && !follower->installation && slice_has_time(&replica->slice)) {
        struct waiting_delta *first = follower->waiting;

        if (!first->delta) {
            first->delta = wire__delta__unpack(NULL, first->packed.size, first->packed.data);
            if (!first->delta)
                reject(replica, now, "a delta");
        } else if (!take_delta(replica, now)) {
            return;
        }
    }
}

void follower_on_delta(struct replica *replica, usec_t now, struct bytes packed)
{
    struct follower *follower = &replica->follower;

    if (follower->rejections > 0 && !follower->installation) {
        bytes_free(packed);
        return;
    }

    struct waiting_delta *waiting = xcalloc(1, sizeof(*waiting));
    waiting->packed = packed;
    DL_APPEND(follower->waiting, waiting);
    take_deltas(replica, now);
}

static void go_on_installing(struct replica *replica, usec_t now)
{
    struct follower *follower = &replica->follower;

    ACTIVITY("installing a snapshot");
    enum installation_state state =
        installation_advance(replica, follower->installation, &replica->slice);

    follower->progress_at = now;
    if (state == INSTALLATION_RUNS)
        return;
    installation_free(follower->installation);
    follower->installation = NULL;
    if (state == INSTALLATION_UNDONE) {
        reject(replica, now, "a snapshot");
        return;
    }
    log_info("installed a snapshot of %zu records from %s", replica->records.count,
             master_of(replica)->peer.name);
    follower->parts = 0;
    follower->rejections = 0;
    alarm_clear(replica->settings.alarms, &replica_rejected_alarm, 0);
    if (follower->phase != SESSION_UNANSWERED)
        begin_streaming(replica);
    else /* the session began meanwhile, and has not said where we stand */
        start_session(replica, now);
}

void follower_on_snapshot(struct replica *replica, usec_t now, const Wire__Part *part)
{
    struct follower *follower = &replica->follower;

    if (part->epoch != follower->epoch || part->session != follower->session)
        return;
    if (part->index != follower->parts || follower->installation) {
        start_session(replica, now);
        return;
    }
    drop_pending(follower); /* the snapshot has overtaken it */
    follower->phase = SESSION_CATCHING_UP;
    follower->progress_at = now;
    follower->parts++;
    master_of(replica)->heartbeat_due = true;
    for (size_t i = 0; i < part->n_changes; i++) {
        struct record_change change =
            change_from_wire(part->changes[i], part->changes[i]->sequence);
        record_set_move(&follower->staged, change.key, change.value, change.sequence, change.owner);
    }
    if (!part->last ||
        (part->progress && reject_format(replica, now, "a snapshot", part->progress->format)))
        return;
    follower->installation = installation_new(replica, &follower->staged, part);
    if (follower->installation)
        go_on_installing(replica, now);
    else
        reject(replica, now, "a snapshot");
}

void follower_update(struct replica *replica, usec_t now)
{
    struct follower *follower = &replica->follower;
    bool decline =
        follower->decline_asked || replica->disk.state != DISK_WORKS || follower->rejections > 0;

    if (decline != follower->declined) {
        follower->declined = decline;
        follower->lease_end = LONG_AGO;
        master_of(replica)->heartbeat_due = true;
        /* A grant from before the release may still be on its way, and must not count. */
        if (!decline)
            start_session(replica, now);
    }
    if (follower->installation)
        go_on_installing(replica, now);
    take_deltas(replica, now);
    while (follower->offer.reader && !replica->slice.over) {
        follower->progress_at = now;
        if (shipment_send(&follower->offer, replica, master_of(replica), follower->epoch,
                          follower->session)) {
            log_notice("this node's history parted from that of master %s: offering it %zu records",
                       master_of(replica)->peer.name, follower->offer.total);
            shipment_clear(&follower->offer);
        }
    }
    if (follower->phase != SESSION_STREAMING &&
        now - follower->progress_at > replica_time(replica, TIME_SESSION_STUCK))
        start_session(replica, now);
}
