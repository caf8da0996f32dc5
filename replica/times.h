/*
 * Every time that scales with failover_timeout_ms, in percent of it. The timeout itself is how long
 * a member, a port or another manager may be silent.
 */
#pragma once

#include "base/base.h"

/* clang-format off */
enum failover_time {
    /* Replication */
    TIME_HEARTBEAT        =   20, /* several may be lost before a member counts as silent */
    TIME_PATH_LAG         =   20, /* for the slower path to bring what the faster one lacks */
    TIME_LEASE            =  200, /* outlasts the silence after which its holder takes over */
    TIME_DISK_CAUGHT_UP   =  100, /* a slow standby that stores this fast may have a lease again */
    TIME_SESSION_STUCK    =  600, /* a standby that makes no progress starts another session */
    TIME_REJECTED_PAUSE   = 2000, /* between snapshots for a standby that cannot apply them */
    TIME_FEED_ABANDONED   = 2000, /* an absent standby must not pin a snapshot's records */
    TIME_CHUNKS_RETRY     =   10, /* a master that lacked forwarding tables is reading them back */

    /* Polls over the fabric */
    TIME_POLL             =   20, /* as for heartbeats */
    TIME_POLL_RETRY       =    5, /* after losses, so that a lossy link does not pass for dead */
    TIME_POLL_HURRIED     =    1, /* a member's connection has ended: has its process, too? */
    TIME_POLL_LINK        =    7, /* of the master's switch port: twice between two polls */
    TIME_POLL_LATE        =   22, /* or only once the answer to a poll of the master is overdue */
    TIME_LINK_DOWN_ANSWER =    2, /* for a master whose link is down to answer, and to hand over */
    TIME_HURRY            =   50, /* the end of that haste */
    TIME_POLL_SLOW        =  100, /* of a port that refuses, or is long silent */
    TIME_LONG_SILENT      =  400, /* by when every decision that silence causes has been made */
    TIME_UNDELIVERABLE    =   50, /* a poll that fails sooner was returned, and did not time out */
    TIME_REFUSED_SILENCE  =   30, /* silence enough, if the member's host refuses connections */
    TIME_ROUTES_MIN_AGE   =   20, /* finding the polls' routes walks the whole fabric */
    TIME_ROUTES_MAX_AGE   = 1000, /* a standby is not told when a port starts to show IsSM */
    TIME_SURVEY_ROUTES    = 2000, /* a survey's routes serve until the replica has moved on */

    /* This node and its port */
    TIME_STALL            =   50, /* after a longer gap, others may have taken it for dead */
    TIME_CABLE_PROVEN     =   50, /* a neighbour's answer this recent shows that the cable works */
    TIME_PORT_TROUBLE     =   50, /* a master warns before its standbys can suspect a split */
    TIME_MASTER_PORT_DOWN =   50, /* a master rides out a flap that no standby has seen */
    TIME_MASTER_PORT_MUTE =  400, /* and a busy switch, since every host notices a handover */
    TIME_BRING_UP_FAULT   = 2000, /* a change of MTU or VLs takes its own link down for seconds */
    TIME_UNPOLLED         =  400, /* so many of the master's polls are not lost by chance */
    TIME_SPARE_LOOK       =  200, /* between looks at the spare port, while it is not needed */
    TIME_SPARE_SILENT     = 2000, /* each look may be an M_Key violation on another subnet */

    /* A standby */
    TIME_START            =  300, /* after a power cut, a fresher store may be about to start */
    TIME_START_STORE_LOST = 2000, /* any other store is better than none */
    TIME_DEFER_LEASED     =  200, /* to each better node with a lease, which acts at once */
    TIME_DEFER_UNLEASED   = 4000, /* to each that must discover the fabric first */
    TIME_VACANCY_SURVEY   = 1000, /* an older survey may have missed a new master */
    TIME_SPLIT_SURVEY     = 2000, /* likewise, for one that shows a split */
    TIME_SPLIT_UNROUTED   = 6000, /* a busy master may yet discover this port, and send a route */
    TIME_SPLIT_OUTLIVED   =   50, /* a dead host falls silent on both networks within this */
    TIME_LOCKED_OUT       =  800, /* long enough to try every M_Key of the master followed */
    TIME_WANTS_ROLE       =  400, /* a Handover to a standby lapses if its master does not act */

    /* A master */
    TIME_CONFIRM_TENURE   =  200, /* after a stall; by then its standbys' leases have run out */
    TIME_RIVAL_TRAP       =  400, /* between traps that ask a foreign master to look at our rank */
    TIME_RIVAL_HOLD       = 4000, /* a rival that never yields must not stop the sweep for good */
    TIME_MISDIRECTION     = 2000, /* between doubts for foreign writes: each is a whole sweep */

    /* Giving up the role */
    TIME_SA_DRAIN         =   20, /* under a stream of reads the SA is never empty */
    TIME_HANDOVER_LIMIT   =  600, /* outlasts the wait for a standby whose disk has stalled */
    TIME_UNFIT_MASTER     =  800, /* to wait for a standby that is catching up, and hand over */
    TIME_ANNOUNCE         =  400, /* the successor's name must outlast the standbys' leases */
    TIME_HANDED_OVER      =  100, /* for the successor to act, before this node stands again */
    TIME_YIELDED          =  200, /* for the master that won to be heard, before anyone stands */
    TIME_HANDOVER_REPEAT  =   50, /* a Handover over the fabric may be lost */
    TIME_SHUTDOWN         =  200, /* a lease that could not be given back has run out by then */
    TIME_DRILL_FAULT      =  400, /* long enough for the takeover, and for every lease to run out */

    /* Alarms, which an ordinary restart or failover must not raise */
    TIME_REVIEW           =   20, /* between looks at them; SMInfo's ActCount rises as often */
    TIME_ALARM_UNREACHED  =  400, /* a member that restarts is back sooner */
    TIME_ALARM_SPLIT      =  100, /* two masters on one fabric have met by then */
    TIME_ALARM_PORT_DOWN  =  200, /* longer than a flap */
    TIME_ALARM_PORT_MUTE  =  400, /* when a master gives up, too */
    TIME_ALARM_BEHIND     =  600, /* longer than a new master's barrier and a catching up */
};
/* clang-format on */

static inline usec_t failover_time(usec_t timeout, enum failover_time time)
{
    return timeout * time / 100;
}

/* A lease as the other side must count it: its holder's clock may run a tenth slower. */
static inline usec_t with_drift(usec_t length)
{
    return length + length / 10;
}
