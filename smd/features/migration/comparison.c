#include "smd/features/migration/comparison.h"

#include "smd/features/migration/broadcast.h"

#define TIMEOUT (500 * MSEC)
#define TRIES 2
#define SILENCES_MAX 2 /* and then there is taken to be no SA */
#define SA_CLASS_VERSION 2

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

void comparison_start(struct comparison *comparison, struct rehearsal *rehearsal,
                      const struct rehearsal_env *env, const struct shadow_results *seen)
{
    const struct fabric *fabric = rehearsal_fabric(rehearsal);
    const struct port *own = topology_port(fabric->topology, env->port.guid);

    comparison->rehearsal = rehearsal;
    comparison->seen = seen;
    comparison->own = own;
    comparison->sender = env->sender;
    comparison->tid = env->number << 24;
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

/* As Linux asks: by GID, for one reversible path in a given partition. */
static void ask_for_path(const struct comparison *comparison, uint8_t *mad)
{
    const struct sampled_path *path = &comparison->sample.paths[comparison->next];
    uint64_t prefix = ib_get(comparison->seen->own_info, PI_GID_PREFIX);
    uint8_t *record = mad + SA_HEADER_SIZE;

    ib_set(mad, MAD_ATTRIBUTE, SA_PATH_RECORD);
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

static void make_request(const struct comparison *comparison, uint8_t *mad)
{
    memset(mad, 0, MAD_SIZE);
    ib_set(mad, MAD_BASE_VERSION, 1);
    ib_set(mad, MAD_CLASS, CLASS_SA);
    ib_set(mad, MAD_CLASS_VERSION, SA_CLASS_VERSION);
    ib_set(mad, MAD_METHOD, METHOD_GET);
    ib_set(mad, MAD_TID, comparison->tid);
    if (is_at_a_group(comparison))
        broadcast_ask(mad, comparison->seen->own_pkeys[comparison->next_pkey]);
    else
        ask_for_path(comparison, mad);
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

static void compare_path(struct comparison *comparison, usec_t now, const uint8_t *theirs)
{
    const struct sampled_path *path = &comparison->sample.paths[comparison->next];
    const struct policy *policy = rehearsal_fabric(comparison->rehearsal)->policy;
    _Alignas(8) uint8_t request[MAD_SIZE], ours[MAD_SIZE] = {0};
    struct error how = {"smd gives no answer"};

    make_request(comparison, request);
    comparison->kinds_compared |= path->kinds;
    if (rehearsal_ask_sa(comparison->rehearsal, now, request, ours) && agree(theirs, ours, &how))
        comparison->same++;
    else
        finding_add(&comparison->differences, "%s to %s: %s", port_name(policy, path->from).text,
                    port_name(policy, path->to).text, how.text);
}

static void compare_group(struct comparison *comparison, const uint8_t *theirs)
{
    struct error how;

    comparison->groups_compared += ib_get(theirs, MAD_STATUS) == SA_OK;
    if (!broadcast_is_kept(rehearsal_fabric(comparison->rehearsal), theirs, &how))
        finding_add(&comparison->group_changes, "the broadcast group of partition 0x%04x %s",
                    comparison->seen->own_pkeys[comparison->next_pkey] & PKEY_BASE, how.text);
}

static void go_on(struct comparison *comparison)
{
    ++*(is_at_a_group(comparison) ? &comparison->next_pkey : &comparison->next);
    comparison->tries = 0;
    comparison->due = 0;
}

void comparison_receive(struct comparison *comparison, usec_t now, const struct mad_in *mad)
{
    if (!comparison->tries || ib_get(mad->data, MAD_TID_LOW) != comparison->tid)
        return;
    if (mad->failed || ib_get(mad->data, MAD_STATUS) == STATUS_BAD_ATTRIBUTE) {
        comparison->due = now; /* the second is a kernel's answer, where no SA runs */
    } else if (ib_get(mad->data, MAD_STATUS) != STATUS_BUSY) {
        if (is_at_a_group(comparison))
            compare_group(comparison, mad->data);
        else
            compare_path(comparison, now, mad->data);
        comparison->silences = 0;
        go_on(comparison);
    }
}

usec_t comparison_step(struct comparison *comparison, usec_t now)
{
    _Alignas(8) uint8_t mad[MAD_SIZE];

    if (now < comparison->due)
        return comparison->due;
    if (comparison->tries == TRIES) {
        comparison->silences++;
        go_on(comparison);
    }
    while (is_at_a_group(comparison) &&
           !stays_in(comparison->own, comparison->seen->own_pkeys[comparison->next_pkey]))
        comparison->next_pkey++;
    if ((!is_at_a_group(comparison) && comparison->next == comparison->sample.path_count) ||
        comparison->silences == SILENCES_MAX) {
        comparison->unanswered =
            comparison->sample.path_count - comparison->same - comparison->differences.count;
        return NEVER;
    }
    comparison->tid++;
    comparison->tries++;
    comparison->due = now + TIMEOUT;
    make_request(comparison, mad);
    comparison->sender.send(comparison->sender.context, &comparison->sa, mad, MAD_SIZE,
                            TIMEOUT / MSEC);
    return comparison->due;
}
