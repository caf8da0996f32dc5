#include "smd/manager/sa_relay.h"

#include <utlist.h>

#include "base/message.h"
#include "proto/election.pb-c.h"
#include "smd/manager/state.h"

#define WAITING_MAX 16384
#define RELAY_HOPS_MAX 3
#define RELAYED_SIZE_MAX 4096

/* Linux retransmits to the same address for three seconds, at most 300 ms apart. */
#define RETRANSMISSIONS_LAST (3 * SECOND)
#define RETRANSMISSION_GAP (350 * MSEC)
#define HOSTS_MOVE_WITHIN (60 * SECOND)

struct waiting_write {
    struct sa_origin origin;
    unsigned hops;
    usec_t arrived_at;
    size_t size;
    struct waiting_write *prev, *next;
    _Alignas(8) uint8_t mad[];
};

static void drop_oldest(struct sa_relay *relay)
{
    struct waiting_write *write = relay->waiting;

    DL_DELETE(relay->waiting, write);
    relay->waiting_count--;
    free(write);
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
    else if (node)
        send_relay(manager, node, CHANNEL_SA_ANSWER, to, 0, (struct bytes){mad, size});
}

static bool is_serving_master(const struct manager *manager)
{
    return elect_is_master(manager->elect) && sweep_is_serving(manager->sm->sweep);
}

/* Returns false if no master can take it yet. */
static bool pass_write(struct manager *manager, const struct sa_origin *origin, unsigned hops,
                       struct bytes mad)
{
    const struct peer *leader = elect_leader(manager->elect, NULL);

    if (elect_takes_writes(manager->elect) && is_serving_master(manager))
        sa_request(manager->sm->sa, manager->now, origin, mad.data, mad.size);
    else if (leader)
        send_relay(manager, leader->name, CHANNEL_SA_WRITE, origin, hops + 1, mad);
    else
        return false;
    return true;
}

/* `mad` has at least MAD_SIZE bytes. */
static void take_write(struct manager *manager, const struct sa_origin *origin, unsigned hops,
                       struct bytes mad)
{
    struct sa_relay *relay = &manager->relay;

    if (mad.size > RELAYED_SIZE_MAX || (!relay->waiting && pass_write(manager, origin, hops, mad)))
        return;
    if (relay->waiting_count == WAITING_MAX) {
        log_limited(&relay->complaints, manager->now, LEVEL_WARNING,
                    "dropped an SA write: %u are waiting for a master already", WAITING_MAX);
        return;
    }

    struct waiting_write *write = xcalloc(1, sizeof(*write) + MAX(mad.size, MAD_SIZE));
    write->origin = *origin;
    write->hops = hops;
    write->arrived_at = manager->now;
    write->size = mad.size;
    memcpy(write->mad, mad.data, mad.size);
    DL_APPEND(relay->waiting, write);
    relay->waiting_count++;
}

/* Linux retries silence but takes BUSY as final, so a node that cannot answer says nothing. */
void sa_relay_on_request(struct manager *manager, const struct mad_in *mad)
{
    struct sa_relay *relay = &manager->relay;
    struct sa_origin origin = {.address = mad->from};
    bool master = elect_is_master(manager->elect);
    bool standby = manager->now < relay->former_until ||
                   (manager->now < relay->reads_until && manager->fabric->policy->standby_sa);

    relay->last_request_at = manager->now;
    if ((!master && !standby) || manager_is_installing(manager))
        return;
    if (sa_is_write(mad->data))
        take_write(manager, &origin, 0, (struct bytes){mad->data, mad->size});
    else if (!master || is_serving_master(manager))
        sa_request(manager->sm->sa, manager->now, &origin, mad->data, mad->size);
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
    if (ib_get(mad, MAD_CLASS) != CLASS_SA)
        return;
    if (channel == CHANNEL_SA_WRITE && sa_is_write(mad))
        take_write(manager, &origin, message->hops, (struct bytes){mad, size});
    else if (channel == CHANNEL_SA_ANSWER && slot < 0 && manager->sm)
        sa_relay_reply(manager, &origin, mad, size);
}

void sa_relay_on_message(struct manager *manager, enum channel channel, struct bytes content)
{
    Wire__Relay *message = wire__relay__unpack(NULL, content.size, content.data);

    if (message)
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
    for (struct waiting_write *write; (write = relay->waiting); drop_oldest(relay)) {
        if (now - write->arrived_at > RETRANSMISSIONS_LAST)
            continue;
        if (!pass_write(manager, &write->origin, write->hops,
                        (struct bytes){write->mad, write->size}))
            break;
        passed = true;
    }
    return passed;
}

bool sa_relay_is_needed(const struct manager *manager)
{
    const struct sa_relay *relay = &manager->relay;

    return manager->now < relay->former_until &&
           (!hosts_have_moved(manager) ||
            manager->now - relay->last_request_at < RETRANSMISSION_GAP);
}
