#include "smd/features/paths/parameters.h"

#include "smd/core/cluster.h"
#include "smd/features/multicast/settings.h"
#include "smd/features/partitions/whole.h"
#include "smd/features/qos/levels.h"
#include "smd/features/qos/settings.h"
#include "smd/ib/sa_match.h"

static const struct qos_level no_level = {
    .sl = QOS_UNSET,
    .mtu_limit = QOS_UNSET,
    .rate_limit = QOS_UNSET,
    .packet_life = QOS_UNSET,
};

static bool names(const struct path_request *request, unsigned component)
{
    return request->mask & SA_BIT(component);
}

static bool is_loopback(const struct path_request *request)
{
    return request->way.source->principal == request->way.destination->principal;
}

/* `description` is room for the text that the result points to. */
static struct policy_port port_for_policy(const struct fabric *fabric, const struct port *port,
                                          char description[NODE_DESCRIPTION_SIZE + 1])
{
    memcpy(description, port->node->description, NODE_DESCRIPTION_SIZE);
    description[NODE_DESCRIPTION_SIZE] = '\0';
    return (struct policy_port){
        .guid = port->guid,
        .type = port->node->type,
        .is_member = cluster_has_port(fabric, port->guid),
        .fabric = fabric,
        .description = description,
        .number = port->number,
    };
}

static const struct qos_level *level_of(const struct path_request *request)
{
    const struct fabric *fabric = request->fabric;
    if (!policy_qos_levels(fabric->policy))
        return &no_level;

    char descriptions[2][NODE_DESCRIPTION_SIZE + 1];
    struct qos_query query = {
        .source = port_for_policy(fabric, request->way.source->port, descriptions[0]),
        .destination = port_for_policy(fabric, request->way.destination->port, descriptions[1]),
        .has_service_id = names(request, PR_HAS_SERVICE_ID),
        .has_qos_class = names(request, PR_HAS_QOS_CLASS),
        .has_pkey = names(request, PR_HAS_PKEY),
        .service_id = ib_get(request->wanted, PR_SERVICE_ID),
        .qos_class = (uint16_t)ib_get(request->wanted, PR_QOS_CLASS),
        .pkey = (uint16_t)ib_get(request->wanted, PR_PKEY),
    };
    const struct qos_level *level = policy_qos_level(fabric->policy, &query);
    return level ? level : &no_level;
}

/* Given the two ends' entries for one partition. */
static bool entries_serve(const struct path_request *request, const struct qos_level *level,
                          uint16_t ours, uint16_t theirs)
{
    /* A limited member can talk to no other, but it can to itself. */
    return ours && theirs && (pkeys_match(ours, theirs) || is_loopback(request)) &&
           (!level->pkeys.count || range_set_has(&level->pkeys, ours & PKEY_BASE));
}

static uint16_t choose_pkey(const struct path_request *request, const struct qos_level *level)
{
    struct pkeys ours = request->way.source->usable, theirs = request->way.destination->usable;

    if (names(request, PR_HAS_PKEY)) {
        uint16_t pkey = (uint16_t)ib_get(request->wanted, PR_PKEY);

        return entries_serve(request, level, pkeys_find(ours, pkey), pkeys_find(theirs, pkey))
                   ? pkey
                   : 0;
    }

    struct pkey_map source, destination;
    pkey_map_fill(&source, ours);
    pkey_map_fill(&destination, theirs);
    for (size_t i = 0; i < ours.count; i++) {
        uint16_t pkey = pkey_map_find(&source, ours.list[i]);

        if (entries_serve(request, level, pkey, pkey_map_find(&destination, pkey)))
            return pkey;
    }
    return 0;
}

static bool port_drops(const struct port *port, uint8_t sl)
{
    return port && port->qos && ib_get(port->qos->sl_to_vl, IB_FIELD(4 * sl, 4)) == VL_DROP;
}

/* All external ports of switches map alike, so the last one stands for those before it. */
static bool path_drops(const struct path_request *request, uint8_t sl)
{
    return qos_settings(request->fabric->policy)->qos && !is_loopback(request) &&
           (port_drops(request->way.source->port, sl) ||
            port_drops(request->way.destination->port->peer, sl));
}

static int choose_sl(const struct path_request *request, const struct qos_level *level,
                     const struct partition *partition)
{
    if (names(request, PR_HAS_SL)) {
        int sl = (int)ib_get(request->wanted, PR_SL);

        return level->sl == QOS_UNSET || level->sl == sl ? sl : -1;
    }
    if (level->sl != QOS_UNSET)
        return level->sl;
    return partition ? partition_sl(request->fabric->policy, partition) : 0;
}

/* Unlike an MTU, a rate is not lowered to be "exactly" as asked: clients probe with that. */
static uint8_t choose_rate(struct constraint constraint, uint8_t limit, code_set allowed)
{
    if (constraint.selector != SELECT_EXACTLY)
        return rate_select(constraint, limit, allowed);

    uint8_t best = rate_select((struct constraint){SELECT_BEST, 0}, limit, allowed);
    return best == constraint.value ? best : RATE_NONE;
}

/* Sets the rate and the MTU, for one direction or for both. */
static bool choose_capacity(const struct path_request *request, const struct qos_level *level,
                            const struct partition *partition, bool reversible,
                            struct path_parameters *parameters)
{
    const struct way *way = &request->way;
    struct constraint rate_constraint =
        constraint_asked(request->wanted, PR_RATE, request->mask, PR_HAS_RATE);
    struct constraint mtu_constraint =
        constraint_asked(request->wanted, PR_MTU, request->mask, PR_HAS_MTU);
    code_set allowed =
        rates_up_to_code(multicast_settings(request->fabric->policy)->max_rate_enum) &
        way->source->known_rates;
    struct capacity limit = way->out;

    if (level->mtu_limit != QOS_UNSET)
        limit.mtu = (uint8_t)MIN(limit.mtu, level->mtu_limit);
    if (level->rate_limit != QOS_UNSET && rate_compare((uint8_t)level->rate_limit, limit.rate) < 0)
        limit.rate = (uint8_t)level->rate_limit;
    if (partition && partition->mtu)
        limit.mtu = MIN(limit.mtu, partition->mtu);
    if (partition && partition->rate && rate_compare(partition->rate, limit.rate) < 0)
        limit.rate = partition->rate;
    /* A slower way back only slows the sender, but a smaller MTU loses its packets. */
    if (reversible) {
        limit.mtu = MIN(limit.mtu, way->back.mtu);
        allowed &= way->destination->known_rates;
    }

    int mtu = code_select(mtu_constraint, limit.mtu, MTU_256);
    parameters->mtu = (uint8_t)mtu;
    parameters->rate = choose_rate(rate_constraint, limit.rate, allowed);
    parameters->reversible = reversible;
    return mtu >= 0 && parameters->rate != RATE_NONE &&
           (!reversible || rate_constraint.selector == SELECT_BEST ||
            choose_rate(rate_constraint,
                        rate_compare(way->back.rate, limit.rate) < 0 ? way->back.rate : limit.rate,
                        allowed) != RATE_NONE);
}

static int choose_lifetime(const struct path_request *request, const struct qos_level *level)
{
    int limit = level->packet_life != QOS_UNSET ? level->packet_life
                                                : request->fabric->policy->subnet_timeout;

    return code_select(
        constraint_asked(request->wanted, PR_LIFETIME, request->mask, PR_HAS_LIFETIME),
        is_loopback(request) ? 0 : (uint8_t)limit, 0);
}

const char *path_parameters_choose(const struct path_request *request,
                                   struct path_parameters *parameters)
{
    const struct qos_level *level = level_of(request);

    parameters->pkey = choose_pkey(request, level);
    if (!parameters->pkey)
        return level->pkeys.count ? "they share no partition that their QoS level allows"
                                  : "they share no partition in which one is a full member";

    const struct partition *partition = partition_find(request->fabric, parameters->pkey);
    int sl = choose_sl(request, level, partition);
    if (sl < 0)
        return "their QoS level has another SL";
    parameters->sl = (uint8_t)sl;
    if (path_drops(request, parameters->sl))
        return "their SL is mapped to VL 15, which drops it";

    bool must_reverse = names(request, PR_HAS_REVERSIBLE) && ib_get(request->wanted, PR_REVERSIBLE);
    int lifetime = choose_lifetime(request, level);
    parameters->lifetime = (uint8_t)lifetime;
    if (lifetime < 0 ||
        (!choose_capacity(request, level, partition, true, parameters) &&
         (must_reverse || !choose_capacity(request, level, partition, false, parameters))))
        return "no rate, MTU and lifetime meet the limits";
    return NULL;
}
