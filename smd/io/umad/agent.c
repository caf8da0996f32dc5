#include "smd/io/umad/agent.h"

#include <endian.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "smd/mad/request.h"

/* Nothing interrupts libibumad's wait, so this is how long stopping can take. */
#define WATCH_TIMEOUT_MS 250
/* The shortest wait that libibumad has. */
#define LINGER_MS 1
/* So many MADs between two rests are a stream, of which more will follow. */
#define STREAM_MADS 3
/* A removed device polls as ready for ever; older kernels then fail each read with EAGAIN. */
#define FALSE_ALARMS_MAX 64
#define RMPP_RETRIES 3
#define QP1_QKEY 0x80010000
#define RMPP_ACTIVE IB_FIELD(215, 1)
#define LONG_BITS (sizeof(long) * CHAR_BIT)

static_assert(sizeof(ib_user_mad_t) == 64, "the kernel's header");

struct agent {
    uint8_t class;
    bool serves;
    int fd;
    int id;
    int polls_id; /* see sender_of */
    int wake;

    /* The descriptor is the thread's while `watching`, and otherwise the owner's. */
    pthread_t thread;
    atomic_bool watching, stopping;
    sem_t resume;

    /* The owner's. */
    size_t received, sent; /* since it last rested */
    bool streaming;        /* or it has sent a request, whose answer is about to come */
    unsigned false_alarms; /* rests in a row before which there was nothing to read */
    int failure;
};

static void *watch(void *context)
{
    struct agent *agent = context;

    while (!agent->stopping) {
        if (!agent->watching) {
            sem_wait(&agent->resume);
        } else if (umad_poll(agent->fd, WATCH_TIMEOUT_MS) != -ETIMEDOUT) {
            agent->watching = false;
            eventfd_write(agent->wake, 1);
        }
    }
    return NULL;
}

static struct mad_address address_from_kernel(const ib_mad_addr_t *kernel)
{
    struct mad_address address = {
        .qpn = be32toh(kernel->qpn),
        .lid = be16toh(kernel->lid),
        .pkey_index = kernel->pkey_index,
        .sl = kernel->sl,
        .path_bits = kernel->path_bits,
        .has_grh = kernel->grh_present,
    };

    if (address.has_grh) {
        address.flow_label = be32toh(kernel->flow_label);
        address.gid_index = kernel->gid_index;
        address.hop_limit = kernel->hop_limit;
        address.traffic_class = kernel->traffic_class;
        memcpy(address.gid, kernel->gid, GID_SIZE);
    }
    return address;
}

static ib_mad_addr_t address_to_kernel(const struct mad_address *address)
{
    ib_mad_addr_t kernel = {
        .qpn = htobe32(address->qpn),
        .qkey = address->qpn ? htobe32(QP1_QKEY) : 0,
        .lid = htobe16(address->lid),
        .sl = address->sl,
        .path_bits = address->path_bits,
        .grh_present = address->has_grh,
        .gid_index = address->gid_index,
        .hop_limit = address->hop_limit,
        .traffic_class = address->traffic_class,
        .flow_label = htobe32(address->flow_label),
        .pkey_index = address->pkey_index,
    };

    memcpy(kernel.gid, address->gid, GID_SIZE);
    return kernel;
}

static void hand_over(void *buffer, int size, mad_handler *handle, void *context)
{
    struct mad_in mad = {
        .from = address_from_kernel(umad_get_mad_addr(buffer)),
        .data = umad_get_mad(buffer),
        .size = (size_t)size,
        .failed = umad_status(buffer) != 0,
    };

    if (size < MAD_SIZE)
        memset((uint8_t *)umad_get_mad(buffer) + size, 0, MAD_SIZE - mad.size);
    if (size >= MAD_HEADER_SIZE && size <= MAD_REQUEST_MAX)
        handle(context, &mad);
}

/* Returns 0, or an errno. */
static int deliver_one(const struct agent *agent, mad_handler *handle, void *context)
{
    alignas(8) uint8_t small[sizeof(ib_user_mad_t) + MAD_SIZE] = {0};
    void *large = NULL;
    int size = MAD_SIZE;
    int outcome = umad_recv(agent->fd, small, &size, 0);

    if (outcome == -ENOSPC) {
        /* A MAD stays first in the kernel's queue until it is read whole, however large. */
        large = xcalloc(1, umad_size() + (size_t)MAX(size, MAD_SIZE));
        outcome = umad_recv(agent->fd, large, &size, 0);
    }
    if (outcome >= 0)
        hand_over(large ? large : small, size, handle, context);
    free(large);
    return outcome < 0 ? -outcome : 0;
}

bool agent_deliver(struct agent *agent, size_t limit, mad_handler *handle, void *context)
{
    if (agent->watching)
        return false;
    for (size_t i = 0; i < limit; i++) {
        int cause = deliver_one(agent, handle, context);

        if (cause) {
            if (agent->false_alarms >= FALSE_ALARMS_MAX)
                agent->failure = cause;
            return agent->failure != 0;
        }
        agent->received++;
        agent->false_alarms = 0;
    }
    return true;
}

bool agent_rest(struct agent *agent, bool may_linger)
{
    agent->streaming =
        may_linger && agent->sent > 0 && agent->received >= (agent->streaming ? 1 : STREAM_MADS);
    if (!agent->streaming && !agent->watching) {
        agent->false_alarms += agent->received == 0;
        agent->watching = true;
        sem_post(&agent->resume);
    }
    agent->received = agent->sent = 0;
    return agent->streaming;
}

void agent_linger(const struct agent *agent)
{
    umad_poll(agent->fd, LINGER_MS);
}

/*
 * Recent kernels queue an agent's SMPs beyond 128. Behind a sweep that is timing out, the
 * election's polls would wait so long that a sound port passed for a dead one.
 */
static int sender_of(const struct agent *agent, const uint8_t *mad)
{
    bool is_poll = agent->class == CLASS_SMP_DIRECTED &&
                   !(ib_get(mad, MAD_METHOD) & METHOD_RESPONSE) &&
                   ib_get(mad, MAD_TID_LOW) >= UNQUEUED_TIDS;

    return is_poll ? agent->polls_id : agent->id;
}

int agent_send(struct agent *agent, const struct mad_address *to, const uint8_t *mad, size_t size,
               unsigned timeout_ms)
{
    alignas(8) uint8_t small[sizeof(ib_user_mad_t) + MAD_SIZE] = {0};
    void *large = size > MAD_SIZE ? xcalloc(1, umad_size() + size) : NULL;
    void *buffer = large ? large : small;
    uint8_t *copy = memcpy(umad_get_mad(buffer), mad, size);
    /* The kernel takes the length of a table from that of the write. All else is a whole MAD. */
    bool table = agent->class == CLASS_SA && ib_get(copy, RMPP_ACTIVE);

    agent->sent++;
    agent->streaming |= timeout_ms > 0;
    *umad_get_mad_addr(buffer) = address_to_kernel(to);
    int outcome =
        umad_send(agent->fd, sender_of(agent, copy), buffer, (int)(table ? size : MAD_SIZE),
                  (int)timeout_ms, table ? RMPP_RETRIES : 0);
    int cause = outcome < 0 ? errno : 0;
    free(large);
    return cause;
}

static int register_class(int fd, uint8_t class, bool serves)
{
    static const uint8_t smp_methods[] = {METHOD_GET, METHOD_SET, METHOD_TRAP, 0};
    static const uint8_t sa_methods[] = {METHOD_GET,       METHOD_SET,    METHOD_GET_TABLE,
                                         METHOD_GET_MULTI, METHOD_DELETE, 0};
    unsigned long mask[128 / LONG_BITS] = {0};
    bool sa = class == CLASS_SA;

    for (const uint8_t *method = sa ? sa_methods : smp_methods; *method; method++)
        mask[*method / LONG_BITS] |= 1UL << *method % LONG_BITS;
    return umad_register(fd, class, sa ? 2 : 1, sa ? 1 : 0, serves ? (long *)mask : NULL);
}

static bool start(struct agent *agent, const struct host_port *port, struct error *error)
{
    agent->id = register_class(agent->fd, agent->class, agent->serves);
    if (agent->id < 0 && errno == EINVAL)
        return fail_with(error, "another subnet manager is running on %s port %u", port->device,
                         port->number);

    if (agent->id >= 0 && agent->class == CLASS_SMP_DIRECTED)
        agent->polls_id = umad_register(agent->fd, agent->class, 1, 0, NULL);

    int cause = agent->id < 0 || agent->polls_id < 0
                    ? errno
                    : pthread_create(&agent->thread, NULL, watch, agent);
    return !cause || fail_with(error, "cannot receive management class 0x%02x on %s port %u: %s",
                               agent->class, port->device, port->number, strerror(cause));
}

struct agent *agent_open(const struct host_port *port, uint8_t class, bool serves, int wake,
                         struct error *error)
{
    errno = 0;
    int fd = umad_open_port(port->device, port->number);
    if (fd < 0) {
        int cause = errno ? errno : -fd;

        fail_with(error, "cannot open %s port %u: %s; %s", port->device, port->number,
                  strerror(cause),
                  cause == EACCES ? "smd needs access to /dev/infiniband"
                                  : "is the ib_umad module loaded?");
        return NULL;
    }

    struct agent *agent = xcalloc(1, sizeof(*agent));
    agent->class = class;
    agent->serves = serves;
    agent->fd = fd;
    agent->wake = wake;
    agent->watching = true;
    sem_init(&agent->resume, 0, 0);
    if (start(agent, port, error))
        return agent;
    umad_close_port(fd);
    free(agent);
    return NULL;
}

void agent_stop(struct agent *agent)
{
    agent->stopping = true;
    sem_post(&agent->resume);
}

void agent_join(struct agent *agent)
{
    pthread_join(agent->thread, NULL);
}

void agent_close(struct agent *agent)
{
    umad_close_port(agent->fd);
    free(agent);
}

int agent_failure(const struct agent *agent)
{
    return agent->failure;
}
