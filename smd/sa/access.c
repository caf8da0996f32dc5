#include "smd/sa/access.h"

#include <arpa/inet.h>

#include "base/bits.h"
#include "smd/core/cluster.h"
#include "smd/features/aliases/aliases.h"

/* OpenSM's default, and the same as its early releases sent it from little-endian hosts. */
#define SA_KEY_DEFAULT 1
#define SA_KEY_DEFAULT_SWAPPED (UINT64_C(1) << 56)

/* `port` is NULL if it has left the topology. */
static struct policy_port subject_for(const struct fabric *fabric, uint64_t port_guid,
                                      const struct port *port)
{
    return (struct policy_port){.guid = port_guid,
                                .type = port ? port->node->type : NODE_ADAPTER,
                                .is_member = cluster_has_port(fabric, port_guid)};
}

struct pkeys pkeys_granted(const struct fabric *fabric, uint64_t port_guid, struct pkey_set *room)
{
    const struct port *port = topology_port(fabric->topology, port_guid);
    struct policy_port subject = subject_for(fabric, port_guid, port);

    if (port && port_keeps_found_pkeys(port))
        return (struct pkeys){port->pkeys, port->pkey_count};
    policy_port_pkeys(fabric->policy, &subject, room);
    return (struct pkeys){room->pkeys, room->count};
}

struct pkeys pkeys_of(const struct fabric *fabric, const struct port *port, struct pkey_set *room)
{
    port = port_end(port);
    return port->pkey_count ? (struct pkeys){port->pkeys, port->pkey_count}
                            : pkeys_granted(fabric, port->guid, room);
}

/* The switch port that checks an end port's P_Keys against a table that we know; or NULL. */
static const struct port *enforcer_of(const struct port *port)
{
    const struct port *peer = port_end(port)->peer;

    if (!peer || port_is_end(peer) || !peer->pkey_count)
        return NULL;
    return ib_get(peer->info, PI_ENFORCE_INBOUND) || ib_get(peer->info, PI_ENFORCE_OUTBOUND) ? peer
                                                                                             : NULL;
}

/* A full entry lets a limited member through, but a limited entry not a full one. */
static bool lets_through(const struct pkey_map *enforced, uint16_t pkey)
{
    uint16_t entry = pkey_map_find(enforced, pkey);

    return entry & PKEY_FULL || (entry && entry == pkey);
}

static_assert(PORT_PKEYS_MAX <= COUNT_OF(((struct pkey_set *)0)->pkeys), "room for any table");

struct pkeys pkeys_passed(const struct fabric *fabric, const struct port *port,
                          struct pkey_set *room)
{
    struct pkeys held = pkeys_of(fabric, port, room);
    const struct port *enforcer = enforcer_of(port);
    struct pkey_map enforced;
    size_t count = 0;

    if (!enforcer)
        return held;
    pkey_map_fill(&enforced, (struct pkeys){enforcer->pkeys, enforcer->pkey_count});
    for (size_t i = 0; i < held.count; i++)
        if (lets_through(&enforced, held.list[i]))
            room->pkeys[count++] = held.list[i];
    return (struct pkeys){room->pkeys, count};
}

uint16_t pkeys_find(struct pkeys pkeys, uint16_t pkey)
{
    uint16_t limited = pkey & PKEY_BASE, found = 0;

    for (size_t i = 0; limited && i < pkeys.count && !(found & PKEY_FULL); i++)
        if ((pkeys.list[i] & PKEY_BASE) == limited)
            found = pkeys.list[i];
    return found;
}

void pkey_map_fill(struct pkey_map *map, struct pkeys pkeys)
{
    memset(map, 0, sizeof(*map));
    for (size_t i = 0; i < pkeys.count; i++)
        if (pkeys.list[i] & PKEY_BASE)
            bit_set(map->held, pkeys.list[i]);
}

uint16_t pkey_map_find(const struct pkey_map *map, uint16_t pkey)
{
    if (bit_test(map->held, pkey | PKEY_FULL))
        return pkey | PKEY_FULL;
    return bit_test(map->held, pkey & PKEY_BASE) ? pkey & PKEY_BASE : 0;
}

uint16_t pkeys_common(struct pkeys a, struct pkeys b)
{
    struct pkey_map map;

    for (size_t i = 0; i < a.count; i++) {
        if (i == PKEY_SEARCHES_MAX)
            pkey_map_fill(&map, b);

        uint16_t theirs =
            i < PKEY_SEARCHES_MAX ? pkeys_find(b, a.list[i]) : pkey_map_find(&map, a.list[i]);
        if (theirs && pkeys_match(a.list[i], theirs))
            return a.list[i];
    }
    return 0;
}

bool port_is_granted(const struct fabric *fabric, uint64_t port_guid, uint16_t pkey)
{
    const struct port *port = topology_port(fabric->topology, port_guid);
    struct policy_port subject = subject_for(fabric, port_guid, port);

    if (port && port_keeps_found_pkeys(port))
        return pkeys_find((struct pkeys){port->pkeys, port->pkey_count}, pkey) != 0;
    return policy_membership(fabric->policy, &subject, pkey) != MEMBER_NONE;
}

bool port_holds(const struct fabric *fabric, const struct port *port, uint16_t pkey)
{
    struct pkey_set room;

    return pkeys_find(pkeys_of(fabric, port, &room), pkey) != 0;
}

bool port_can_use(const struct fabric *fabric, const struct port *port, uint16_t pkey)
{
    struct pkey_set room;

    return pkeys_find(pkeys_passed(fabric, port, &room), pkey) != 0;
}

bool ports_share_pkey(const struct fabric *fabric, const struct port *a, const struct port *b)
{
    struct pkey_set rooms[2];

    return port_end(a) == port_end(b) ||
           pkeys_common(pkeys_of(fabric, a, &rooms[0]), pkeys_of(fabric, b, &rooms[1]));
}

bool sa_key_is_secret(const struct policy *policy)
{
    return policy->sa_key != SA_KEY_DEFAULT && policy->sa_key != SA_KEY_DEFAULT_SWAPPED;
}

/* A router passes on the packets of other subnets' ports. */
bool port_may_send_as(const struct fabric *fabric, const struct port *port, const uint8_t *gid)
{
    return gid_is_local(fabric, gid) ? port_by_gid(fabric, gid) == port
                                     : port->node->type == NODE_ROUTER;
}

const struct port *port_by_any_guid(const struct fabric *fabric, uint64_t guid)
{
    const struct port *port = topology_port(fabric->topology, guid);

    return port ? port : topology_port(fabric->topology, aliases_port(fabric, guid));
}

bool gid_is_local(const struct fabric *fabric, const uint8_t *gid)
{
    uint64_t prefix = ib_get(gid, GID_PREFIX);

    return prefix == fabric->policy->subnet_prefix || prefix == GID_PREFIX_DEFAULT;
}

const struct port *port_by_gid(const struct fabric *fabric, const uint8_t *gid)
{
    return gid_is_local(fabric, gid) ? port_by_any_guid(fabric, ib_get(gid, GID_GUID)) : NULL;
}

struct policy_port port_for_policy(const struct fabric *fabric, const struct port *port,
                                   char description[NODE_DESCRIPTION_SIZE + 1])
{
    memcpy(description, port->node->description, NODE_DESCRIPTION_SIZE);
    description[NODE_DESCRIPTION_SIZE] = '\0';
    return (struct policy_port){
        .guid = port->guid,
        .type = port->node->type,
        .is_member = cluster_has_port(fabric, port->guid),
        .description = description,
        .number = port->number,
    };
}

struct gid_text gid_text(const uint8_t *gid)
{
    struct gid_text result;

    inet_ntop(AF_INET6, gid, result.text, sizeof(result.text));
    return result;
}
