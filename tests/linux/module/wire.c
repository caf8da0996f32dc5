/* /dev/softib, through which the cards reach their fabric. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "card.h"

static struct card cards[SOFTIB_CARDS];
static struct sk_buff_head outgoing;
static DECLARE_WAIT_QUEUE_HEAD(readers);

struct sk_buff *wire_start(const struct card *card, u32 port, enum softib_type type, size_t size)
{
    struct softib_header header = {.type = type, .card = card->number, .port = port};
    struct sk_buff *message = alloc_skb(sizeof(header) + size, GFP_ATOMIC);

    if (message)
        skb_put_data(message, &header, sizeof(header));
    return message;
}

void wire_finish(struct sk_buff *message)
{
    skb_queue_tail(&outgoing, message);
    wake_up_interruptible(&readers);
}

int wire_send(const struct card *card, u32 port, enum softib_type type, const void *body,
              size_t size)
{
    struct sk_buff *message = wire_start(card, port, type, size);

    if (!message)
        return -ENOMEM;
    skb_put_data(message, body, size);
    wire_finish(message);
    return 0;
}

static bool take_message(const struct softib_message *message, size_t body)
{
    const struct softib_header *header = &message->header;

    if (header->card >= SOFTIB_CARDS || !header->port || header->port > SOFTIB_PORTS)
        return false;

    struct card *card = &cards[header->card];
    size_t route = sizeof(message->packet.route);
    if (header->type == SOFTIB_PACKET && body >= route) {
        card_take_packet(card, header->port, &message->packet.route, message->packet.payload,
                         body - route);
    } else if (header->type == SOFTIB_LOCAL_SMP && (!body || body == sizeof(message->smp))) {
        card_take_answer(card, message->smp, body);
    } else if (header->type == SOFTIB_STATE && body == sizeof(message->state)) {
        card_take_state(card, header->port, &message->state);
    } else if (header->type == SOFTIB_PLUG && body == sizeof(message->card)) {
        /* Not here and now: the kernel's clients would wait for the fabric, which is the caller. */
        card->model = message->card;
        queue_work(system_long_wq, &card->plug);
    } else if (header->type == SOFTIB_UNPLUG) {
        queue_work(system_long_wq, &card->unplug);
    } else {
        return false;
    }
    return true;
}

static ssize_t wire_write(struct file *file, const char __user *from, size_t size, loff_t *offset)
{
    if (size < sizeof(struct softib_header) || size > sizeof(struct softib_message))
        return -EINVAL;

    struct softib_message *message = memdup_user(from, size);
    if (IS_ERR(message))
        return PTR_ERR(message);
    bool taken = take_message(message, size - sizeof(message->header));
    kfree(message);
    return taken ? (ssize_t)size : -EINVAL;
}

static ssize_t wire_read(struct file *file, char __user *to, size_t room, loff_t *offset)
{
    struct sk_buff *message = skb_dequeue(&outgoing);

    if (!message)
        return -EAGAIN;
    size_t size = message->len;
    bool copied = size <= room && !copy_to_user(to, message->data, size);
    consume_skb(message);
    return copied ? (ssize_t)size : -EFAULT;
}

static __poll_t wire_poll(struct file *file, poll_table *wait)
{
    poll_wait(file, &readers, wait);
    return skb_queue_empty(&outgoing) ? 0 : EPOLLIN;
}

static const struct file_operations wire_operations = {
    .owner = THIS_MODULE,
    .read = wire_read,
    .write = wire_write,
    .poll = wire_poll,
};

static struct miscdevice wire = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = "softib",
    .fops = &wire_operations,
};

static int __init softib_init(void)
{
    skb_queue_head_init(&outgoing);
    for (u16 i = 0; i < SOFTIB_CARDS; i++)
        card_init(&cards[i], i);
    return misc_register(&wire);
}

module_init(softib_init);
MODULE_DESCRIPTION("Software InfiniBand adapters for smd's tests");
MODULE_LICENSE("Dual BSD/GPL");
