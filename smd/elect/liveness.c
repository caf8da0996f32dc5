#include "smd/elect/liveness.h"

#include "smd/elect/members.h"

/*
 * An error in answer to SMInfo comes from a kernel with no SM behind it. Anything less is believed
 * before the timeout only if the management network, too, says that the process is gone.
 */
static bool sm_is_gone(struct elect *elect, const struct watched_sm *sm)
{
    const struct peer *peer = peer_at(elect, member_behind(elect, sm));

    if (sm->poll.refused)
        return true;
    return peer && peer->link == LINK_REFUSED &&
           (sm->poll.undeliverable >= 2 ||
            reached(elect, MAX(peer->link_changed_at, poll_quiet_since(&sm->poll)) +
                               time_of(elect, TIME_REFUSED_SILENCE)));
}

bool sm_is_heard(struct elect *elect, const struct watched_sm *sm)
{
    const struct poll *poll = &sm->poll;

    /* Our own stall excuses a silence that began with it, and no older one. */
    return poll->answered_at != LONG_AGO && !sm->was_silent && !sm_is_gone(elect, sm) &&
           !reached(elect, poll_quiet_since(poll) + elect->timeout);
}

bool sm_is_master(struct elect *elect, const struct watched_sm *sm)
{
    if (sm->info.state != SM_MASTER || !sm_is_heard(elect, sm))
        return false;

    const struct peer *peer = peer_at(elect, member_behind(elect, sm));
    return !(peer && peer->alive && !peer->leads && peer->heard_at >= sm->poll.asked_at);
}

bool sms_are_settled(struct elect *elect)
{
    FOR_EACH_SM (&elect->watch, sm)
        if (sm->poll.asked_at < sm->poll.since && sm->poll.undeliverable < 2 &&
            !sm_is_gone(elect, sm) && !reached(elect, sm->poll.since + elect->timeout))
            return false;
    return true;
}

void hurry_polls(struct elect *elect)
{
    FOR_EACH_SM (&elect->watch, sm) {
        const struct peer *peer = peer_at(elect, member_behind(elect, sm));
        bool heard = sm_is_heard(elect, sm);
        bool hurry = heard && peer && peer->link != LINK_UP && sm->poll.undeliverable < 2 &&
                     elect->now - peer->link_changed_at < time_of(elect, TIME_HURRY);

        if (hurry && (!sm->poll.hurry || (sm->poll.undeliverable == 1 && sm->poll.unanswered == 1)))
            sm->poll.next_at = elect->now;
        sm->poll.hurry = hurry;
        sm->was_silent = !heard;
    }
}
