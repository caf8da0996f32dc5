#include "smd/io/transport/peer.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <zmq.h>

#define PAUSE_MIN MSEC
#define PAUSE_MAX (200 * MSEC)
#define PAUSE_DENIED SECOND
/* Shorter than TCP's first retransmission, so that a healed network is noticed sooner. */
#define CONNECT_TIMEOUT (300 * MSEC)
#define GREETING_TIMEOUT (2 * SECOND)
#define LOOKUP_INTERVAL (10 * SECOND)
#define LOOKUP_RETRY_INTERVAL (2 * SECOND)
#define QUEUED_BYTES_MAX (4 * PEER_MESSAGE_MAX)
#define QUEUED_MESSAGES_MAX 65536
#define LAST_WORDS_MS 100

/* A peer with another key just hangs up. So does one that is dying, but not this many times. */
#define GREETINGS_CUT_MAX 3

struct lookup {
    struct job job;
    struct peer *peer;
    char host[NI_MAXHOST];
    uint16_t port;
    int family;
    int code;
    struct address address;
    usec_t started;
};

struct outgoing {
    struct peer *peer;
    size_t size;
};

static void report(const struct peer *peer, usec_t now, enum link_event event)
{
    const struct transport_env *env = &peer->network->env;

    env->on_link(env->context, now, peer->name, event);
}

static void run_lookup(struct job *job)
{
    struct lookup *lookup = (struct lookup *)job;

    lookup->code = address_resolve(lookup->host, lookup->port, lookup->family, &lookup->address);
}

static void adopt_lookup(struct peer *peer, const struct lookup *lookup)
{
    peer->next_lookup = lookup->started + (lookup->code ? LOOKUP_RETRY_INTERVAL : LOOKUP_INTERVAL);
    if (lookup->code) {
        if (may_complain(&peer->next_complaint, lookup->started))
            log_warning("cannot find the address of node %s, %s: %s", peer->name, peer->host,
                        gai_strerror(lookup->code));
        return;
    }
    if (!peer->address.size)
        peer_hurry(peer);
    peer->address = lookup->address;
    peer->network->addresses_changed = true;
    if (address_is_loopback(&peer->network->self) && !address_is_loopback(&peer->address) &&
        may_complain(&peer->next_complaint, lookup->started))
        log_warning("node %s cannot reach this one, whose host means the loopback address %s; "
                    "check /etc/hosts",
                    peer->name, address_text(&peer->network->self).text);
}

static void finish_lookup(struct job *job)
{
    struct lookup *lookup = (struct lookup *)job;
    struct peer *peer = lookup->peer;

    /* The membership may have changed meanwhile. */
    if (peer->state != PEER_UNUSED && peer->port == lookup->port &&
        strcmp(peer->host, lookup->host) == 0)
        adopt_lookup(peer, lookup);
    free(lookup);
}

static void start_lookup(struct peer *peer, usec_t now)
{
    const struct job_runner *runner = &peer->network->env.lookups;
    struct lookup *lookup = xcalloc(1, sizeof(*lookup));

    *lookup = (struct lookup){.job = {run_lookup, finish_lookup},
                              .peer = peer,
                              .port = peer->port,
                              .family = peer->network->self.storage.ss_family,
                              .started = now};
    memcpy(lookup->host, peer->host, sizeof(lookup->host));
    peer->next_lookup = NEVER;
    /* A plain address must not wait behind a name that DNS does not answer for. */
    if (address_parse(lookup->host, lookup->port, lookup->family, &lookup->address))
        finish_lookup(&lookup->job);
    else
        runner->start(runner->context, &lookup->job);
}

static void hang_up(struct peer *peer)
{
    if (peer->tcp >= 0)
        close(peer->tcp);
    peer->tcp = -1;
    watched_close(&peer->dealer, peer->network);
}

/* What is still queued gets a moment to leave. */
static void close_gently(struct peer *peer, struct watched_socket *connection)
{
    if (connection->socket)
        socket_set(connection->socket, ZMQ_LINGER, LAST_WORDS_MS);
    watched_close(connection, peer->network);
}

static void end_former(struct peer *peer, usec_t now)
{
    if (!peer->former.socket)
        return;
    watched_close(&peer->former, peer->network);
    report(peer, now, LINK_CLOSED);
}

static void try_later(struct peer *peer, usec_t now)
{
    hang_up(peer);
    peer->state = PEER_WAITING;
    peer->deadline = now + peer->pause;
    peer->pause = MIN(MAX(2 * peer->pause, PAUSE_MIN), PAUSE_MAX);
}

static void start_greeting(struct peer *peer, usec_t now)
{
    struct network *network = peer->network;
    struct address source = address_without_port(&network->self);
    int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CLOSED;

    hang_up(peer);
    peer->state = PEER_GREETING;
    peer->deadline = now + GREETING_TIMEOUT;
    if (!watched_open(&peer->dealer, network, ZMQ_DEALER, events))
        return;

    void *socket = peer->dealer.socket;
    socket_set(socket, ZMQ_RECONNECT_IVL, -1);
    socket_set(socket, ZMQ_SNDHWM, QUEUED_MESSAGES_MAX);
    /* During a change either end may know either pair, so each greeting that is cut tries another.
     */
    const struct cluster_key *key = &peer->network->key;
    const struct key_pair *theirs = &key->pairs[peer->key_choice % key->count];
    const struct key_pair *ours = &key->pairs[peer->key_choice / key->count % key->count];
    zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, theirs->public_half, CLUSTER_KEY_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, ours->public_half, CLUSTER_KEY_SIZE);
    zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, ours->secret_half, CLUSTER_KEY_SIZE);

    char *endpoint =
        xasprintf("tcp://%s;%s", address_text(&source).text, address_text(&peer->address).text);
    zmq_connect(socket, endpoint);
    free(endpoint);
}

static void end_connecting(struct peer *peer, usec_t now, int outcome)
{
    if (!outcome) {
        start_greeting(peer, now);
        return;
    }
    peer->greetings_cut = peer->key_choice = 0;
    try_later(peer, now);
    if (outcome == ECONNREFUSED) {
        end_former(peer, now);
        report(peer, now, LINK_REFUSED);
    }
}

static int connect_tcp(struct peer *peer)
{
    struct address source = address_without_port(&peer->network->self);
    /* Closing with a reset leaves no port in TIME_WAIT. */
    const struct linger reset = {.l_onoff = 1};

    peer->tcp = socket(source.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (peer->tcp < 0 || setsockopt(peer->tcp, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)) < 0 ||
        bind(peer->tcp, (const struct sockaddr *)&source.storage, source.size) < 0 ||
        connect(peer->tcp, (const struct sockaddr *)&peer->address.storage, peer->address.size))
        return errno;
    return 0;
}

static void start_connecting(struct peer *peer, usec_t now)
{
    if (now >= peer->next_lookup)
        start_lookup(peer, now);

    int outcome = peer->address.size ? connect_tcp(peer) : EDESTADDRREQ;
    if (outcome != EINPROGRESS) {
        end_connecting(peer, now, outcome);
        return;
    }
    peer->state = PEER_CONNECTING;
    peer->deadline = now + CONNECT_TIMEOUT;
    epoll_ctl(peer->network->epoll, EPOLL_CTL_ADD, peer->tcp,
              &(struct epoll_event){.events = EPOLLOUT});
}

static void greeting_was_cut(struct peer *peer, usec_t now)
{
    size_t pairs = peer->network->key.count;

    peer->key_choice++;
    if (++peer->greetings_cut < GREETINGS_CUT_MAX + pairs * pairs - 1) {
        try_later(peer, now);
        return;
    }
    if (may_complain(&peer->next_complaint, now))
        log_warning("node %s at %s breaks off the handshake: its cluster key differs from ours, or "
                    "it does not know this node's address",
                    peer->name, address_text(&peer->address).text);
    end_former(peer, now);
    peer->pause = PAUSE_DENIED;
    try_later(peer, now);
    report(peer, now, LINK_DENIED);
}

static void on_event(struct peer *peer, usec_t now, uint16_t event)
{
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        peer->state = PEER_UP;
        peer->deadline = NEVER;
        peer->pause = 0;
        peer->greetings_cut = peer->key_choice = 0;
        peer->next_complaint = 0;
        if (peer->former.socket)
            close_gently(peer, &peer->former);
        else
            report(peer, now, LINK_UP);
    } else if (peer->state == PEER_UP) {
        try_later(peer, now);
        report(peer, now, LINK_CLOSED);
    } else if (event == ZMQ_EVENT_DISCONNECTED) {
        greeting_was_cut(peer, now);
    } else {
        try_later(peer, now);
    }
}

void peer_step(struct peer *peer, usec_t now)
{
    uint16_t event;
    uint32_t value;

    if (watched_next_event(&peer->former, &event, &value))
        end_former(peer, now);
    if (peer->state == PEER_WAITING && now >= peer->deadline)
        start_connecting(peer, now);
    if (peer->state == PEER_CONNECTING && poll(&(struct pollfd){peer->tcp, POLLOUT, 0}, 1, 0) > 0) {
        int outcome = 0;

        getsockopt(peer->tcp, SOL_SOCKET, SO_ERROR, &outcome, &(socklen_t){sizeof(outcome)});
        end_connecting(peer, now, outcome);
    }
    while (watched_next_event(&peer->dealer, &event, &value))
        on_event(peer, now, event);
    if (peer->state != PEER_WAITING && now >= peer->deadline)
        end_connecting(peer, now, ETIMEDOUT);
}

void peer_start(struct peer *peer, struct network *network, const struct transport_node *node)
{
    peer->network = network;
    peer->state = PEER_WAITING;
    snprintf(peer->name, sizeof(peer->name), "%s", node->name);
    snprintf(peer->host, sizeof(peer->host), "%s", node->host);
    peer->port = node->port;
    peer->address.size = 0;
    address_parse(node->host, node->port, network->self.storage.ss_family, &peer->address);
    peer->tcp = -1;
    peer->greetings_cut = peer->key_choice = 0;
    peer->deadline = peer->pause = peer->next_lookup = peer->next_complaint = 0;
}

void peer_stop(struct peer *peer)
{
    if (peer->state == PEER_UNUSED)
        return;
    /* A node that stops has just released its lease, and the master should hear of it. */
    if (peer->state == PEER_UP)
        close_gently(peer, &peer->dealer);
    close_gently(peer, &peer->former);
    hang_up(peer);
    peer->state = PEER_UNUSED;
}

void peer_renew(struct peer *peer)
{
    if (peer->state == PEER_UNUSED)
        return;
    if (peer->state == PEER_UP) {
        peer->former = peer->dealer;
        peer->dealer = (struct watched_socket){0};
    }
    peer->pause = peer->greetings_cut = peer->key_choice = 0;
    try_later(peer, 0);
}

void peer_hurry(struct peer *peer)
{
    if (peer->state == PEER_WAITING)
        peer->deadline = 0;
}

/* On any thread. */
static void free_outgoing(void *data, void *hint)
{
    struct outgoing *outgoing = hint;

    outgoing->peer->queued -= outgoing->size;
    free(outgoing);
    free(data);
}

void peer_send(struct peer *peer, struct bytes message)
{
    void *socket = peer->state == PEER_UP ? peer->dealer.socket : peer->former.socket;
    zmq_msg_t frame;

    if (!socket || peer->queued + message.size > QUEUED_BYTES_MAX) {
        bytes_free(message);
        return;
    }

    struct outgoing *outgoing = xmemdup(&(struct outgoing){peer, message.size}, sizeof(*outgoing));
    void *data = (void *)message.data;
    peer->queued += message.size;
    if (zmq_msg_init_data(&frame, data, message.size, free_outgoing, outgoing) < 0)
        free_outgoing(data, outgoing);
    else if (zmq_msg_send(&frame, socket, ZMQ_DONTWAIT) < 0)
        zmq_msg_close(&frame);
}
