#include "smd/features/reports/announce.h"

#include "smd/features/reports/notices.h"
#include "smd/features/reports/state.h"
#include "smd/features/reports/subscriptions.h"
#include "smd/sa/access.h"

#define TYPE_SUBNET_MANAGEMENT 3
#define PRODUCER_CLASS_MANAGER 4
#define TRAP_VPORT_BAD_P_KEY 1257
#define TRAP_VPORT_BAD_Q_KEY 1258

static void post(struct sm *sm, const uint8_t *notice, struct pkeys pkeys)
{
    if (notices_all(sm->fabric)->count < NOTICES_MAX)
        notices_add(sm->fabric, notice, pkeys.list, pkeys.count);
    else
        reports_of(sm)->lost++;
    sm->needs_step = true;
}

void announce_gid(struct sm *sm, uint16_t number, const uint8_t *gid, struct pkeys pkeys)
{
    if (!subscriptions_may_want(sm->fabric, number))
        return;

    const struct port *own = topology_port(sm->fabric->topology, sm->port.guid);
    uint8_t notice[NOTICE_SIZE] = {0};
    ib_set(notice, NOTICE_IS_GENERIC, 1);
    ib_set(notice, NOTICE_TYPE, TYPE_SUBNET_MANAGEMENT);
    ib_set(notice, NOTICE_PRODUCER, PRODUCER_CLASS_MANAGER);
    ib_set(notice, NOTICE_NUMBER, number);
    ib_set(notice, NOTICE_ISSUER_LID, own ? port_lid(own) : 0);
    memcpy(SA_AT(notice, NOTICE_GID), gid, GID_SIZE);
    gid_make(SA_AT(notice, NOTICE_ISSUER_GID), sm->fabric->policy->subnet_prefix, sm->port.guid);
    post(sm, notice, pkeys);
}

void announce_guid(struct sm *sm, uint64_t port_guid, uint64_t guid, bool in_service)
{
    const struct fabric *fabric = sm->fabric;
    uint16_t number = in_service ? TRAP_GID_IN_SERVICE : TRAP_GID_OUT_OF_SERVICE;
    if (!subscriptions_may_want(fabric, number))
        return;

    const struct port *port = topology_port(fabric->topology, port_guid);
    struct pkeys pkeys = guid_owner(fabric, guid).pkeys;
    struct pkey_set room;
    uint8_t gid[GID_SIZE] = {0};
    if (!pkeys.list)
        pkeys = port ? pkeys_of(fabric, port, &room) : pkeys_granted(fabric, port_guid, &room);
    gid_make(gid, fabric->policy->subnet_prefix, guid);
    announce_gid(sm, number, gid, pkeys);
}

struct port_change {
    struct sm *sm;
    uint64_t port_guid;
    bool in_service;
};

static void announce_change(void *context, uint64_t guid)
{
    const struct port_change *change = context;

    announce_guid(change->sm, change->port_guid, guid, change->in_service);
}

void announce_port(struct sm *sm, uint64_t port_guid, bool in_service)
{
    port_visit_guids(sm->fabric, port_guid, announce_change,
                     &(struct port_change){sm, port_guid, in_service});
}

/*
 * A refused M_Key may well be ours, tried at a port that still has an earlier one. No subscriber
 * gets that, since a subscription outlasts the SA_Key that it was made with.
 */
static void hide_refused_key(const struct policy *policy, uint8_t *notice)
{
    uint64_t number = ib_get(notice, NOTICE_IS_GENERIC) ? ib_get(notice, NOTICE_NUMBER) : 0;

    if (number == TRAP_BAD_M_KEY)
        ib_set(notice, NOTICE_256_M_KEY, 0);
    else if (trap_is_secret((uint16_t)number) && !sa_key_is_secret(policy))
        ib_set(notice, number == TRAP_BAD_SWITCH_P_KEY ? NOTICE_259_P_KEY : NOTICE_257_KEY, 0);
}

/* Like traps 257 and 258, these carry a key, and the host's partitions are not its guest's. */
static bool tells_of_guests_key(const uint8_t *trap)
{
    uint64_t number = ib_get(trap, NOTICE_IS_GENERIC) ? 0 : ib_get(trap, NOTICE_VENDOR_NUMBER);

    return number == TRAP_VPORT_BAD_P_KEY || number == TRAP_VPORT_BAD_Q_KEY;
}

void announce_trap(struct sm *sm, uint16_t source_lid, const uint8_t *trap)
{
    const struct port *source = source_lid ? topology_port_by_lid(sm->fabric->topology, source_lid)
                                           : topology_port(sm->fabric->topology, sm->port.guid);
    if (!source || tells_of_guests_key(trap) ||
        !subscriptions_may_want(sm->fabric, (uint16_t)ib_get(trap, NOTICE_NUMBER)))
        return;
    if (sm->now >= reports_of(sm)->second_ends) {
        reports_of(sm)->second_ends = sm->now + SECOND;
        reports_of(sm)->traps_this_second = 0;
    }
    if (reports_of(sm)->traps_this_second == TRAPS_FORWARDED_PER_SECOND) {
        reports_of(sm)->lost++;
        return;
    }

    uint8_t notice[NOTICE_SIZE] = {0};
    struct pkey_set room;
    memcpy(notice, trap, IB_FIELD_BYTE(NOTICE_ISSUER_GID));
    hide_refused_key(sm->fabric->policy, notice);
    gid_make(SA_AT(notice, NOTICE_ISSUER_GID), sm->fabric->policy->subnet_prefix, source->guid);
    reports_of(sm)->traps_this_second++;
    post(sm, notice, pkeys_of(sm->fabric, source, &room));
}
