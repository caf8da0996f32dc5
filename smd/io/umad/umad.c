#include "smd/io/umad/umad.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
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

/*
 * One management class on a port, with a descriptor of its own. The owner reads it. libibumad can
 * wait for only one descriptor at a time, so while the owner sleeps a thread watches this one.
 */
struct agent {
    uint8_t class;
    bool serves;
    int fd;
    int id;
    int second_id; /* see sender_of */
    int wake;

    /* The descriptor is the thread's while `watching`, and otherwise the owner's. */
    pthread_t thread;
    atomic_bool watching, stopping;
    sem_t resume;

    /* The owner's. */
    size_t received, sent; /* since it last rested */
    bool streaming;        /* or it has sent a request, whose answer is about to come */
    unsigned false_alarms; /* rests in a row before which there was nothing to read */
    int failure;           /* 0, or the errno with which reading has stopped for good */
};

/* Of each class. It bounds how long a flood of SA requests can keep an SMP waiting. */
#define MADS_PER_TURN 128

/* In the order of delivery. */
enum {
    AGENT_DIRECTED,
    AGENT_LID_ROUTED,
    AGENT_SA,
    AGENT_COUNT,
};

static const uint8_t classes[AGENT_COUNT] = {CLASS_SMP_DIRECTED, CLASS_SMP_LID, CLASS_SA};

struct sm_port {
    struct port_choice choice;
    struct agent *agents[AGENT_COUNT];
    int issm;
    bool reads_only;
    struct log_limit send_errors;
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

/* Hands over at most `limit` MADs. Returns whether to call again at once. */
static bool agent_deliver(struct agent *agent, size_t limit, mad_handler *handle, void *context)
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

/*
 * The owner is about to sleep, so the thread watches again. But where MADs are streaming in and
 * out, and the owner `may_linger`, this returns true instead, and the owner waits for the next.
 */
static bool agent_rest(struct agent *agent, bool may_linger)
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

/*
 * Recent kernels queue an agent's SMPs beyond 128. Behind a sweep that is timing out, the
 * election's polls would wait so long that a sound port passed for a dead one. So they leave by a
 * second agent. The SA's descriptor has one too, for the requests of performance management.
 */
static int sender_of(const struct agent *agent, const uint8_t *mad)
{
    bool is_poll = agent->class == CLASS_SMP_DIRECTED &&
                   !(ib_get(mad, MAD_METHOD) & METHOD_RESPONSE) &&
                   ib_get(mad, MAD_TID_LOW) >= UNQUEUED_TIDS;

    return is_poll || ib_get(mad, MAD_CLASS) == CLASS_PERFORMANCE ? agent->second_id : agent->id;
}

/* As struct mad_sender's. Returns 0, or an errno. */
static int agent_send(struct agent *agent, const struct mad_address *to, const uint8_t *mad,
                      size_t size, unsigned timeout_ms)
{
    alignas(8) uint8_t small[sizeof(ib_user_mad_t) + MAD_SIZE] = {0};
    void *large = size > MAD_SIZE ? xcalloc(1, umad_size() + size) : NULL;
    void *buffer = large ? large : small;
    uint8_t *copy = memcpy(umad_get_mad(buffer), mad, size);
    /* The kernel takes the length of a table from that of the write. All else is a whole MAD. */
    bool table = ib_get(copy, MAD_CLASS) == CLASS_SA && ib_get(copy, RMPP_ACTIVE);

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
        agent->second_id = umad_register(agent->fd, agent->class, 1, 0, NULL);
    if (agent->id >= 0 && agent->class == CLASS_SA)
        agent->second_id = umad_register(agent->fd, CLASS_PERFORMANCE, 1, 0, NULL);

    int cause = agent->id < 0 || agent->second_id < 0
                    ? errno
                    : pthread_create(&agent->thread, NULL, watch, agent);
    return !cause || fail_with(error, "cannot receive management class 0x%02x on %s port %u: %s",
                               agent->class, port->device, port->number, strerror(cause));
}

/* Unless it `serves`, the agent hears only the answers to its own requests. */
static struct agent *agent_open(const struct host_port *port, uint8_t class, bool serves, int wake,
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
    *agent =
        (struct agent){.class = class, .serves = serves, .fd = fd, .wake = wake, .watching = true};
    sem_init(&agent->resume, 0, 0);
    if (start(agent, port, error))
        return agent;
    umad_close_port(fd);
    free(agent);
    return NULL;
}

static bool claim_issm(struct sm_port *port, struct error *error)
{
    const struct host_port *smp = &port->choice.smp;
    char path[PATH_MAX];

    if (umad_get_issm_path(smp->device, smp->number, path, sizeof(path)) < 0)
        return fail_with(error, "%s port %u has no issm device", smp->device, smp->number);
    port->issm = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (port->issm >= 0)
        return true;
    if (errno == EAGAIN)
        return fail_with(error, "another subnet manager is running on %s port %u", smp->device,
                         smp->number);
    return fail_with(error, "cannot open %s: %s", path, strerror(errno));
}

static struct sm_port *open_port(const struct port_choice *choice, enum port_use use, int wake,
                                 struct error *error)
{
    struct sm_port *port = xcalloc(1, sizeof(*port));
    bool good = true;

    port->choice = *choice;
    port->issm = -1;
    port->reads_only = use == PORT_TO_READ;
    for (size_t i = 0; good && i < AGENT_COUNT; i++) {
        port->agents[i] = agent_open(i == AGENT_SA ? &port->choice.sa : &port->choice.smp,
                                     classes[i], !port->reads_only, wake, error);
        good = port->agents[i] != NULL;
    }
    /* IsSM invites requests, so it is set last and cleared first. */
    if (good && (port->reads_only || claim_issm(port, error)))
        return port;
    sm_port_close(port);
    return NULL;
}

struct sm_port *sm_port_open(const struct port_wish *wish, enum port_use use, int wake,
                             struct error *error)
{
    struct port_choice choice;
    size_t count;

    umad_init();

    struct host_port *ports = host_ports_list(&count);
    bool chosen = host_ports_choose(ports, count, wish, &choice, error);
    free(ports);
    return chosen ? open_port(&choice, use, wake, error) : NULL;
}

/* The ports are not listed again, since that asks every adapter, and one may hang. */
struct sm_port *sm_port_open_chosen(const struct port_choice *choice, int wake, struct error *error)
{
    return open_port(choice, PORT_TO_MANAGE, wake, error);
}

/* The agents wait together, and vanish together. */
void sm_port_stop(struct sm_port *port)
{
    if (port->issm >= 0)
        close(port->issm);
    for (size_t i = 0; i < AGENT_COUNT && port->agents[i]; i++) {
        port->agents[i]->stopping = true;
        sem_post(&port->agents[i]->resume);
    }
    for (size_t i = 0; i < AGENT_COUNT && port->agents[i]; i++)
        pthread_join(port->agents[i]->thread, NULL);
}

void sm_port_close(struct sm_port *port)
{
    sm_port_stop(port);
    for (size_t i = 0; i < AGENT_COUNT && port->agents[i]; i++) {
        umad_close_port(port->agents[i]->fd);
        free(port->agents[i]);
    }
    free(port);
}

const struct host_port *sm_port_identity(const struct sm_port *port)
{
    return &port->choice.smp;
}

struct port_choice sm_port_choice(const struct sm_port *port)
{
    return port->choice;
}

void sm_port_send(struct sm_port *port, const struct mad_address *to, const uint8_t *mad,
                  size_t size, unsigned timeout_ms)
{
    assert(!port->reads_only || ib_get(mad, MAD_METHOD) == METHOD_GET);

    uint8_t class = (uint8_t)ib_get(mad, MAD_CLASS);
    const uint8_t *found =
        memchr(classes, class == CLASS_PERFORMANCE ? CLASS_SA : class, AGENT_COUNT);
    int cause =
        found ? agent_send(port->agents[found - classes], to, mad, size, timeout_ms) : EPROTO;

    /* The kernel refuses a second reply while the first is on its way to a client that repeats. */
    bool routine = cause == EINVAL && (ib_get(mad, MAD_METHOD) & METHOD_RESPONSE);
    if (cause)
        log_limited(&port->send_errors, clock_now(), routine ? LEVEL_DEBUG : LEVEL_WARNING,
                    "cannot send a MAD of class 0x%02x to LID %u: %s", class, to->lid,
                    strerror(cause));
}

bool sm_port_deliver(struct sm_port *port, mad_handler *handle, void *context)
{
    bool more = false;

    for (size_t i = 0; i < AGENT_COUNT; i++)
        more |= agent_deliver(port->agents[i], MADS_PER_TURN, handle, context);
    return more;
}

bool sm_port_rest(struct sm_port *port)
{
    const struct agent *streaming = NULL;

    for (size_t i = 0; i < AGENT_COUNT; i++)
        if (agent_rest(port->agents[i], !streaming))
            streaming = port->agents[i];
    if (streaming)
        umad_poll(streaming->fd, LINGER_MS);
    return streaming != NULL;
}

bool sm_port_has_failed(const struct sm_port *port, struct error *why)
{
    for (size_t i = 0; i < AGENT_COUNT; i++) {
        int cause = port->agents[i]->failure;

        if (cause) {
            fail_with(why, "%s port %u stopped working (%s); was the device removed or reset?",
                      port->choice.smp.device, port->choice.smp.number, strerror(cause));
            return true;
        }
    }
    return false;
}
