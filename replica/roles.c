#include "replica/roles.h"

#include "replica/follower.h"
#include "replica/journal.h"
#include "replica/leader.h"

void replica_leave(struct replica *replica)
{
    leader_end(replica);
    follower_end(replica);
    heartbeats_due(replica);
}

static uint64_t next_epoch(struct replica *replica)
{
    uint32_t number = epoch_number(replica->history.last.epoch);

    FOR_EACH_MEMBER (replica, member)
        number = MAX(number, epoch_number(member->peer.position.epoch));
    return (uint64_t)(number + 1) << 32 | (uint32_t)random_next(&replica->random) | 1;
}

void replica_lead(struct replica *replica, usec_t now, bool under_lease)
{
    struct follower was = replica->follower;
    usec_t barrier = now + with_drift(MAX(replica_time(replica, TIME_LEASE), was.lease_length));
    bool same_members = !under_lease || was.master_members == replica->members_hash;

    replica_leave(replica);
    barrier = MAX(barrier, replica->leases_until);
    replica->leader = (struct leader){
        .epoch = next_epoch(replica),
        .first_sequence = replica->history.last.sequence + 1,
        .under_lease = under_lease,
        .barrier_until = barrier,
        .removed_until = LONG_AGO,
        .former_members_until = same_members ? LONG_AGO : barrier,
    };
    /* A master holds no lease, so our predecessor cannot take over believing that it has all. */
    if (under_lease && was.master >= 0)
        replica->members[was.master].grant.joined = true;
    replica->rejected_format = 0;
    formats_update(replica);
    delta_open(replica);
}

void replica_follow(struct replica *replica, usec_t now, size_t slot)
{
    replica_leave(replica);
    follower_begin(replica, now, slot);
}

void replica_await_former_members(struct replica *replica)
{
    replica->leader.former_members_until = replica->leader.barrier_until;
}

bool replica_awaits_former_members(const struct replica *replica, usec_t now)
{
    return now < MAX(replica->leader.former_members_until, replica->leader.removed_until);
}

void replica_hold_commits(struct replica *replica, bool hold)
{
    replica->leader.commits_held = hold && replica->leader.epoch;
    heartbeats_due(replica);
}

void replica_serve_from_memory(struct replica *replica, bool allowed)
{
    replica->leader.from_memory = allowed;
}

bool replica_peer_has_lease(const struct replica *replica, size_t slot, usec_t now)
{
    const struct grant *grant = &replica->members[slot].grant;

    return grant->state == GRANT_LEASED && !grant->slow && now < grant->wait_until;
}

bool replica_peer_has_everything(const struct replica *replica, size_t slot)
{
    return !replica->leader.open &&
           replica->members[slot].grant.durable == replica->history.last.sequence;
}

bool replica_is_installing(const struct replica *replica)
{
    return replica->follower.installation != NULL;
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
