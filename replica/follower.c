/* A standby's side: its session with the master, and its lease. */
#include "replica/internal.h"

#define LEASE_MAX (3600 * SECOND)

static struct member *master_of(struct replica *replica)
{
    return &replica->members[replica->follower.master];
}

/* The one way to recover from anything lost: tell the master again where we stand. */
static void start_session(struct replica *replica, usec_t now)
{
    struct follower *follower = &replica->follower;

    follower->session++;
    follower->answered = follower->streaming = follower->merge_sent = false;
    follower->progress_at = now;
    follower->parts = 0;
    record_set_clear(&follower->staged);
    master_of(replica)->heartbeat_due = true;
}

void follower_end(struct replica *replica)
{
    struct follower *follower = &replica->follower;

    record_set_clear(&follower->staged);
    *follower = (struct follower){
        .master = -1,
        .session = follower->session,
        .lease_end = LONG_AGO,
        .lease_length = follower->lease_length,
        .decline_asked = follower->decline_asked,
        .paused_until = LONG_AGO,
    };
    alarm_clear(replica->settings.alarms, "replica-rejected", 0);
}

void replica_follow(struct replica *replica, usec_t now, size_t slot)
{
    replica_leave(replica);
    replica->follower.master = (int)slot;
    replica->follower.epoch = replica->members[slot].peer.leads;
    start_session(replica, now);
}

void follower_update(struct replica *replica, usec_t now)
{
    struct follower *follower = &replica->follower;
    bool decline = follower->decline_asked || replica->disk.failed || follower->rejections > 0;

    if (decline != follower->declined) {
        follower->declined = decline;
        follower->lease_end = LONG_AGO;
        master_of(replica)->heartbeat_due = true;
        /* A grant from before the release may still be on its way, and must not count. */
        if (!decline)
            start_session(replica, now);
    }
    if (!follower->streaming && now - follower->progress_at > 6 * replica->timeout)
        start_session(replica, now);
}

/* The caller frees `follow->history`. */
void follower_describe(struct replica *replica, usec_t now, Wire__Follow *follow)
{
    const struct follower *follower = &replica->follower;

    follow->epoch = follower->epoch;
    follow->session = follower->session;
    if (!follower->answered && now >= follower->paused_until)
        follow->history = history_message(&replica->history);
    follow->has_wants_snapshot = follow->wants_snapshot = follower->rejections > 0;
    follow->has_parts = follower->parts > 0;
    follow->parts = follower->parts;
    follow->has_durable = follower->streaming;
    follow->durable = replica->disk.durable;
    follow->has_declines_lease = follow->declines_lease = follower->declined;
}

static void offer_for_merge(struct replica *replica, uint64_t after)
{
    struct shipment shipment = {0};
    bool last = false;

    shipment_gather(&shipment, replica, true, after);
    log_notice("this node's history parted from that of master %s: offering it %zu records",
               master_of(replica)->peer.name, shipment.count);
    while (!last) {
        Wire__Envelope envelope = WIRE__ENVELOPE__INIT;
        Wire__Part part = WIRE__PART__INIT;

        shipment_fill(&shipment, &part);
        part.epoch = replica->follower.epoch;
        part.session = replica->follower.session;
        envelope.body_case = WIRE__ENVELOPE__BODY_MERGE;
        envelope.merge = &part;
        send_envelope(replica, master_of(replica), &envelope);
        free(part.changes);
        last = part.last;
    }
    shipment_clear(&shipment);
    replica->follower.merge_sent = true;
}

static void begin_streaming(struct replica *replica)
{
    if (!replica->follower.streaming)
        master_of(replica)->heartbeat_due = true;
    replica->follower.streaming = replica->follower.answered = true;
}

/* The lease runs from when we sent the heartbeat that the master echoes, on our own clock. */
static void take_lease(struct replica *replica, usec_t now, const Wire__Lead *lead)
{
    struct follower *follower = &replica->follower;

    if (follower->declined || lead->lease_us > (uint64_t)LEASE_MAX)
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
        if (follower->answered) /* it has forgotten us */
            start_session(replica, now);
        return;
    }
    follower->waited_for = lead->waited_for;
    if (lead->session != follower->session)
        return;

    follower->answered = true;
    if (lead->has_merge_after && !follower->merge_sent)
        offer_for_merge(replica, lead->merge_after);
    if (!lead->sent)
        return;
    if (lead->sent->sequence > replica->history.last.sequence ||
        lead->sent->epoch != history_epoch_at(&replica->history, lead->sent->sequence)) {
        start_session(replica, now);
        return;
    }
    if (lead->sent->sequence == replica->history.last.sequence)
        begin_streaming(replica);
    if (!follower->streaming)
        return;
    replica->committed = MAX(replica->committed, MIN(lead->committed, lead->sent->sequence));
    if (lead->has_lease_us)
        take_lease(replica, now, lead);
}

/* A snapshot mends a wrong digest at once. What a newer master writes is tried again slowly. */
static void reject(struct replica *replica, usec_t now, const char *what)
{
    struct follower *follower = &replica->follower;

    alarm_raise(replica->settings.alarms, "replica-rejected", 0,
                "%s from %s cannot be applied; it may run a newer release. This node is behind",
                what, master_of(replica)->peer.name);
    follower->lease_end = LONG_AGO;
    if (follower->rejections++ > 0)
        follower->paused_until = now + 20 * replica->timeout;
    start_session(replica, now);
}

void follower_on_delta(struct replica *replica, usec_t now, struct bytes packed)
{
    struct follower *follower = &replica->follower;
    struct position last = replica->history.last;

    if (follower->rejections > 0)
        return;

    Wire__Delta *delta = wire__delta__unpack(NULL, packed.size, packed.data);
    if (!delta) {
        reject(replica, now, "a delta");
        return;
    }
    if (delta->previous_epoch == last.epoch && delta->position->sequence == last.sequence + 1) {
        if (install_delta(replica, delta, packed))
            follower->progress_at = now;
        else
            reject(replica, now, "a delta");
        master_of(replica)->heartbeat_due = true; /* routes wait to hear of it */
    } else if (follower->streaming && delta->position->sequence > last.sequence) {
        start_session(replica, now);
    }
    wire__delta__free_unpacked(delta, NULL);
}

static void finish_snapshot(struct replica *replica, usec_t now, const Wire__Part *last)
{
    struct follower *follower = &replica->follower;

    if (!install_snapshot(replica, &follower->staged, last)) {
        reject(replica, now, "a snapshot");
        return;
    }
    log_info("installed a snapshot of %zu records from %s", record_set_count(&follower->staged),
             master_of(replica)->peer.name);
    record_set_clear(&follower->staged);
    follower->parts = 0;
    follower->rejections = 0;
    alarm_clear(replica->settings.alarms, "replica-rejected", 0);
    begin_streaming(replica);
}

void follower_on_snapshot(struct replica *replica, usec_t now, const Wire__Part *part)
{
    struct follower *follower = &replica->follower;

    if (part->epoch != follower->epoch || part->session != follower->session)
        return;
    if (part->index != follower->parts) {
        start_session(replica, now);
        return;
    }
    follower->answered = true;
    follower->streaming = false;
    follower->progress_at = now;
    follower->parts++;
    master_of(replica)->heartbeat_due = true;
    for (size_t i = 0; i < part->n_changes; i++) {
        struct change change = change_from_wire(part->changes[i], part->changes[i]->sequence);
        record_set_put(&follower->staged, change.key, change.value, change.sequence);
    }
    if (part->last)
        finish_snapshot(replica, now, part);
}

int replica_master(const struct replica *replica)
{
    return replica->follower.master;
}

uint64_t replica_master_epoch(const struct replica *replica)
{
    return replica->follower.epoch;
}

usec_t replica_lease_end(const struct replica *replica)
{
    return replica->follower.lease_end;
}

void replica_decline_lease(struct replica *replica, bool decline)
{
    replica->follower.decline_asked = decline;
}

bool replica_is_waited_for(const struct replica *replica)
{
    return replica->follower.waited_for;
}
