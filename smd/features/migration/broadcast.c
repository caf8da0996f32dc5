#include "smd/features/migration/broadcast.h"

#include "smd/features/multicast/groups.h"
#include "smd/ib/mgid.h"
#include "smd/ib/sa_wire.h"

#define CODE_BITS 0x3f /* below the selector */

void broadcast_ask(uint8_t *mad, uint16_t pkey)
{
    uint8_t *mgid = SA_AT(mad + SA_HEADER_SIZE, MC_MGID);

    ib_set(mad, MAD_ATTRIBUTE, SA_MEMBER_RECORD);
    ib_set(mad, SA_COMPONENTS, SA_BIT(MC_HAS_MGID));
    ib_set(mgid, MGID_MARK, MGID_MARK_VALUE);
    ib_set(mgid, MGID_FLAGS, 1);
    ib_set(mgid, MGID_SCOPE, SCOPE_LINK_LOCAL);
    ib_set(mgid, MGID_SIGNATURE, SIGNATURE_IPV4);
    ib_set(mgid, MGID_PKEY, pkey | PKEY_FULL);
    ib_set(mgid, MGID_TAIL, UINT32_MAX);
}

static bool same_code(const char *name, uint64_t theirs, unsigned ours, struct error *how)
{
    return (theirs & CODE_BITS) == ours ||
           fail_with(how, "goes from %s=%u to %u", name, (unsigned)(theirs & CODE_BITS), ours);
}

bool broadcast_is_kept(const struct fabric *fabric, const uint8_t *answer, struct error *how)
{
    const uint8_t *record = answer + SA_HEADER_SIZE;

    if (ib_get(answer, MAD_STATUS) != SA_OK)
        return true;

    const struct group *group = groups_find(fabric, SA_AT(record, MC_MGID));
    if (!group)
        return fail_with(how, "is lost, since the partition lacks the flag ipoib");
    return same_code("mtu", ib_get(record, MC_MTU), group->settings.mtu, how) &&
           same_code("rate", ib_get(record, MC_RATE), group->settings.rate, how) &&
           same_code("sl", ib_get(record, MC_SL), group->settings.sl, how) &&
           (ib_get(record, MC_QKEY) == group->settings.qkey ||
            fail_with(how, "gets another Q_Key"));
}
