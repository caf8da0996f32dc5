#include "tests/unit/io/umad/fake_libibumad.h"

#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

#define FILES_MAX 8

struct message {
    struct message *prev, *next;
    size_t size;
    uint8_t data[]; /* the header, and then `size` bytes */
};

struct file {
    bool open;
    int class;
    int senders; /* agents that claim no method */
    struct kernel_agent agent;
    struct kernel_sent sent;
    struct message *queue;
    size_t unread;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct kernel_port *ports;
static size_t port_count;
static struct file files[FILES_MAX];
static _Atomic bool removed;

void kernel_reset(const struct kernel_port *list, size_t count)
{
    ports = list;
    port_count = count;
    removed = false;
}

static struct file *owner_of(int class)
{
    for (size_t i = 0; i < FILES_MAX; i++)
        if (files[i].open && files[i].class == class)
            return &files[i];
    return NULL;
}

const struct kernel_agent *kernel_agent(uint8_t class)
{
    return owner_of(class) ? &owner_of(class)->agent : NULL;
}

const struct kernel_sent *kernel_last_sent(uint8_t class)
{
    return &owner_of(class)->sent;
}

void kernel_deliver(const ib_user_mad_t *header, const uint8_t *mad, size_t size)
{
    struct message *message = xcalloc(1, sizeof(*message) + sizeof(*header) + size);
    struct file *file = owner_of(mad[1]);

    message->size = size;
    memcpy(mempcpy(message->data, header, sizeof(*header)), mad, size);
    pthread_mutex_lock(&lock);
    DL_APPEND(file->queue, message);
    file->unread++;
    pthread_mutex_unlock(&lock);
}

size_t kernel_unread(uint8_t class)
{
    pthread_mutex_lock(&lock);
    size_t unread = owner_of(class)->unread;
    pthread_mutex_unlock(&lock);
    return unread;
}

void kernel_remove_device(void)
{
    removed = true;
}

int umad_init(void)
{
    return 0;
}

size_t umad_size(void)
{
    return sizeof(ib_user_mad_t);
}

void *umad_get_mad(void *umad)
{
    return ((ib_user_mad_t *)umad)->data;
}

struct umad_device_node *umad_get_ca_device_list(void)
{
    struct umad_device_node *head = NULL;

    for (size_t i = 0; i < port_count; i++) {
        struct umad_device_node *node = xcalloc(1, sizeof(*node));

        *node = (struct umad_device_node){head, ports[i].device};
        head = node;
    }
    return head;
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    const struct kernel_port *found = ports;
    umad_port_t *port = xcalloc(1, sizeof(*port));

    while (strcmp(found->device, ca_name) != 0)
        found++;
    snprintf(port->ca_name, sizeof(port->ca_name), "%s", ca_name);
    snprintf(port->link_layer, sizeof(port->link_layer), "%s", found->link_layer);
    port->portnum = found->number;
    port->port_guid = htobe64(found->guid);
    port->capmask = htobe32(found->sm_disabled ? 0x400 : 0);
    port->phys_state = found->link_up ? 5 : 2;
    *ca = (umad_ca_t){.numports = found->number};
    ca->ports[found->number] = port;
    return 0;
}

int umad_release_ca(umad_ca_t *ca)
{
    free(ca->ports[ca->numports]);
    return 0;
}

int umad_get_issm_path(const char *ca_name UNUSED, int portnum UNUSED, char path[], int max)
{
    snprintf(path, (size_t)max, "/dev/null");
    return 0;
}

int umad_open_port(const char *ca_name, int portnum UNUSED)
{
    int fd = 0;

    while (files[fd].open)
        fd++;
    files[fd] = (struct file){.open = true};
    snprintf(files[fd].agent.device, sizeof(files[fd].agent.device), "%s", ca_name);
    return fd;
}

int umad_close_port(int portid)
{
    struct message *message, *next;

    DL_FOREACH_SAFE (files[portid].queue, message, next)
        free(message);
    free(files[portid].sent.umad);
    files[portid].open = false;
    return 0;
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                  long method_mask[16 / sizeof(long)])
{
    struct kernel_agent *agent = &files[portid].agent;

    if (!method_mask)
        return ++files[portid].senders;
    if (owner_of(mgmt_class)) {
        errno = EINVAL;
        return -EPERM;
    }
    files[portid].class = mgmt_class;
    agent->version = mgmt_version;
    agent->rmpp = rmpp_version;
    agent->methods = (unsigned long)method_mask[0];
    return 0;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    struct kernel_sent *sent = &files[portid].sent;

    free(sent->umad);
    *sent = (struct kernel_sent){xmemdup(umad, umad_size() + (size_t)length), length, timeout_ms,
                                 retries, agentid};
    return 0;
}

static int take(struct file *file, void *umad, int *length)
{
    struct message *message = file->queue;

    if (!message)
        return -EAGAIN;

    bool fits = message->size <= (size_t)*length;
    *length = (int)message->size;
    if (!fits)
        return -ENOSPC;
    memcpy(umad, message->data, umad_size() + message->size);
    DL_DELETE(file->queue, message);
    file->unread--;
    free(message);
    return 0;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms UNUSED)
{
    if (removed)
        return -EAGAIN;
    pthread_mutex_lock(&lock);
    int outcome = take(&files[portid], umad, length);
    pthread_mutex_unlock(&lock);
    return outcome;
}

int umad_poll(int portid, int timeout_ms UNUSED)
{
    pthread_mutex_lock(&lock);
    bool ready = removed || files[portid].queue;
    pthread_mutex_unlock(&lock);
    if (!ready)
        usleep(MSEC);
    return ready ? 0 : -ETIMEDOUT;
}
