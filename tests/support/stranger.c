#include "tests/support/stranger.h"

#include "smd/ib/sa_wire.h"

static void describe(const struct stranger *stranger, uint8_t *data)
{
    ib_set(data, SMI_GUID, stranger->port->guid);
    ib_set(data, SMI_KEY, stranger->key);
    ib_set(data, SMI_ACTIVITY, model_now(stranger->port->node->model) / MSEC);
    ib_set(data, SMI_PRIORITY, stranger->priority);
    ib_set(data, SMI_STATE, stranger->state);
}

static void answer_with_no_records(struct mad_sender sender, const struct mad_in *request)
{
    _Alignas(8) uint8_t mad[MAD_SIZE];

    memcpy(mad, request->data, MAD_SIZE);
    ib_set(mad, MAD_METHOD, METHOD_GET_RESPONSE);
    ib_set(mad, MAD_STATUS, SA_NO_RECORDS);
    sender.send(sender.context, &request->from, mad, MAD_SIZE, 0);
}

static void receive(void *context, const struct mad_in *mad)
{
    struct stranger *stranger = context;
    struct mad_sender sender = model_sender(stranger->agent);
    unsigned method = ib_get(mad->data, MAD_METHOD);
    const uint8_t *notice = mad->data + SMP_DATA_OFFSET;
    uint8_t data[SMP_DATA_SIZE] = {0};

    if (method == METHOD_TRAP && ib_get(notice, NOTICE_NUMBER) == TRAP_LOCAL_CHANGE &&
        ib_get(notice, NOTICE_144_FLAGS) & CHANGED_SM_PRIORITY)
        stranger->priority_traps++;
    if (method == METHOD_GET_RESPONSE && ib_get(mad->data, MAD_ATTRIBUTE) == ATTR_SM_INFO)
        stranger->state_heard = ib_get(notice, SMI_STATE);
    if (stranger->silent || mad->failed || method > METHOD_SET)
        return;
    if (ib_get(mad->data, MAD_CLASS) == CLASS_SA && method == METHOD_GET &&
        stranger->state == SM_MASTER)
        answer_with_no_records(sender, mad);
    if (ib_get(mad->data, MAD_CLASS) == CLASS_SA ||
        ib_get(mad->data, MAD_ATTRIBUTE) != ATTR_SM_INFO)
        return;
    if (method == METHOD_SET && ib_get(mad->data, MAD_MODIFIER) == SM_COMMAND_HANDOVER) {
        stranger->handovers++;
        stranger->state = SM_MASTER;
    }
    describe(stranger, data);
    smp_reply(&sender, mad, 0, data);
}

void stranger_start(struct stranger *stranger)
{
    stranger->agent = model_attach_sm(stranger->port, receive, stranger);
}

void stranger_start_as_tool(struct stranger *stranger)
{
    stranger->agent = model_attach_client(stranger->port, receive, stranger);
}

void stranger_stop(struct stranger *stranger)
{
    if (stranger->agent)
        model_detach(stranger->agent);
    stranger->agent = NULL;
}

static void send_sm_info(struct stranger *stranger, const struct model_port *to, uint8_t method,
                         uint32_t command)
{
    struct mad_sender sender = model_sender(stranger->agent);
    uint8_t mad[MAD_SIZE] = {1, CLASS_SMP_LID, 1, method};

    ib_set(mad, MAD_TID, ++stranger->tid);
    ib_set(mad, MAD_ATTRIBUTE, ATTR_SM_INFO);
    ib_set(mad, MAD_MODIFIER, command);
    describe(stranger, mad + SMP_DATA_OFFSET);
    sender.send(sender.context, &(struct mad_address){.lid = model_lid(to)}, mad, MAD_SIZE, 100);
}

void stranger_ask(struct stranger *stranger, const struct model_port *to)
{
    send_sm_info(stranger, to, METHOD_GET, 0);
}

void stranger_command(struct stranger *stranger, const struct model_port *to, uint32_t command)
{
    send_sm_info(stranger, to, METHOD_SET, command);
}
