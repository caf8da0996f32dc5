#include "smd/features/drill/sa_client.h"

#include "smd/config/policy.h"
#include "smd/ib/sa_wire.h"
#include "smd/mad/requests.h"

static void on_path(void *context, const struct mad_result *result)
{
    struct sa_client *client = context;

    if (result->outcome != MAD_ANSWERED)
        return;
    if (client->answered++)
        client->longest_gap = MAX(client->longest_gap, result->now - client->answered_at);
    client->answered_at = result->now;
}

static void on_own_port(void *context, const struct mad_result *result)
{
    struct sa_client *client = context;
    const struct sm *sm = client->call->sm;
    uint8_t mad[MAD_SIZE], *record = mad + SA_HEADER_SIZE;

    if (result->outcome != MAD_ANSWERED)
        return;
    mad_begin(mad, CLASS_SA, SA_CLASS_VERSION, METHOD_GET, SA_PATH_RECORD);
    ib_set(mad, SA_COMPONENTS,
           SA_BIT(PR_HAS_SGID) | SA_BIT(PR_HAS_DGID) | SA_BIT(PR_HAS_PATH_COUNT));
    gid_make(SA_AT(record, PR_SGID), sm->fabric->policy->subnet_prefix, sm->port.guid);
    gid_make(SA_AT(record, PR_DGID), sm->fabric->policy->subnet_prefix, sm->port.guid);
    ib_set(record, PR_PATH_COUNT, 1);

    struct mad_address sa = {
        .qpn = 1,
        .lid = (uint16_t)ib_get(result->data, PI_SM_LID),
        .sl = (uint8_t)ib_get(result->data, PI_SM_SL),
        .pkey_index = port_default_pkey_index(topology_port(sm->fabric->topology, sm->port.guid)),
    };
    client->sent++;
    requests_send(sm->requests, result->now,
                  &(struct mad_request){
                      .mad = mad,
                      .to = sa,
                      .timeout = SA_CLIENT_TIMEOUT,
                      .owner = client->call,
                      .callback = on_path,
                      .context = client,
                  });
}

void sa_client_step(struct sa_client *client, struct call *call)
{
    if (!call->sm || call->now < client->due)
        return;
    client->call = call;
    client->due = call->now + QUERY_INTERVAL;
    requests_send(call->sm->requests, call->now,
                  &(struct mad_request){
                      .smp = {.method = METHOD_GET,
                              .attribute = ATTR_PORT_INFO,
                              .m_key = call->fabric->policy->m_key},
                      .fallback = M_KEY_UNTIL_ANSWERED,
                      .timeout = SA_CLIENT_TIMEOUT,
                      .owner = call,
                      .callback = on_own_port,
                      .context = client,
                  });
}
