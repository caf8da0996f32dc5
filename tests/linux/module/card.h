/*
 * Software InfiniBand adapters with the kernel's datagram verbs: enough for MADs, IPoIB and the
 * routes and joins of rdma_cm. A test fixture, which is loaded only in a guest and never removed.
 */
#pragma once

#include <linux/skbuff.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#include "softib.h"

/* A slot for an adapter. It outlives each ib_device, so the fabric may write to it at any time. */
struct card {
    struct softib_card model;
    struct work_struct plug, unplug;

    spinlock_t lock; /* for the next four, and all that is in the queue pairs */
    u32 last_qp;
    struct ib_device *device; /* NULL while it takes no events */
    struct softib_state ports[SOFTIB_PORTS + 1];
    struct list_head queue_pairs;

    struct mutex call_lock; /* one local SMP at a time */
    struct completion answered;
    struct ib_mad answer;
    bool has_answer;

    u16 number;
};

struct softib_device {
    struct ib_device ib;
    struct card *card;
};

static inline struct card *card_of(struct ib_device *device)
{
    return container_of(device, struct softib_device, ib)->card;
}

/* wire.c */
/* A message with room for `size` bytes of body, or NULL. It never sleeps. */
struct sk_buff *wire_start(const struct card *card, u32 port, enum softib_type type, size_t size);
void wire_finish(struct sk_buff *message);
int wire_send(const struct card *card, u32 port, enum softib_type type, const void *body,
              size_t size);

/* device.c */
void card_init(struct card *card, u16 number);
void card_take_state(struct card *card, u32 port, const struct softib_state *state);
void card_take_answer(struct card *card, const void *smp, size_t size);

/* queues.c */
extern const struct ib_device_ops queue_ops;
void card_take_packet(struct card *card, u32 port, const struct softib_route *route,
                      const void *payload, size_t size);
