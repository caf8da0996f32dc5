#include "smd/io/transport/gate.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "smd/io/transport/socket.h"

/* Before authentication. ZeroMQ ends a handshake that takes too long. */
#define HANDSHAKES_MAX 32
#define HANDSHAKE_BYTES_MAX 2048

#define RELAYS_MAX (HANDSHAKES_MAX + 4 * CLUSTER_NODES_MAX)
#define ACCEPTS_AT_ONCE 8
#define BUFFER_SIZE 65536
#define SHORTAGE_PAUSE (10 * MSEC)

/*
 * A CURVE server sends its greeting, WELCOME, and then READY if the client's key is accepted
 * (ZeroMQ RFC 26). This is the start of READY, and where it comes in the stream.
 */
#define READY "\5READY"
#define READY_OFFSET (64 + 2 + 168 + 2)

enum side {
    OUTER,
    INNER
};

/* The bytes that were read from one side, on their way to the other. */
struct flow {
    uint64_t total;
    size_t start, end;
    uint8_t data[BUFFER_SIZE];
};

struct relay {
    int fds[2];
    bool authenticated;
    uint8_t opening[READY_OFFSET + sizeof(READY) - 1]; /* of what ZeroMQ sent */
    struct flow flows[2];
};

struct gate {
    pthread_t thread;
    int listener, wake;
    _Atomic bool closing, cutting;

    struct relay *relays[RELAYS_MAX]; /* the thread's; oldest first */
    size_t count;
    usec_t next_complaint;

    pthread_mutex_t lock; /* of the rest */
    struct sockaddr_un inner;
    socklen_t inner_size;
    struct address hosts[CLUSTER_NODES_MAX];
    size_t host_count;
};

static void end_relay(struct gate *gate, size_t index)
{
    struct relay *relay = gate->relays[index];

    close(relay->fds[OUTER]);
    close(relay->fds[INNER]);
    free(relay);
    for (gate->count--; index < gate->count; index++)
        gate->relays[index] = gate->relays[index + 1];
}

/* The handshake that has got least far gives way, so idle connections cannot keep a member out. */
static bool make_room(struct gate *gate)
{
    size_t handshakes = 0, victim = 0;

    for (size_t i = 0; i < gate->count; i++)
        if (!gate->relays[i]->authenticated &&
            (!handshakes++ ||
             gate->relays[i]->flows[INNER].total < gate->relays[victim]->flows[INNER].total))
            victim = i;
    if (handshakes == HANDSHAKES_MAX || (handshakes && gate->count == RELAYS_MAX))
        end_relay(gate, victim);
    return gate->count < RELAYS_MAX;
}

static bool is_member(struct gate *gate, const struct address *host)
{
    bool found = false;

    pthread_mutex_lock(&gate->lock);
    for (size_t i = 0; i < gate->host_count; i++)
        found |= address_same_host(&gate->hosts[i], host);
    /* Until the first list comes, members are refused too. */
    bool is_stranger = !found && gate->host_count > 0;
    pthread_mutex_unlock(&gate->lock);
    if (is_stranger && may_complain(&gate->next_complaint, clock_now()))
        log_warning("refused a connection from %s, which is no member's address",
                    address_text(host).text);
    return found;
}

static int connect_inwards(struct gate *gate)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    pthread_mutex_lock(&gate->lock);
    struct sockaddr_un inner = gate->inner;
    socklen_t size = gate->inner_size;
    pthread_mutex_unlock(&gate->lock);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&inner, size) == 0)
        return fd;
    close(fd);
    return -1;
}

static void set_tcp_options(int fd)
{
    static const int options[][3] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},   {IPPROTO_TCP, TCP_USER_TIMEOUT, UNANSWERED_MS},
        {SOL_SOCKET, SO_KEEPALIVE, 1},   {IPPROTO_TCP, TCP_KEEPIDLE, 1},
        {IPPROTO_TCP, TCP_KEEPINTVL, 1},
    };

    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

/* Returns whether more may be waiting. */
static bool accept_one(struct gate *gate)
{
    struct address host = {.size = sizeof(host.storage)};
    int outer = accept4(gate->listener, (struct sockaddr *)&host.storage, &host.size,
                        SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (outer < 0) {
        if (errno == EMFILE || errno == ENFILE)
            usleep(SHORTAGE_PAUSE);
        return false;
    }

    int inner = is_member(gate, &host) && make_room(gate) ? connect_inwards(gate) : -1;
    if (inner < 0) {
        close(outer);
        return true;
    }
    set_tcp_options(outer);

    struct relay *relay = xcalloc(1, sizeof(*relay));
    relay->fds[OUTER] = outer;
    relay->fds[INNER] = inner;
    gate->relays[gate->count++] = relay;
    return true;
}

static void look_for_ready(struct relay *relay)
{
    const struct flow *flow = &relay->flows[INNER];

    if (flow->total >= sizeof(relay->opening))
        return;
    memcpy(relay->opening + flow->total, flow->data,
           MIN(flow->end, sizeof(relay->opening) - flow->total));
    relay->authenticated = memcmp(relay->opening + READY_OFFSET, READY, strlen(READY)) == 0;
}

/* These two return whether the relay lives on. */
static bool take_in(struct relay *relay, enum side side)
{
    struct flow *flow = &relay->flows[side];
    ssize_t got = recv(relay->fds[side], flow->data, sizeof(flow->data), 0);

    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    flow->start = 0;
    flow->end = (size_t)got;
    if (side == INNER)
        look_for_ready(relay);
    flow->total += flow->end;
    return relay->authenticated || flow->total <= HANDSHAKE_BYTES_MAX;
}

static bool pass_on(struct relay *relay, enum side side, short events)
{
    struct flow *flow = &relay->flows[side];

    if (flow->start == flow->end && (events & ~POLLOUT) && !take_in(relay, side))
        return false;
    if (flow->start == flow->end)
        return true;

    ssize_t sent =
        send(relay->fds[!side], flow->data + flow->start, flow->end - flow->start, MSG_NOSIGNAL);
    flow->start += (size_t)MAX(sent, 0);
    return sent >= 0 || errno == EAGAIN;
}

/* A side is read only when its last bytes have left, so ZeroMQ's limits hold the sender back. */
static struct pollfd interest_in(const struct relay *relay, enum side side)
{
    const struct flow *from = &relay->flows[side], *to = &relay->flows[!side];
    short events = (from->start == from->end ? POLLIN : 0) | (to->start < to->end ? POLLOUT : 0);

    return (struct pollfd){.fd = events ? relay->fds[side] : -1, .events = events};
}

static void serve(struct gate *gate)
{
    struct pollfd polled[2 + 2 * RELAYS_MAX] = {{gate->listener, POLLIN, 0},
                                                {gate->wake, POLLIN, 0}};
    struct pollfd *sides = polled + 2;

    for (size_t i = 0; i < 2 * gate->count; i++)
        sides[i] = interest_in(gate->relays[i / 2], i % 2);
    poll(polled, 2 + 2 * gate->count, -1);

    bool cutting =
        polled[1].revents && eventfd_read(gate->wake, &(eventfd_t){0}) == 0 && gate->cutting;
    if (cutting)
        gate->cutting = false;
    for (size_t i = gate->count; i-- > 0;)
        if (cutting || !pass_on(gate->relays[i], OUTER, sides[2 * i + OUTER].revents) ||
            !pass_on(gate->relays[i], INNER, sides[2 * i + INNER].revents))
            end_relay(gate, i);
    for (unsigned i = 0; polled[0].revents && i < ACCEPTS_AT_ONCE && accept_one(gate); i++)
        continue;
}

static void *run(void *context)
{
    struct gate *gate = context;

    while (!gate->closing)
        serve(gate);
    close(gate->listener); /* first, so that a peer which sees its connection end is refused */
    while (gate->count)
        end_relay(gate, gate->count - 1);
    return NULL;
}

struct gate *gate_open(const struct address *address)
{
    int listener = address_listen(address);

    if (listener < 0)
        return NULL;

    struct gate *gate = xcalloc(1, sizeof(*gate));
    gate->listener = listener;
    gate->wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    pthread_mutex_init(&gate->lock, NULL);

    int cause = gate->wake < 0 ? errno : pthread_create(&gate->thread, NULL, run, gate);
    if (!cause) {
        pthread_setname_np(gate->thread, "smd gate");
        return gate;
    }
    close(listener);
    close(gate->wake);
    free(gate);
    errno = cause;
    return NULL;
}

void gate_close(struct gate *gate)
{
    if (!gate)
        return;
    gate->closing = true;
    eventfd_write(gate->wake, 1);
    pthread_join(gate->thread, NULL);
    close(gate->wake);
    free(gate);
}

void gate_lead_to(struct gate *gate, const char *name)
{
    pthread_mutex_lock(&gate->lock);
    gate->inner = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(gate->inner.sun_path + 1, sizeof(gate->inner.sun_path) - 1, "%s", name);
    gate->inner_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    pthread_mutex_unlock(&gate->lock);
}

void gate_admit(struct gate *gate, const struct address *hosts, size_t count)
{
    pthread_mutex_lock(&gate->lock);
    memcpy(gate->hosts, hosts, count * sizeof(*hosts));
    gate->host_count = count;
    pthread_mutex_unlock(&gate->lock);
}

void gate_cut(struct gate *gate)
{
    gate->cutting = true;
    eventfd_write(gate->wake, 1);
}
