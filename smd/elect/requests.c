#include "smd/elect/requests.h"

#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/elect/self.h"

#define SM_KEY_WELL_KNOWN 1

/* SMInfo never reaches the port's own agent, so the M_Key is ours to check. */
static bool has_m_key(const struct elect *elect, const struct mad_in *mad)
{
    uint64_t keys[M_KEYS_MAX];
    size_t count = fabric_m_keys(elect->env.fabric, keys);

    for (size_t i = 0; i < count; i++)
        if (keys[i] && keys[i] == ib_get(mad->data, SMP_M_KEY))
            return true;
    return policy_of(elect)->m_key == 0;
}

static bool is_member(const struct elect *elect, const struct sm_info *from)
{
    FOR_EACH_PEER (elect, slot)
        if (elect->members[slot].name_hash == from->name_hash)
            return true;
    return false;
}

/*
 * `sminfo` sends no SM_Key, which will do until the site has one of its own. Members' keys differ
 * while the policy changes, and they send nothing but Handover.
 */
static bool has_sm_key(const struct elect *elect, uint32_t command, const struct sm_info *from)
{
    uint64_t key = policy_of(elect)->sm_key;

    return !key || from->key == key || (!from->key && key == SM_KEY_WELL_KNOWN) ||
           (command == SM_COMMAND_HANDOVER && is_member(elect, from));
}

/* A master that hands over stops serving, whatever the answer, so one that is starting accepts. */
static bool can_take_over(const struct elect *elect)
{
    return elect->own.fitness != FIT_NOT ||
           (elect->own.flags & STANDING_STARTING && !elect->disabled && !elect->facts.stopping);
}

static void take_handover(struct elect *elect, const struct sm_info *from)
{
    bool from_member = is_member(elect, from);

    if (elect_is_master(elect)) {
        /* An SM repeats its Handover if our answer is late. */
        if (elect->facts.hosts_moved || !cluster_doubt(elect->env.fabric))
            doubt(elect, "another master has handed over");
    } else if (elect_leader(elect, NULL)) {
        /* The cluster's master hands over in order, and so nothing is lost. */
        if (!from_member)
            elect->wants_role_until = elect->now + time_of(elect, TIME_WANTS_ROLE);
    } else if (!from_member) {
        elect->invited = can_take_over(elect);
    }
}

/* Returns false if the command does not fit the sender's state or ours. */
static bool obey(struct elect *elect, uint32_t command, const struct sm_info *from)
{
    bool master = elect_is_master(elect);

    if (!cluster_allows(elect->env.fabric, from->port_guid) || !has_sm_key(elect, command, from))
        return false;
    if (from->state != (command == SM_COMMAND_ACKNOWLEDGE ? SM_STANDBY : SM_MASTER))
        return false;

    switch (command) {
    case SM_COMMAND_HANDOVER:
        take_handover(elect, from);
        return master || can_take_over(elect);
    case SM_COMMAND_ACKNOWLEDGE:
        return true;
    case SM_COMMAND_DISABLE:
        elect->disabled = !master;
        if (!master)
            set_state(elect, SM_INACTIVE, "it was disabled by SMInfo");
        return !master;
    case SM_COMMAND_STANDBY:
        if (elect->disabled)
            set_state(elect, SM_STANDBY, "it was enabled by SMInfo");
        elect->disabled = false;
        return !master;
    case SM_COMMAND_DISCOVER:
        if (master || elect->disabled)
            return false;
        /* Forgetting the other SMs makes this node look for them again. */
        FOR_EACH_SM (&elect->watch, sm)
            sm->port_guid = 0;
        elect->routes.topology = NULL;
        set_state(elect, SM_DISCOVERING, "SMInfo told it to look for a master");
        return true;
    default:
        return false;
    }
}

/* Another master hands the fabric to the best manager that it sees, unless that is NotActive. */
static bool must_hide(const struct elect *elect)
{
    return !elect_is_master(elect) && !elect_leader(elect, NULL) &&
           (elect->own.flags & STANDING_STARTING || elect->facts.objection);
}

void elect_on_request(struct elect *elect, usec_t now, const struct mad_in *mad)
{
    bool is_set = ib_get(mad->data, MAD_METHOD) == METHOD_SET;
    bool keyed = has_m_key(elect, mad);
    uint8_t protection = policy_of(elect)->m_key_protection_level;
    struct sm_info from = sm_info_read(mad->data + SMP_DATA_OFFSET);
    uint32_t command = (uint32_t)ib_get(mad->data, MAD_MODIFIER);
    uint16_t status = 0;

    if (!keyed && (is_set || protection >= 2)) {
        log_limited(&elect->complaints, now, LEVEL_WARNING,
                    "ignored an SMInfo request with a wrong M_Key");
        return;
    }
    if (is_set && !obey(elect, command, &from)) {
        log_limited(&elect->complaints, now, LEVEL_WARNING,
                    "refused SMInfo command %u from port " GUID_FORMAT, command, from.port_guid);
        status = STATUS_BAD_FIELD;
    }

    struct sm_info own = own_sm_info(elect);
    uint8_t data[SMP_DATA_SIZE];
    if (!keyed && protection == 1)
        own.key = 0;
    if (!from.name_hash)
        own.name_hash = 0;
    if (from.name_hash)
        elect->polled_at = now;
    if (!is_member(elect, &from) && must_hide(elect))
        own.state = SM_INACTIVE;
    sm_info_write(data, &own);
    smp_reply(&elect->env.sender, mad, status, data);
}
