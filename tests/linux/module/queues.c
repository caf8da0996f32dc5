/* The datagram verbs. The device has no DMA, so the addresses in work requests are pointers. */
#include <linux/interrupt.h>
#include <linux/kfifo.h>

#include "card.h"

#define GROUPS_MAX 64
#define COMPLETIONS_MAX 2048U /* IPoIB asks for far more, for its connected mode */
#define PKEY_FULL 0x8000
#define QKEY_OWN 0x80000000 /* in a send: use the queue pair's */
#define GRH_NEXT_HEADER_BTH 0x1b

struct domain {
    struct ib_pd ib;
};

struct address {
    struct ib_ah ib;
    struct rdma_ah_attr given; /* without its reference to a GID */
    struct ib_grh grh;
};

struct completions {
    struct ib_cq ib;
    spinlock_t lock;
    DECLARE_KFIFO_PTR(entries, struct ib_wc);
    bool armed;
    struct tasklet_struct interrupt;
};

struct buffer {
    u64 id;
    u8 *data;
    u32 size;
};

struct queue_pair {
    struct ib_qp ib;
    struct list_head link;
    enum ib_qp_state state;
    u32 port, qkey;
    u16 pkey_index;
    bool signals_all;
    DECLARE_KFIFO_PTR(buffers, struct buffer);
    union ib_gid groups[GROUPS_MAX];
    unsigned group_count;
};

#define address_of(ah) container_of(ah, struct address, ib)
#define completions_of(cq) container_of(cq, struct completions, ib)
#define queue_pair_of(qp) container_of(qp, struct queue_pair, ib)

static int keep_no_domain(struct ib_pd *pd, struct ib_udata *user)
{
    return 0;
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *user)
{
    struct address *address = address_of(ah);
    const struct ib_global_route *route = &init->ah_attr->grh;

    address->given = *init->ah_attr;
    address->given.grh.sgid_attr = NULL;
    if (address->given.ah_flags & IB_AH_GRH)
        address->grh = (struct ib_grh){
            .version_tclass_flow =
                cpu_to_be32(6 << 28 | route->traffic_class << 20 | route->flow_label),
            .next_hdr = GRH_NEXT_HEADER_BTH,
            .hop_limit = route->hop_limit,
            .sgid = route->sgid_attr->gid,
            .dgid = route->dgid,
        };
    return 0;
}

/* The MAD layer asks this to match answers and RMPP acknowledgements. */
static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *out)
{
    *out = address_of(ah)->given;
    return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
    return 0;
}

static void interrupt(struct tasklet_struct *tasklet)
{
    struct completions *queue = container_of(tasklet, struct completions, interrupt);

    queue->ib.comp_handler(&queue->ib, queue->ib.cq_context);
}

static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *init, struct ib_udata *user)
{
    struct completions *queue = completions_of(cq);

    cq->cqe = init->cqe;
    spin_lock_init(&queue->lock);
    tasklet_setup(&queue->interrupt, interrupt);
    return kfifo_alloc(&queue->entries, clamp(init->cqe, 2U, COMPLETIONS_MAX), GFP_KERNEL);
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *user)
{
    tasklet_kill(&completions_of(cq)->interrupt);
    kfifo_free(&completions_of(cq)->entries);
    return 0;
}

/* Mellanox hardware also interrupts for what waited before the arming, and IPoIB relies on that. */
static void interrupt_if_due(struct completions *queue)
{
    if (!queue->armed || kfifo_is_empty(&queue->entries))
        return;
    queue->armed = false;
    tasklet_schedule(&queue->interrupt);
}

static void add_completion(struct ib_cq *cq, struct ib_wc wc)
{
    struct completions *queue = completions_of(cq);
    unsigned long flags;

    spin_lock_irqsave(&queue->lock, flags);
    WARN_ON_ONCE(!kfifo_put(&queue->entries, wc));
    interrupt_if_due(queue);
    spin_unlock_irqrestore(&queue->lock, flags);
}

static int req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags how)
{
    struct completions *queue = completions_of(cq);
    unsigned long flags;

    spin_lock_irqsave(&queue->lock, flags);
    queue->armed = true;
    interrupt_if_due(queue);
    spin_unlock_irqrestore(&queue->lock, flags);
    return 0;
}

static int poll_cq(struct ib_cq *cq, int most, struct ib_wc *out)
{
    struct completions *queue = completions_of(cq);

    return kfifo_out_spinlocked(&queue->entries, out, most, &queue->lock);
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *user)
{
    struct card *card = card_of(qp->device);
    struct queue_pair *pair = queue_pair_of(qp);

    if (init->qp_type != IB_QPT_SMI && init->qp_type != IB_QPT_GSI && init->qp_type != IB_QPT_UD)
        return -EOPNOTSUPP;
    if (kfifo_alloc(&pair->buffers, max(init->cap.max_recv_wr, 2U), GFP_KERNEL))
        return -ENOMEM;
    pair->port = init->port_num;
    pair->signals_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
    spin_lock_irq(&card->lock);
    qp->qp_num = init->qp_type == IB_QPT_UD ? ++card->last_qp : init->qp_type == IB_QPT_GSI;
    list_add_tail(&pair->link, &card->queue_pairs);
    spin_unlock_irq(&card->lock);
    return 0;
}

static int destroy_qp(struct ib_qp *qp, struct ib_udata *user)
{
    struct card *card = card_of(qp->device);

    spin_lock_irq(&card->lock);
    list_del(&queue_pair_of(qp)->link);
    spin_unlock_irq(&card->lock);
    kfifo_free(&queue_pair_of(qp)->buffers);
    return 0;
}

static void flush_if_failed(struct queue_pair *pair)
{
    struct buffer buffer;

    while (pair->state == IB_QPS_ERR && kfifo_get(&pair->buffers, &buffer))
        add_completion(pair->ib.recv_cq, (struct ib_wc){.wr_id = buffer.id,
                                                        .qp = &pair->ib,
                                                        .opcode = IB_WC_RECV,
                                                        .status = IB_WC_WR_FLUSH_ERR});
}

static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *change, int mask, struct ib_udata *user)
{
    struct card *card = card_of(qp->device);
    struct queue_pair *pair = queue_pair_of(qp);

    if (mask & IB_QP_PKEY_INDEX && change->pkey_index >= SOFTIB_PKEYS)
        return -EINVAL;
    spin_lock_irq(&card->lock);
    if (mask & IB_QP_PORT)
        pair->port = change->port_num;
    if (mask & IB_QP_QKEY)
        pair->qkey = change->qkey;
    if (mask & IB_QP_PKEY_INDEX)
        pair->pkey_index = change->pkey_index;
    if (mask & IB_QP_STATE)
        pair->state = change->qp_state;
    if (pair->state == IB_QPS_RESET)
        kfifo_reset(&pair->buffers);
    flush_if_failed(pair);
    spin_unlock_irq(&card->lock);
    return 0;
}

static int query_qp(struct ib_qp *qp, struct ib_qp_attr *out, int mask,
                    struct ib_qp_init_attr *init)
{
    const struct queue_pair *pair = queue_pair_of(qp);

    *out = (struct ib_qp_attr){.qp_state = pair->state,
                               .port_num = pair->port,
                               .qkey = pair->qkey,
                               .pkey_index = pair->pkey_index};
    return 0;
}

static union ib_gid *find_group(struct queue_pair *pair, const union ib_gid *gid)
{
    for (unsigned i = 0; i < pair->group_count; i++)
        if (memcmp(&pair->groups[i], gid, sizeof(*gid)) == 0)
            return &pair->groups[i];
    return NULL;
}

static int attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 mlid)
{
    struct card *card = card_of(qp->device);
    struct queue_pair *pair = queue_pair_of(qp);

    spin_lock_irq(&card->lock);
    if (!find_group(pair, gid) && pair->group_count < GROUPS_MAX)
        pair->groups[pair->group_count++] = *gid;
    bool attached = find_group(pair, gid);
    spin_unlock_irq(&card->lock);
    return attached ? 0 : -ENOMEM;
}

static int detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 mlid)
{
    struct card *card = card_of(qp->device);
    struct queue_pair *pair = queue_pair_of(qp);

    spin_lock_irq(&card->lock);
    union ib_gid *group = find_group(pair, gid);
    if (group)
        *group = pair->groups[--pair->group_count];
    spin_unlock_irq(&card->lock);
    return group ? 0 : -EINVAL;
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *request,
                     const struct ib_recv_wr **refused)
{
    struct card *card = card_of(qp->device);
    struct queue_pair *pair = queue_pair_of(qp);
    unsigned long flags;

    spin_lock_irqsave(&card->lock, flags);
    for (; request && request->num_sge == 1; request = request->next) {
        const struct ib_sge *part = request->sg_list;
        struct buffer buffer = {request->wr_id, (u8 *)(uintptr_t)part->addr, part->length};

        if (!kfifo_put(&pair->buffers, buffer))
            break;
    }
    flush_if_failed(pair);
    spin_unlock_irqrestore(&card->lock, flags);
    *refused = request;
    return request ? -ENOMEM : 0;
}

static struct softib_route route_of(const struct queue_pair *pair, const struct ib_ud_wr *request)
{
    const struct softib_state *port = &card_of(pair->ib.device)->ports[pair->port];
    const struct address *address = address_of(request->ah);
    u16 pkey_index = pair->ib.qp_type == IB_QPT_GSI ? request->pkey_index : pair->pkey_index;
    struct softib_route route = {
        .source_qp = pair->ib.qp_num,
        .qp = request->remote_qpn,
        .qkey = request->remote_qkey & QKEY_OWN ? pair->qkey : request->remote_qkey,
        .slid = port->lid | (rdma_ah_get_path_bits(&address->given) & (BIT(port->lmc) - 1)),
        .dlid = rdma_ah_get_dlid(&address->given),
        .pkey = pkey_index < SOFTIB_PKEYS ? port->pkeys[pkey_index] : 0,
        .sl = address->given.sl,
        .has_grh = !!(address->given.ah_flags & IB_AH_GRH),
    };

    memcpy(route.grh, &address->grh, sizeof(route.grh));
    return route;
}

static enum ib_wc_status send_one(const struct queue_pair *pair, const struct ib_send_wr *request)
{
    size_t size = 0;

    if (pair->state != IB_QPS_RTS)
        return IB_WC_WR_FLUSH_ERR;
    for (int i = 0; i < request->num_sge; i++)
        size += request->sg_list[i].length;
    if (size > SOFTIB_MTU)
        return IB_WC_LOC_LEN_ERR;

    struct softib_route route = route_of(pair, ud_wr(request));
    struct sk_buff *message =
        wire_start(card_of(pair->ib.device), pair->port, SOFTIB_PACKET, sizeof(route) + size);
    if (!message)
        return IB_WC_GENERAL_ERR;
    skb_put_data(message, &route, sizeof(route));
    for (int i = 0; i < request->num_sge; i++)
        skb_put_data(message, (void *)(uintptr_t)request->sg_list[i].addr,
                     request->sg_list[i].length);
    wire_finish(message);
    return IB_WC_SUCCESS;
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *request,
                     const struct ib_send_wr **refused)
{
    const struct queue_pair *pair = queue_pair_of(qp);

    for (; request; request = request->next) {
        struct ib_wc wc = {.wr_id = request->wr_id, .qp = qp, .opcode = IB_WC_SEND};

        wc.status = send_one(pair, request);
        if (wc.status != IB_WC_SUCCESS || pair->signals_all ||
            request->send_flags & IB_SEND_SIGNALED)
            add_completion(qp->send_cq, wc);
    }
    return 0;
}

static bool pkeys_match(u16 a, u16 b)
{
    return a & ~PKEY_FULL && !((a ^ b) & ~PKEY_FULL) && (a | b) & PKEY_FULL;
}

/* The index of the P_Key by which the queue pair takes the packet, or -1. */
static int admit(const struct queue_pair *pair, const struct softib_route *route)
{
    const struct card *card = card_of(pair->ib.device);
    const u16 *pkeys = card->ports[pair->port].pkeys;

    if (pair->state != IB_QPS_RTR && pair->state != IB_QPS_RTS)
        return -1;
    if (pair->ib.qp_type == IB_QPT_SMI)
        return 0;
    if (route->qkey != pair->qkey || (card->model.requires_grh && !route->has_grh))
        return -1;
    if (pair->ib.qp_type == IB_QPT_UD)
        return pkeys_match(route->pkey, pkeys[pair->pkey_index]) ? pair->pkey_index : -1;
    for (int i = 0; i < SOFTIB_PKEYS; i++)
        if (pkeys_match(route->pkey, pkeys[i]))
            return i;
    return -1;
}

static void receive(struct queue_pair *pair, const struct softib_route *route, const void *payload,
                    size_t size)
{
    u8 lmc = card_of(pair->ib.device)->ports[pair->port].lmc;
    int pkey_index = admit(pair, route);
    struct buffer buffer;

    if (pkey_index < 0 || !kfifo_peek(&pair->buffers, &buffer) ||
        SOFTIB_GRH_SIZE + size > buffer.size)
        return;
    kfifo_skip(&pair->buffers);
    memcpy(buffer.data, route->grh, SOFTIB_GRH_SIZE);
    memcpy(buffer.data + SOFTIB_GRH_SIZE, payload, size);
    add_completion(pair->ib.recv_cq, (struct ib_wc){
                                         .wr_id = buffer.id,
                                         .qp = &pair->ib,
                                         .opcode = IB_WC_RECV,
                                         .byte_len = SOFTIB_GRH_SIZE + size,
                                         .port_num = pair->port,
                                         .src_qp = route->source_qp,
                                         .slid = route->slid,
                                         .dlid_path_bits = route->dlid & (BIT(lmc) - 1),
                                         .sl = route->sl,
                                         .pkey_index = pkey_index,
                                         .wc_flags = route->has_grh ? IB_WC_GRH : 0,
                                     });
}

static bool is_addressed(struct queue_pair *pair, const struct softib_route *route)
{
    if (route->qp == IB_MULTICAST_QPN)
        return find_group(pair, &((const struct ib_grh *)route->grh)->dgid);
    return route->qp == pair->ib.qp_num;
}

void card_take_packet(struct card *card, u32 port, const struct softib_route *route,
                      const void *payload, size_t size)
{
    struct queue_pair *pair;

    local_bh_disable(); /* so that the interrupts run as it ends, not in a later thread */
    spin_lock_irq(&card->lock);
    list_for_each_entry (pair, &card->queue_pairs, link)
        if (pair->port == port && is_addressed(pair, route))
            receive(pair, route, payload, size);
    spin_unlock_irq(&card->lock);
    local_bh_enable();
}

const struct ib_device_ops queue_ops = {
    .alloc_pd = keep_no_domain,
    .dealloc_pd = keep_no_domain,
    .create_ah = create_ah,
    .query_ah = query_ah,
    .destroy_ah = destroy_ah,
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .req_notify_cq = req_notify_cq,
    .poll_cq = poll_cq,
    .create_qp = create_qp,
    .destroy_qp = destroy_qp,
    .modify_qp = modify_qp,
    .query_qp = query_qp,
    .attach_mcast = attach_mcast,
    .detach_mcast = detach_mcast,
    .post_recv = post_recv,
    .post_send = post_send,
    INIT_RDMA_OBJ_SIZE(ib_pd, domain, ib),
    INIT_RDMA_OBJ_SIZE(ib_ah, address, ib),
    INIT_RDMA_OBJ_SIZE(ib_cq, completions, ib),
    INIT_RDMA_OBJ_SIZE(ib_qp, queue_pair, ib),
};
