#include "smd/sa/access.h"

#include <arpa/inet.h>

#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/features/feature.h"

/* OpenSM's default, and the same as its early releases sent it from little-endian hosts. */
#define SA_KEY_DEFAULT 1
#define SA_KEY_DEFAULT_SWAPPED (UINT64_C(1) << 56)

struct guid_owner guid_owner(const struct fabric *fabric, uint64_t guid)
{
    struct guid_owner owner = {.port_guid = topology_port(fabric->topology, guid) ? guid : 0};

    FOR_EACH_EXTENSION (feature, owner_of)
        owner = owner.port_guid ? owner : feature->sa->owner_of(fabric, guid);
    return owner;
}

void port_visit_guids(const struct fabric *fabric, uint64_t port_guid, guid_visitor *visit,
                      void *context)
{
    visit(context, port_guid);
    FOR_EACH_EXTENSION (feature, visit_guids)
        feature->sa->visit_guids(fabric, port_guid, visit, context);
}

uint64_t further_guid_at(const struct fabric *fabric, uint16_t lid)
{
    uint64_t guid = 0;

    FOR_EACH_EXTENSION (feature, guid_at)
        guid = guid ? guid : feature->sa->guid_at(fabric, lid);
    return guid;
}

uint64_t guid_principal(const struct fabric *fabric, uint64_t port_guid, uint64_t guid)
{
    return guid != port_guid && guid_owner(fabric, guid).pkeys.list ? guid : port_guid;
}

struct further_pkeys {
    const struct fabric *fabric;
    struct pkey_set *set;
};

static void add_own_pkeys(void *context, uint64_t guid)
{
    struct pkey_set *set = ((struct further_pkeys *)context)->set;
    struct pkeys own = guid_owner(((struct further_pkeys *)context)->fabric, guid).pkeys;

    for (size_t i = 0; i < own.count; i++) {
        size_t at = 0;

        if (!(own.list[i] & PKEY_BASE))
            continue;
        while (at < set->count && (set->pkeys[at] ^ own.list[i]) & PKEY_BASE)
            at++;
        if (at < set->count)
            set->pkeys[at] |= own.list[i];
        else if (at < COUNT_OF(set->pkeys))
            set->pkeys[set->count++] = own.list[i];
    }
}

void pkeys_add_further(const struct fabric *fabric, uint64_t port_guid, struct pkey_set *set)
{
    FOR_EACH_EXTENSION (feature, visit_guids)
        feature->sa->visit_guids(fabric, port_guid, add_own_pkeys,
                                 &(struct further_pkeys){fabric, set});
}

/* Another manager's P_Keys, if the port keeps those in place of what features grant. */
static struct pkeys found_pkeys(const struct fabric *fabric, uint64_t port_guid)
{
    const struct port *port = topology_port(fabric->topology, port_guid);

    return port && port_keeps_found_pkeys(port) ? (struct pkeys){port->pkeys, port->pkey_count}
                                                : (struct pkeys){0};
}

struct pkeys pkeys_granted(const struct fabric *fabric, uint64_t port_guid, struct pkey_set *room)
{
    struct pkeys found = found_pkeys(fabric, port_guid);

    if (found.list)
        return found;
    room->count = room->index0 = 0;
    FOR_EACH_EXTENSION (feature, add_pkeys)
        feature->sa->add_pkeys(fabric, port_guid, room);
    return (struct pkeys){room->pkeys, room->count};
}

bool guid_is_granted(const struct fabric *fabric, uint64_t port_guid, uint64_t guid, uint16_t pkey)
{
    struct pkeys own = guid_owner(fabric, guid).pkeys;
    struct pkeys found = found_pkeys(fabric, port_guid);

    if (found.list)
        return pkeys_find(own.list ? own : found, pkey) != 0;

    bool granted = false;
    FOR_EACH_EXTENSION (feature, grants)
        granted |= feature->sa->grants(fabric, own.list ? guid : port_guid, pkey);
    return granted;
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
    const struct port *peer = port->peer;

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

struct pkeys pkeys_passed(const struct port *port, struct pkeys held, struct pkey_set *room)
{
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

bool access_depends_on(uint8_t table)
{
    bool depends = table == TABLE_NODES || table == TABLE_POLICY || table == TABLE_CLUSTER_NODES;

    FOR_EACH_FEATURE (feature, sa) {
        bool answers = feature->tables && (feature->sa->owner_of || feature->sa->add_pkeys);

        for (size_t i = 0; answers && feature->tables[i]; i++)
            depends |= feature->tables[i]->id == table;
    }
    return depends;
}

bool sa_key_is_secret(const struct policy *policy)
{
    return policy->sa_key != SA_KEY_DEFAULT && policy->sa_key != SA_KEY_DEFAULT_SWAPPED;
}

bool gid_is_local(const struct fabric *fabric, const uint8_t *gid)
{
    uint64_t prefix = ib_get(gid, GID_PREFIX);

    return prefix == fabric->policy->subnet_prefix || prefix == GID_PREFIX_DEFAULT;
}

struct gid_text gid_text(const uint8_t *gid)
{
    struct gid_text result;

    inet_ntop(AF_INET6, gid, result.text, sizeof(result.text));
    return result;
}
