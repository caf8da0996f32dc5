#include "smd/features/migration/comparison.h"

#include "smd/features/forwarding/lfts.h"
#include "smd/features/multicast/groups.h"
#include "smd/mad/requests.h"
#include "smd/sa/sa.h"

#define PATHS_PER_MIX 8 /* of kinds of link */
#define TRIES_PER_PORT 4
#define TIMEOUT (500 * MSEC)
#define RETRIES 1
#define SILENCES_MAX 2 /* and then there is taken to be no SA */
#define CODE_BITS 0x3f /* below the selector */

struct choosing {
    struct path_sample *sample;
    const struct fabric *fabric;
    const struct port *asker;
    struct pkeys pkeys;
    const struct port **ports; /* those that the asker may hear of */
    size_t port_count, port_capacity;
    uint64_t covered;
};

/* Kinds past the limit count as the last. */
static unsigned kind_of(struct path_sample *sample, const struct port *port)
{
    struct link_kind new = {
        .mode = port_link_mode(port),
        .mtu = (uint8_t)MIN(ib_get(port->info, PI_MTU_CAP), ib_get(port->peer->info, PI_MTU_CAP)),
        .between_switches =
            port->node->type == NODE_SWITCH && port->peer->node->type == NODE_SWITCH,
    };

    for (unsigned i = 0; i < sample->kind_count; i++) {
        const struct link_kind *kind = &sample->kinds[i];

        if (kind->mode.speed == new.mode.speed && kind->mode.lanes == new.mode.lanes &&
            kind->mtu == new.mtu && kind->between_switches == new.between_switches)
            return i;
    }
    if (sample->kind_count < LINK_KINDS_MAX)
        sample->kinds[sample->kind_count++] = new;
    return (unsigned)sample->kind_count - 1;
}

/* The same end of a link, from whichever it is seen. */
static const struct port *first_end(const struct port *port)
{
    const struct node *node = port->node, *other = port->peer->node;

    return node->guid < other->guid || (node == other && port < port->peer) ? port : port->peer;
}

static uint64_t kinds_crossed(const struct choosing *choosing, const struct port *from,
                              const struct port *to)
{
    const struct port *exit = from;
    uint64_t kinds = 0;

    for (unsigned hops = 0; hops <= SMP_HOPS_MAX && port_end(exit) != to; hops++) {
        const struct node *node = exit->node;

        if (node->type == NODE_SWITCH) {
            uint8_t number = lft_port(forwarding_table(choosing->fabric, node->guid), port_lid(to));

            exit = number <= node->port_count ? &node->ports[number] : NULL;
        }
        if (!exit || !exit->peer)
            return 0;
        kinds |= UINT64_C(1) << kind_of(choosing->sample, first_end(exit));
        exit = exit->peer;
    }
    return kinds;
}

/* A P_Key with which the two can talk, or 0. */
static uint16_t shared_pkey(const struct choosing *choosing, const struct port *a,
                            const struct port *b)
{
    struct pkey_set a_room, b_room;

    return pkeys_common(
        a == choosing->asker ? choosing->pkeys : pkeys_of(choosing->fabric, a, &a_room),
        b == choosing->asker ? choosing->pkeys : pkeys_of(choosing->fabric, b, &b_room));
}

static bool is_visible(const struct choosing *choosing, const struct port *port)
{
    return port == choosing->asker || shared_pkey(choosing, choosing->asker, port);
}

/* The last places are kept for paths that cross something new. */
static void consider(struct choosing *choosing, const struct port *from, const struct port *to)
{
    struct path_sample *sample = choosing->sample;
    uint64_t kinds = kinds_crossed(choosing, from, to);
    uint16_t pkey = shared_pkey(choosing, from, to);
    size_t alike = 0;

    if (!kinds || !pkey || !is_visible(choosing, from) || !is_visible(choosing, to))
        return;
    for (size_t i = 0; i < sample->path_count; i++) {
        if (sample->paths[i].from == from && sample->paths[i].to == to)
            return;
        alike += sample->paths[i].kinds == kinds;
    }
    if (kinds & ~choosing->covered ||
        (alike < PATHS_PER_MIX && sample->path_count < PATH_SAMPLE_MAX - LINK_KINDS_MAX)) {
        sample->paths[sample->path_count++] = (struct sampled_path){from, to, pkey, kinds};
        choosing->covered |= kinds;
    }
}

static bool is_routed(const struct fabric *fabric, const struct port *port)
{
    const struct lft *table = forwarding_table(fabric, port->node->guid);

    return port->node->type != NODE_SWITCH ||
           (table->lid_count && memchr(table->ports, port->number, table->lid_count));
}

static void list_port(struct choosing *choosing, const struct port *port)
{
    if (port->peer) {
        struct link_kind *kind =
            &choosing->sample->kinds[kind_of(choosing->sample, first_end(port))];

        kind->links += first_end(port) == port;
        kind->routed = kind->routed || is_routed(choosing->fabric, port);
    }
    if (!port->known || !port->in_service || port->node->type == NODE_SWITCH ||
        !is_visible(choosing, port))
        return;
    choosing->ports = grow(choosing->ports, &choosing->port_capacity, choosing->port_count + 1,
                           sizeof(*choosing->ports));
    choosing->ports[choosing->port_count++] = port;
}

/* For a kind of link that no pair of hosts has crossed: the path between its own two ends. */
static void cover_link(struct choosing *choosing, const struct port *port)
{
    if (port->peer && !(choosing->covered >> kind_of(choosing->sample, first_end(port)) & 1))
        consider(choosing, port_end(port), port_end(port->peer));
}

static void for_each_port(struct choosing *choosing,
                          void (*visit)(struct choosing *choosing, const struct port *port))
{
    size_t count;
    struct node *const *nodes = topology_nodes(choosing->fabric->topology, &count);

    for (size_t i = 0; i < count; i++)
        for (unsigned number = 1; number <= nodes[i]->port_count; number++)
            visit(choosing, &nodes[i]->ports[number]);
}

/* An SA tells only of ports that share a partition with the asker, which holds `pkeys`. */
static void path_sample_choose(struct path_sample *sample, const struct fabric *fabric,
                               const struct port *asker, struct pkeys pkeys)
{
    struct choosing choosing = {.sample = sample, .fabric = fabric, .asker = asker, .pkeys = pkeys};
    uint64_t random = 0;

    sample->kind_count = sample->path_count = 0;
    for_each_port(&choosing, list_port);
    for (size_t i = 0; i < choosing.port_count * TRIES_PER_PORT; i++)
        consider(&choosing, choosing.ports[random_next(&random) % choosing.port_count],
                 choosing.ports[i % choosing.port_count]);
    for (size_t i = 0; i < choosing.port_count; i++)
        consider(&choosing, asker, choosing.ports[i]);
    for_each_port(&choosing, cover_link);
    free(choosing.ports);
}

/* MTU, rate and lifetime are codes, with their selectors. */
static const struct {
    ib_field field;
    const char *name;
} fields[] = {
    {PR_SLID, "source LID"},
    {PR_DLID, "LID"},
    {PR_PKEY, "P_Key"},
    {PR_SL, "SL"},
    {PR_MTU, "MTU"},
    {PR_RATE, "rate"},
    {PR_LIFETIME, "lifetime"},
    {PR_HOP_LIMIT, "hop limit"},
    {PR_REVERSIBLE, "reversible"},
};

static uint16_t default_pkey_index(const uint16_t *pkeys)
{
    for (uint16_t i = 0; i < OWN_PKEYS_MAX; i++)
        if ((pkeys[i] & PKEY_BASE) == PKEY_DEFAULT)
            return i;
    return 0;
}

void comparison_start(struct comparison *comparison, struct sm *sm, const struct shadow *seen)
{
    const struct fabric *fabric = sm->fabric;
    const struct port *own = topology_port(fabric->topology, sm->port.guid);

    comparison->sm = sm;
    comparison->seen = seen;
    comparison->own = own;
    comparison->sa = (struct mad_address){.qpn = 1,
                                          .lid = (uint16_t)ib_get(seen->own_info, PI_SM_LID),
                                          .sl = (uint8_t)ib_get(seen->own_info, PI_SM_SL),
                                          .pkey_index = default_pkey_index(seen->own_pkeys)};
    if (own)
        path_sample_choose(&comparison->sample, fabric, own,
                           (struct pkeys){seen->own_pkeys, OWN_PKEYS_MAX});
    if (!comparison->sa.lid || ib_get(seen->own_info, PI_STATE) != PORT_ACTIVE)
        comparison->silences = SILENCES_MAX;
}

static bool is_at_a_group(const struct comparison *comparison)
{
    return comparison->next_pkey < OWN_PKEYS_MAX;
}

/* For the partition's IPoIB broadcast group. */
static void ask_for_group(uint8_t *mad, uint16_t pkey)
{
    uint8_t *mgid = SA_AT(mad + SA_HEADER_SIZE, MC_MGID);

    mad_begin(mad, CLASS_SA, SA_CLASS_VERSION, METHOD_GET, SA_MEMBER_RECORD);
    ib_set(mad, SA_COMPONENTS, SA_BIT(MC_HAS_MGID));
    ib_set(mgid, MGID_MARK, MGID_MARK_VALUE);
    ib_set(mgid, MGID_FLAGS, MGID_TRANSIENT);
    ib_set(mgid, MGID_SCOPE, SCOPE_LINK_LOCAL);
    ib_set(mgid, MGID_SIGNATURE, SIGNATURE_IPV4);
    ib_set(mgid, MGID_PKEY, pkey | PKEY_FULL);
    ib_set(mgid, MGID_TAIL, UINT32_MAX);
}

/* As Linux asks: by GID, for one reversible path in a given partition. */
static void ask_for_path(const struct comparison *comparison, uint8_t *mad)
{
    const struct sampled_path *path = &comparison->sample.paths[comparison->next];
    uint64_t prefix = ib_get(comparison->seen->own_info, PI_GID_PREFIX);
    uint8_t *record = mad + SA_HEADER_SIZE;

    mad_begin(mad, CLASS_SA, SA_CLASS_VERSION, METHOD_GET, SA_PATH_RECORD);
    ib_set(mad, SA_COMPONENTS,
           SA_BIT(PR_HAS_DGID) | SA_BIT(PR_HAS_SGID) | SA_BIT(PR_HAS_REVERSIBLE) |
               SA_BIT(PR_HAS_PATH_COUNT) | SA_BIT(PR_HAS_PKEY));
    gid_make(SA_AT(record, PR_SGID), prefix, path->from->guid);
    gid_make(SA_AT(record, PR_DGID), prefix, path->to->guid);
    ib_set(record, PR_PKEY, path->pkey | PKEY_FULL);
    ib_set(record, PR_REVERSIBLE, 1);
    ib_set(record, PR_PATH_COUNT, 1);
}

/* To lose a partition altogether is another hazard. */
static bool stays_in(const struct port *own, uint16_t pkey)
{
    for (size_t i = 0; own && pkey & PKEY_BASE && i < own->pkey_count; i++)
        if (!((own->pkeys[i] ^ pkey) & PKEY_BASE))
            return true;
    return false;
}

/* A limited member is told the P_Key with either top bit, and it means the same partition. */
static unsigned value_of(const uint8_t *mad, ib_field field)
{
    return (unsigned)ib_get(mad + SA_HEADER_SIZE, field) | (field == PR_PKEY ? PKEY_FULL : 0);
}

static bool agree(const uint8_t *theirs, const uint8_t *ours, struct error *how)
{
    unsigned their_status = ib_get(theirs, MAD_STATUS), our_status = ib_get(ours, MAD_STATUS);

    if (their_status != our_status)
        return fail_with(how, "status 0x%04x now, and 0x%04x from smd", their_status, our_status);
    for (size_t i = 0; our_status == SA_OK && i < COUNT_OF(fields); i++)
        if (value_of(theirs, fields[i].field) != value_of(ours, fields[i].field))
            return fail_with(how, "%s 0x%x now, and 0x%x from smd", fields[i].name,
                             value_of(theirs, fields[i].field), value_of(ours, fields[i].field));
    return true;
}

/* Fills in `own_answer` with what smd's SA would answer this port. Returns false for silence. */
static bool ask_own_sa(struct comparison *comparison, usec_t now)
{
    const struct port *own = comparison->own;
    struct sa_origin origin = {.address = {.qpn = 1, .lid = own ? port_lid(own) : 0}};

    memset(comparison->own_answer, 0, MAD_SIZE);
    sa_request(comparison->sm->sa, now, &origin, comparison->request, MAD_SIZE);
    while (sa_step(comparison->sm->sa, now) <= now)
        ;
    return ib_get(comparison->own_answer, MAD_METHOD) & METHOD_RESPONSE;
}

static void compare_path(struct comparison *comparison, usec_t now, const uint8_t *theirs)
{
    const struct sampled_path *path = &comparison->sample.paths[comparison->next];
    const struct policy *policy = comparison->sm->fabric->policy;
    struct error how = {"smd gives no answer"};

    comparison->kinds_compared |= path->kinds;
    if (ask_own_sa(comparison, now) && agree(theirs, comparison->own_answer, &how))
        comparison->same++;
    else
        finding_add(&comparison->differences, "%s to %s: %s", port_name(policy, path->from).text,
                    port_name(policy, path->to).text, how.text);
}

static bool same_code(const char *name, uint64_t theirs, unsigned ours, struct error *how)
{
    return (theirs & CODE_BITS) == ours ||
           fail_with(how, "goes from %s=%u to %u", name, (unsigned)(theirs & CODE_BITS), ours);
}

/* Whether hosts that use the group in the SA's record could go on using smd's. */
static bool group_is_kept(const struct fabric *fabric, const uint8_t *record, struct error *how)
{
    const struct group *group = groups_find(fabric, SA_AT(record, MC_MGID));

    if (!group)
        return fail_with(how, "is lost, since the partition lacks the flag ipoib");
    return same_code("mtu", ib_get(record, MC_MTU), group->settings.mtu, how) &&
           same_code("rate", ib_get(record, MC_RATE), group->settings.rate, how) &&
           same_code("sl", ib_get(record, MC_SL), group->settings.sl, how) &&
           (ib_get(record, MC_QKEY) == group->settings.qkey ||
            fail_with(how, "gets another Q_Key"));
}

static void compare_group(struct comparison *comparison, const uint8_t *theirs)
{
    struct error how;

    if (ib_get(theirs, MAD_STATUS) != SA_OK)
        return;
    comparison->groups_compared++;
    if (!group_is_kept(comparison->sm->fabric, theirs + SA_HEADER_SIZE, &how))
        finding_add(&comparison->group_changes, "the broadcast group of partition 0x%04x %s",
                    comparison->seen->own_pkeys[comparison->next_pkey] & PKEY_BASE, how.text);
}

static void on_answer(void *context, const struct mad_result *result)
{
    struct comparison *comparison = context;
    /* The second is a kernel's answer, where no SA runs. */
    bool is_silence = result->outcome == MAD_LOST || result->status == STATUS_BAD_ATTRIBUTE;

    if (!is_silence && is_at_a_group(comparison))
        compare_group(comparison, result->data);
    else if (!is_silence)
        compare_path(comparison, result->now, result->data);
    comparison->silences = is_silence ? comparison->silences + 1 : 0;
    ++*(is_at_a_group(comparison) ? &comparison->next_pkey : &comparison->next);
    comparison->asking = false;
}

bool comparison_step(struct comparison *comparison, usec_t now)
{
    uint8_t *mad = comparison->request;

    if (comparison->asking)
        return false;
    while (is_at_a_group(comparison) &&
           !stays_in(comparison->own, comparison->seen->own_pkeys[comparison->next_pkey]))
        comparison->next_pkey++;
    if ((!is_at_a_group(comparison) && comparison->next == comparison->sample.path_count) ||
        comparison->silences == SILENCES_MAX) {
        comparison->unanswered =
            comparison->sample.path_count - comparison->same - comparison->differences.count;
        return true;
    }
    if (is_at_a_group(comparison))
        ask_for_group(mad, comparison->seen->own_pkeys[comparison->next_pkey]);
    else
        ask_for_path(comparison, mad);
    comparison->asking = true;
    requests_send(comparison->sm->requests, now,
                  &(struct mad_request){
                      .mad = mad,
                      .to = comparison->sa,
                      .timeout = TIMEOUT,
                      .retries = RETRIES,
                      .callback = on_answer,
                      .context = comparison,
                  });
    return false;
}
