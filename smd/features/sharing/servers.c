#include "smd/features/sharing/servers.h"

#include "replica/times.h"
#include "smd/features/sharing/sharing.h"
#include "smd/ib/pkeys.h"
#include "smd/program/state.h"

#define PROBATION_DOUBLINGS_MAX 6
#define DISMISSALS_FORGIVEN_AFTER (3600 * SECOND) /* of service */

bool view_is_in_service(const struct sweep *sweep)
{
    return subnet_is_up(sweep) && !(sweep->tenure.owed & (OWED_START | OWED_LOAD));
}

/* Hosts may be limited members of the default partition, and two of those cannot talk. */
static bool passes_full_default(const struct port *port)
{
    return !port || !port->pkey_count ||
           pkeys_find((struct pkeys){port->pkeys, port->pkey_count}, PKEY_DEFAULT) & PKEY_FULL;
}

static bool is_open_to_all(const struct port *port)
{
    bool enforced = port->peer && (ib_get(port->peer->info, PI_ENFORCE_INBOUND) ||
                                   ib_get(port->peer->info, PI_ENFORCE_OUTBOUND));

    return passes_full_default(port) && (!enforced || passes_full_default(port->peer));
}

uint16_t server_lid(const struct sweep *sweep, uint64_t port_guid)
{
    const struct port *port = topology_port(sweep->view->topology, port_guid);

    if (!port || !port->known)
        return 0;

    uint16_t lid = device_work(device_of(port))->lids.lid;
    /* In bring-up the port becomes active together with its hosts, which then need no move. */
    if (!subnet_is_up(sweep))
        return lid;
    return port->in_service && port_lid(port) == lid && is_open_to_all(port) ? lid : 0;
}

/* Both must say so, since a grant may be lost on its way. */
static bool has_lease(const struct manager *manager, size_t slot)
{
    const struct standing *standing = elect_living_member(manager->elect, slot);

    return standing && standing->flags & STANDING_LEASED &&
           replica_peer_has_lease(manager->replica, slot, manager->now);
}

/* Why the standby in that slot cannot serve hosts now, or NULL. */
static const char *objection_to(const struct manager *manager, size_t slot, usec_t lease_due)
{
    const struct standing *standing = elect_living_member(manager->elect, slot);
    const struct sweep *sweep = manager->sm->sweep;

    if (!standing)
        return "it is unreachable";
    if (!(standing->flags & STANDING_RELAYS))
        return "it runs an older release";
    if (standing->fitness != FIT_FULLY && !(standing->flags & STANDING_ONLY_LOG))
        return standing->unfit;
    if (standing->state != SM_STANDBY)
        return "it is not a standby";
    if (view_is_in_service(sweep) && !server_lid(sweep, standing->port_guid))
        return "hosts cannot reach its port";
    return has_lease(manager, slot) || manager->now < lease_due ? NULL : "it is not in sync";
}

static usec_t lease_due_from_now(const struct manager *manager)
{
    return manager->now + failover_time(timeout_of(manager), TIME_ALARM_BEHIND);
}

static usec_t probation_of(const struct standby *standby)
{
    return PROBATION << MIN(MAX(standby->dismissals, 1) - 1, PROBATION_DOUBLINGS_MAX);
}

/* A slot may have been given to another member since the last look. */
static struct standby *standby_at(struct manager *manager, size_t slot)
{
    struct servers *servers = servers_of(manager->sm);
    struct standby *standby = &servers->standbys[slot];
    const struct peer *peer = replica_peer(manager->replica, slot);
    uint64_t name_hash = peer ? sm_name_hash(peer->name) : 0;

    if (standby->name_hash != name_hash) {
        servers->changed |= standby->serves;
        *standby = (struct standby){.name_hash = name_hash, .fit_since = NEVER};
    }
    return peer ? standby : NULL;
}

static void admit(struct manager *manager, size_t slot, usec_t lease_due)
{
    struct standby *standby = standby_at(manager, slot);

    standby->serves = true;
    standby->serves_since = manager->now;
    standby->lease_due = lease_due;
    standby->port_guid = elect_living_member(manager->elect, slot)->port_guid;
    log_notice("standby %s serves a share of the hosts",
               replica_peer(manager->replica, slot)->name);
}

static void dismiss(struct manager *manager, size_t slot, const char *why)
{
    struct standby *standby = standby_at(manager, slot);

    if (manager->now - standby->serves_since > DISMISSALS_FORGIVEN_AFTER)
        standby->dismissals = 0;
    standby->dismissals++;
    standby->serves = false;
    standby->fit_since = NEVER;
    log_notice("moving the hosts of standby %s: %s. They return once it has been in sync and fit "
               "for %" PRId64 " s",
               replica_peer(manager->replica, slot)->name, why, probation_of(standby) / SECOND);
}

/* The standbys that had hosts under the last master keep them, while they join this one. */
void servers_inherit(struct manager *manager)
{
    struct servers *servers = servers_of(manager->sm);
    usec_t lease_due = lease_due_from_now(manager);

    servers->own_name_hash = sm_name_hash(manager->name);
    servers->was_on = sharing_is_on(manager->fabric->policy);
    servers->keep_until = servers->was_on ? manager->now + PROBATION : NEVER;
    for (size_t slot = 0; slot < CLUSTER_NODES_MAX; slot++) {
        struct standby *standby = standby_at(manager, slot);

        if (!standby)
            continue;
        standby->serves = false;
        standby->fit_since = NEVER;
        if (servers->was_on && !objection_to(manager, slot, lease_due) &&
            sharing_count_hosts(manager->fabric, replica_peer(manager->replica, slot)->name, 1))
            admit(manager, slot, lease_due);
    }
    servers->changed = false;
}

static void review_server(struct manager *manager, size_t slot, struct standby *standby)
{
    const char *why = objection_to(manager, slot, standby->lease_due);

    if (has_lease(manager, slot))
        standby->lease_due = LONG_AGO;
    if (!why && elect_living_member(manager->elect, slot)->port_guid != standby->port_guid)
        why = "it has changed its port";
    if (why)
        dismiss(manager, slot, why);
}

/* There is no probation when the key is turned on, nor while hosts are being brought up anyway. */
static void review_candidate(struct manager *manager, size_t slot, struct standby *standby)
{
    bool is_bring_up = !subnet_is_up(manager->sm->sweep) && standby->dismissals == 0 &&
                       replica_peer(manager->replica, slot)->follows;
    usec_t lease_due = is_bring_up ? lease_due_from_now(manager) : LONG_AGO;

    if (objection_to(manager, slot, lease_due)) {
        standby->fit_since = NEVER;
        return;
    }
    standby->fit_since = MIN(standby->fit_since, manager->now);
    if (is_bring_up || !servers_of(manager->sm)->was_on ||
        manager->now - standby->fit_since >= probation_of(standby))
        admit(manager, slot, lease_due);
}

void servers_review(struct manager *manager)
{
    struct servers *servers = servers_of(manager->sm);
    bool on = sharing_is_on(manager->fabric->policy);

    for (size_t slot = 0; (on || servers->was_on) && slot < CLUSTER_NODES_MAX; slot++) {
        struct standby *standby = standby_at(manager, slot);

        if (!standby)
            continue;

        bool served = standby->serves;
        if (!on)
            *standby = (struct standby){0};
        else if (served)
            review_server(manager, slot, standby);
        else
            review_candidate(manager, slot, standby);
        servers->changed |= standby->serves != served;
    }
    /* A master that has to discover the fabric makes every host rejoin, wherever it points. */
    if (servers->keep_until != NEVER &&
        (manager->now >= servers->keep_until || !on || !subnet_is_up(manager->sm->sweep))) {
        servers->keep_until = NEVER;
        servers->changed = true;
    }
    servers->was_on = on;
}
