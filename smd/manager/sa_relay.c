#include "smd/manager/sa_relay.h"

#include <utlist.h>

#include "base/message.h"
#include "proto/election.pb-c.h"
#include "replica/times.h"
#include "smd/manager/state.h"

#define WAITING_MAX 16384
#define RELAY_HOPS_MAX 3
#define RELAYED_SIZE_MAX 4096

/* Linux retransmits to the same address for three seconds, at most 300 ms apart. */
#define RETRANSMISSIONS_LAST (3 * SECOND)
#define RETRANSMISSION_GAP (350 * MSEC)
#define HOSTS_MOVE_WITHIN (60 * SECOND)

struct waiting_request {
    struct sa_origin origin;
    unsigned hops;
    usec_t arrived_at;
    size_t size;
    struct waiting_request *prev, *next;
    _Alignas(8) uint8_t mad[];
};

static void drop_oldest(struct sa_relay *relay)
{
    struct waiting_request *request = relay->waiting;

    DL_DELETE(relay->waiting, request);
    relay->waiting_count--;
    free(request);
}

void sa_relay_clear(struct sa_relay *relay)
{
    while (relay->waiting)
        drop_oldest(relay);
}

/* `via` is 0 for this node, or a replica's slot plus 1. */
static const char *node_of(const struct manager *manager, uint32_t via)
{
    const struct peer *peer = via ? replica_peer(manager->replica, via - 1) : NULL;

    return via == 0 ? manager->name : peer ? peer->name : NULL;
}

static void send_relay(struct manager *manager, const char *to, enum channel channel,
                       const struct sa_origin *origin, unsigned hops, struct bytes mad)
{
    const struct mad_address *address = &origin->address;
    Wire__Relay message = WIRE__RELAY__INIT;

    message.origin = (char *)node_of(manager, origin->via);
    if (!message.origin)
        return;
    message.hops = hops;
    message.mad = to_wire(mad);
    message.lid = address->lid;
    message.qpn = address->qpn;
    message.sl = address->sl;
    message.path_bits = address->path_bits;
    message.pkey_index = address->pkey_index;
    message.has_gid = message.has_gid_index = message.has_hop_limit = message.has_traffic_class =
        message.has_flow_label = address->has_grh;
    message.gid = to_wire((struct bytes){address->gid, GID_SIZE});
    message.gid_index = address->gid_index;
    message.hop_limit = address->hop_limit;
    message.traffic_class = address->traffic_class;
    message.flow_label = address->flow_label;
    manager_send(manager, to, channel, &message.base);
}

static struct mad_address address_of(const Wire__Relay *message)
{
    struct mad_address address = {
        .lid = (uint16_t)message->lid,
        .qpn = message->qpn,
        .sl = (uint8_t)message->sl,
        .path_bits = (uint8_t)message->path_bits,
        .pkey_index = (uint16_t)message->pkey_index,
        .has_grh = message->gid.len == GID_SIZE,
        .gid_index = (uint8_t)message->gid_index,
        .hop_limit = (uint8_t)message->hop_limit,
        .traffic_class = (uint8_t)message->traffic_class,
        .flow_label = message->flow_label,
    };

    if (address.has_grh)
        memcpy(address.gid, message->gid.data, GID_SIZE);
    return address;
}

void sa_relay_reply(void *context, const struct sa_origin *to, const uint8_t *mad, size_t size)
{
    struct manager *manager = context;
    const char *node = node_of(manager, to->via);

    if (to->via == 0)
        manager->io.mads.send(manager->io.mads.context, &to->address, mad, size, 0);
    else if (node && size <= RELAYED_SIZE_MAX)
        send_relay(manager, node, CHANNEL_SA_ANSWER, to, 0, (struct bytes){mad, size});
}

static bool is_serving_master(const struct manager *manager)
{
    return elect_is_master(manager->elect) && sweep_is_serving(manager->sm->sweep);
}

/* The master represses a trap itself, so one that is lost on the way here is sent again. */
static void serve(struct manager *manager, const struct sa_origin *origin, struct bytes mad)
{
    if (ib_get(mad.data, MAD_CLASS) == CLASS_SA)
        sa_request(manager->sm->sa, manager->now, origin, mad.data, mad.size);
    else
        sweep_on_trap(
            manager->sm->sweep, manager->now,
            &(struct mad_in){.from = origin->address, .data = mad.data, .size = mad.size});
}

/* Returns false if no master can take it yet. */
static bool pass_on(struct manager *manager, const struct sa_origin *origin, unsigned hops,
                    struct bytes mad)
{
    const struct peer *leader = elect_leader(manager->elect, NULL);

    if (elect_takes_writes(manager->elect) && is_serving_master(manager))
        serve(manager, origin, mad);
    else if (leader)
        send_relay(manager, leader->name, CHANNEL_SA_WRITE, origin, hops + 1, mad);
    else
        return false;
    return true;
}

/* `mad` has at least MAD_SIZE bytes. */
static void pass_on_or_keep(struct manager *manager, const struct sa_origin *origin, unsigned hops,
                            struct bytes mad)
{
    struct sa_relay *relay = &manager->relay;

    if (mad.size > RELAYED_SIZE_MAX || (!relay->waiting && pass_on(manager, origin, hops, mad)))
        return;
    if (relay->waiting_count == WAITING_MAX) {
        log_limited(&relay->complaints, manager->now, LEVEL_WARNING,
                    "dropped an SA request: %u are waiting for a master already", WAITING_MAX);
        return;
    }

    struct waiting_request *request = xcalloc(1, sizeof(*request) + MAX(mad.size, MAD_SIZE));
    request->origin = *origin;
    request->hops = hops;
    request->arrived_at = manager->now;
    request->size = mad.size;
    memcpy(request->mad, mad.data, mad.size);
    DL_APPEND(relay->waiting, request);
    relay->waiting_count++;
}

/*
 * How long two members may have been out of touch, and still relay. That outlasts a new master's
 * barrier. Later, the host may have given up, and a late leave could undo its next join.
 */
static usec_t relay_patience(const struct manager *manager)
{
    return 2 * failover_time(timeout_of(manager), TIME_LEASE);
}

static bool takes_requests_as_standby(const struct manager *manager)
{
    const struct sa_relay *relay = &manager->relay;
    usec_t until = relay->reads_until + (relay->is_sharing ? relay_patience(manager) : 0);

    return manager->now < relay->former_until ||
           (manager->now < until && manager->fabric->policy->standby_sa);
}

static bool may_read(const struct manager *manager)
{
    if (elect_is_master(manager->elect))
        return !elect_is_unconfirmed(manager->elect);
    return !manager->relay.is_sharing || manager->now < replica_lease_end(manager->replica);
}

/* Linux retries silence but takes BUSY as final, so a node that cannot answer says nothing. */
void sa_relay_on_request(struct manager *manager, const struct mad_in *mad)
{
    struct sa_relay *relay = &manager->relay;
    struct sa_origin origin = {.address = mad->from};
    bool master = elect_is_master(manager->elect);

    relay->last_request_at = manager->now;
    if ((!master && !takes_requests_as_standby(manager)) || manager_is_installing(manager))
        return;
    if (sa_is_write(mad->data) || !may_read(manager))
        pass_on_or_keep(manager, &origin, 0, (struct bytes){mad->data, mad->size});
    else if (!master || is_serving_master(manager))
        sa_request(manager->sm->sa, manager->now, &origin, mad->data, mad->size);
}

static bool is_trap(const uint8_t *mad)
{
    return ib_get(mad, MAD_CLASS) == CLASS_SMP_LID && ib_get(mad, MAD_METHOD) == METHOD_TRAP;
}

/* LID 0 would mean the master's own port there, and so would our P_Key index. */
void sa_relay_on_trap(struct manager *manager, const struct mad_in *mad)
{
    struct sa_origin origin = {.address = {.lid = mad->from.lid, .sl = mad->from.sl}};

    if (manager->relay.is_sharing && takes_requests_as_standby(manager) && is_trap(mad->data) &&
        mad->from.lid)
        pass_on_or_keep(manager, &origin, 0, (struct bytes){mad->data, mad->size});
}

static void take_relay(struct manager *manager, enum channel channel, const Wire__Relay *message)
{
    _Alignas(8) uint8_t mad[RELAYED_SIZE_MAX];
    size_t size = message->mad.len;
    int slot = replica_slot_of(manager->replica, message->origin);
    struct sa_origin origin = {address_of(message), (uint32_t)(slot + 1)};

    if (size < MAD_HEADER_SIZE || size > sizeof(mad) || message->hops > RELAY_HOPS_MAX ||
        (slot < 0 && strcmp(message->origin, manager->name) != 0))
        return;
    memset(mad, 0, MAD_SIZE);
    memcpy(mad, message->mad.data, size);

    bool is_sa = ib_get(mad, MAD_CLASS) == CLASS_SA;
    if (channel == CHANNEL_SA_WRITE && (is_sa || is_trap(mad)))
        pass_on_or_keep(manager, &origin, message->hops, (struct bytes){mad, size});
    else if (channel == CHANNEL_SA_ANSWER && is_sa && slot < 0 && manager->sm)
        sa_relay_reply(manager, &origin, mad, size);
}

/* What a member sends is no older than the last heartbeat of ours that it has echoed. */
static bool may_be_late(const struct manager *manager, const char *from)
{
    const struct peer *peer =
        replica_peer(manager->replica, (size_t)replica_slot_of(manager->replica, from));

    return !peer || manager->now - peer->echoed > relay_patience(manager);
}

void sa_relay_on_message(struct manager *manager, const char *from, enum channel channel,
                         struct bytes content)
{
    Wire__Relay *message = wire__relay__unpack(NULL, content.size, content.data);

    if (message && (channel == CHANNEL_SA_ANSWER || !may_be_late(manager, from)))
        take_relay(manager, channel, message);
    wire__relay__free_unpacked(message, NULL);
}

void sa_relay_on_step_down(struct manager *manager, bool orderly)
{
    manager->relay.reads_until = LONG_AGO;
    manager->relay.former_until = orderly ? manager->now + HOSTS_MOVE_WITHIN : LONG_AGO;
}

static bool hosts_have_moved(const struct manager *manager)
{
    const struct standing *standing;

    return elect_leader(manager->elect, &standing) && (standing->flags & STANDING_HOSTS_MOVED);
}

bool sa_relay_step(struct manager *manager)
{
    struct sa_relay *relay = &manager->relay;
    usec_t now = manager->now;
    bool passed = false;

    /* A lease ends when the master changes, but the replica is no worse for that. */
    relay->reads_until = MAX(relay->reads_until, replica_lease_end(manager->replica));
    if (now < relay->former_until && !elect_is_master(manager->elect)) {
        if (hosts_have_moved(manager))
            relay->former_until = MIN(relay->former_until, now + RETRANSMISSIONS_LAST);
        else if (!elect_leader(manager->elect, NULL) && !elect_has_successor(manager->elect))
            relay->former_until = now;
    }
    for (struct waiting_request *request; (request = relay->waiting); drop_oldest(relay)) {
        if (now - request->arrived_at > RETRANSMISSIONS_LAST)
            continue;
        if (!pass_on(manager, &request->origin, request->hops,
                     (struct bytes){request->mad, request->size}))
            break;
        passed = true;
    }
    return passed;
}

bool sa_relay_is_needed(const struct manager *manager)
{
    const struct sa_relay *relay = &manager->relay;
    bool is_asked = manager->now - relay->last_request_at < RETRANSMISSION_GAP;

    return (manager->now < relay->former_until && (!hosts_have_moved(manager) || is_asked)) ||
           manager->now - relay->had_hosts_at <
               (is_asked ? RETRANSMISSIONS_LAST : RETRANSMISSION_GAP);
}
