/* A card as the kernel sees it: its coming and going, its ports, and their events. */
#include <linux/module.h>
#include <rdma/ib_smi.h>

#include "card.h"

#define FIRMWARE_TIMEOUT (10 * HZ)
#define PLENTY 65536

void card_take_state(struct card *card, u32 port, const struct softib_state *state)
{
    static const enum ib_event_type events[SOFTIB_EVENTS] = {
        [SOFTIB_PORT_DOWN] = IB_EVENT_PORT_ERR,
        [SOFTIB_LID_CHANGE] = IB_EVENT_LID_CHANGE,
        [SOFTIB_GID_CHANGE] = IB_EVENT_GID_CHANGE,
        [SOFTIB_PKEY_CHANGE] = IB_EVENT_PKEY_CHANGE,
        [SOFTIB_REREGISTER] = IB_EVENT_CLIENT_REREGISTER,
        [SOFTIB_PORT_ACTIVE] = IB_EVENT_PORT_ACTIVE,
    };

    spin_lock_irq(&card->lock);
    card->ports[port] = *state;
    for (unsigned i = 0; card->device && i < SOFTIB_EVENTS; i++)
        if (state->events & BIT(i))
            ib_dispatch_event(&(struct ib_event){
                .device = card->device, .element.port_num = port, .event = events[i]});
    spin_unlock_irq(&card->lock);
}

void card_take_answer(struct card *card, const void *smp, size_t size)
{
    memcpy(&card->answer, smp, size);
    card->has_answer = size;
    complete(&card->answered);
}

/* As in mlx5: SMInfo, traps and answers are left to the kernel's agents. */
static bool is_for_firmware(const struct ib_mad_hdr *header)
{
    return header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE &&
           header->attr_id != IB_SMP_ATTR_SM_INFO &&
           (header->method == IB_MGMT_METHOD_GET || header->method == IB_MGMT_METHOD_SET);
}

/* The fabric serves what comes by cable, so only SMPs of no hops get here. It sleeps, as mlx5 does.
 */
static int process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *wc,
                       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
                       size_t *size, u16 *pkey_index)
{
    struct card *card = card_of(device);
    int result = IB_MAD_RESULT_FAILURE;

    if (!is_for_firmware(&in->mad_hdr))
        return IB_MAD_RESULT_SUCCESS;
    mutex_lock(&card->call_lock);
    reinit_completion(&card->answered);
    if (!wire_send(card, port, SOFTIB_LOCAL_SMP, in, sizeof(*in)) &&
        wait_for_completion_timeout(&card->answered, FIRMWARE_TIMEOUT)) {
        *out = card->answer;
        result = IB_MAD_RESULT_SUCCESS |
                 (card->has_answer ? IB_MAD_RESULT_REPLY : IB_MAD_RESULT_CONSUMED);
    }
    mutex_unlock(&card->call_lock);
    return result;
}

static int modify_port(struct ib_device *device, u32 port, int mask, struct ib_port_modify *change)
{
    struct softib_capabilities body = {change->set_port_cap_mask, change->clr_port_cap_mask};

    return wire_send(card_of(device), port, SOFTIB_CAPABILITIES, &body, sizeof(body));
}

static int query_device(struct ib_device *device, struct ib_device_attr *out, struct ib_udata *user)
{
    *out = (struct ib_device_attr){
        .sys_image_guid = device->node_guid,
        .kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
        .max_qp = PLENTY,
        .max_qp_wr = PLENTY,
        .max_cq = PLENTY,
        .max_cqe = PLENTY,
        .max_pd = PLENTY,
        .max_ah = PLENTY,
        .max_mcast_grp = PLENTY,
        .max_send_sge = 2,
        .max_recv_sge = 1,
        .max_pkeys = SOFTIB_PKEYS,
    };
    return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *out)
{
    struct card *card = card_of(device);
    const struct softib_state *state = &card->ports[port];
    unsigned long flags;

    spin_lock_irqsave(&card->lock, flags);
    *out = (struct ib_port_attr){
        .lid = state->lid,
        .lmc = state->lmc,
        .sm_lid = state->sm_lid,
        .sm_sl = state->sm_sl,
        .state = state->state,
        .phys_state = state->physical_state,
        .port_cap_flags = state->capabilities,
        .active_width = state->width,
        .active_speed = state->speed,
        .active_mtu = state->mtu,
        .max_mtu = state->mtu_cap,
        .max_vl_num = state->vl_cap,
        .subnet_timeout = state->subnet_timeout,
        .gid_tbl_len = 1,
        .pkey_tbl_len = SOFTIB_PKEYS,
        .max_msg_sz = SOFTIB_MTU,
    };
    spin_unlock_irqrestore(&card->lock, flags);
    return 0;
}

static int get_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *out)
{
    bool requires_grh = card_of(device)->model.requires_grh;

    *out = (struct ib_port_immutable){
        .gid_tbl_len = 1,
        .pkey_tbl_len = SOFTIB_PKEYS,
        .core_cap_flags =
            RDMA_CORE_PORT_IBA_IB | (requires_grh ? RDMA_CORE_CAP_IB_GRH_REQUIRED : 0),
        .max_mad_size = IB_MGMT_MAD_SIZE,
    };
    return 0;
}

static int query_gid(struct ib_device *device, u32 port, int index, union ib_gid *gid)
{
    const struct softib_state *state = &card_of(device)->ports[port];

    gid->global.subnet_prefix = cpu_to_be64(state->gid_prefix);
    gid->global.interface_id = cpu_to_be64(state->guid);
    return 0;
}

static int query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
    if (index >= SOFTIB_PKEYS)
        return -EINVAL;
    *pkey = card_of(device)->ports[port].pkeys[index];
    return 0;
}

/* Nothing registers memory, but the kernel offers a device without these verbs to no client. */

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 size, u64 address, int access,
                                 struct ib_udata *user)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *user)
{
    return -EOPNOTSUPP;
}

static const struct ib_device_ops port_ops = {
    .owner = THIS_MODULE,
    .driver_id = RDMA_DRIVER_UNKNOWN,
    .process_mad = process_mad,
    .modify_port = modify_port,
    .query_device = query_device,
    .query_port = query_port,
    .get_port_immutable = get_port_immutable,
    .query_gid = query_gid,
    .query_pkey = query_pkey,
    .get_dma_mr = get_dma_mr,
    .reg_user_mr = reg_user_mr,
    .dereg_mr = dereg_mr,
};

static struct ib_device *swap_device(struct card *card, struct ib_device *device)
{
    spin_lock_irq(&card->lock);
    swap(card->device, device);
    spin_unlock_irq(&card->lock);
    return device;
}

static int add_device(struct card *card)
{
    struct softib_device *device = ib_alloc_device(softib_device, ib);

    if (!device)
        return -ENOMEM;
    device->card = card;
    device->ib.node_type = RDMA_NODE_IB_CA;
    device->ib.node_guid = cpu_to_be64(card->model.guid);
    device->ib.phys_port_cnt = min_t(u32, card->model.ports, SOFTIB_PORTS);
    device->ib.num_comp_vectors = 1;
    strscpy(device->ib.node_desc, card->model.name, sizeof(card->model.name));
    ib_set_device_ops(&device->ib, &port_ops);
    ib_set_device_ops(&device->ib, &queue_ops);

    int error = ib_register_device(&device->ib, device->ib.node_desc, NULL);
    if (error)
        ib_dealloc_device(&device->ib);
    else
        swap_device(card, &device->ib);
    return error;
}

static void plug(struct work_struct *work)
{
    struct card *card = container_of(work, struct card, plug);
    s32 error = card->device ? EEXIST : -add_device(card);

    wire_send(card, 1, SOFTIB_PLUG, &error, sizeof(error));
}

static void unplug(struct work_struct *work)
{
    struct card *card = container_of(work, struct card, unplug);
    struct ib_device *device = swap_device(card, NULL);
    s32 error = device ? 0 : ENODEV;

    if (device) {
        ib_unregister_device(device);
        ib_dealloc_device(device);
    }
    wire_send(card, 1, SOFTIB_UNPLUG, &error, sizeof(error));
}

void card_init(struct card *card, u16 number)
{
    card->number = number;
    card->last_qp = 0x100 * (number + 1); /* no two cards alike, so that a mix-up shows */
    INIT_WORK(&card->plug, plug);
    INIT_WORK(&card->unplug, unplug);
    spin_lock_init(&card->lock);
    INIT_LIST_HEAD(&card->queue_pairs);
    mutex_init(&card->call_lock);
    init_completion(&card->answered);
}
