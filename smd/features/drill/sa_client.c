#include "smd/features/drill/sa_client.h"

#include "smd/core/policy.h"
#include "smd/ib/sa_wire.h"
#include "smd/mad/tids.h"
#include "smd/topology/topology.h"

/* With PROBE_TIMEOUT it keeps fewer queries on the wire than the 16 that Linux may allow. */
#define INTERVAL (5 * MSEC)

static void read_own_port(const struct probe *probe, uint32_t tid)
{
    struct smp_request request = {.method = METHOD_GET, .attribute = ATTR_PORT_INFO};
    uint64_t m_keys[M_KEYS_MAX];

    fabric_m_keys(probe->fabric, m_keys);
    request.m_key = m_keys[0];
    smp_send(&probe->sender, &request, tid, PROBE_TIMEOUT / MSEC);
}

static void write_own_gid(const struct probe *probe, uint8_t *gid)
{
    ib_set(gid, IB_FIELD(0, 64), probe->fabric->policy->subnet_prefix);
    ib_set(gid, IB_FIELD(64, 64), probe->port_guid);
}

static void ask_for_path(const struct probe *probe, uint32_t tid)
{
    uint8_t mad[MAD_SIZE] = {0}, *record = mad + SA_HEADER_SIZE;
    struct mad_address to = {
        .qpn = 1,
        .lid = probe->sm_lid,
        .sl = probe->sm_sl,
        .pkey_index =
            port_default_pkey_index(topology_port(probe->fabric->topology, probe->port_guid)),
    };

    ib_set(mad, MAD_BASE_VERSION, 1);
    ib_set(mad, MAD_CLASS, CLASS_SA);
    ib_set(mad, MAD_CLASS_VERSION, SA_CLASS_VERSION);
    ib_set(mad, MAD_METHOD, METHOD_GET);
    ib_set(mad, MAD_TID_LOW, tid);
    ib_set(mad, MAD_ATTRIBUTE, SA_PATH_RECORD);
    ib_set(mad, SA_COMPONENTS,
           SA_BIT(PR_HAS_SGID) | SA_BIT(PR_HAS_DGID) | SA_BIT(PR_HAS_PATH_COUNT));
    write_own_gid(probe, record + IB_FIELD_BYTE(PR_SGID));
    write_own_gid(probe, record + IB_FIELD_BYTE(PR_DGID));
    ib_set(record, PR_PATH_COUNT, 1);
    probe->sender.send(probe->sender.context, &to, mad, sizeof(mad), PROBE_TIMEOUT / MSEC);
}

void probe_step(struct probe *probe, usec_t now)
{
    if (now < probe->due)
        return;
    probe->due = now + INTERVAL;
    read_own_port(probe, tid_in(TIDS_DRILL, probe->rounds++));
}

bool probe_receive(struct probe *probe, usec_t now, const struct mad_in *mad)
{
    const uint8_t *data = mad->data;
    uint32_t tid = (uint32_t)ib_get(data, MAD_TID_LOW);
    bool sa = ib_get(data, MAD_CLASS) == CLASS_SA;

    if (!tid_is_in(TIDS_DRILL, tid) ||
        (!mad->failed && ib_get(data, MAD_METHOD) != METHOD_GET_RESPONSE) ||
        ib_get(data, MAD_ATTRIBUTE) != (sa ? SA_PATH_RECORD : ATTR_PORT_INFO))
        return false;
    if (mad->failed || ib_get(data, sa ? MAD_STATUS : SMP_STATUS) != 0)
        return true;
    if (sa) {
        if (probe->answered++)
            probe->longest_gap = MAX(probe->longest_gap, now - probe->answered_at);
        probe->answered_at = now;
        return true;
    }
    probe->sm_lid = (uint16_t)ib_get(data + SMP_DATA_OFFSET, PI_SM_LID);
    probe->sm_sl = (uint8_t)ib_get(data + SMP_DATA_OFFSET, PI_SM_SL);
    probe->sent++;
    ask_for_path(probe, tid);
    return true;
}
