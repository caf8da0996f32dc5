#include "smd/io/transport/transport.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>
#include <zmq.h>

#include "smd/io/transport/gate.h"
#include "smd/io/transport/peer.h"

#define HANDSHAKE_TIMEOUT_MS 3000
#define UNREAD_MESSAGES_MAX 256

/* How much one step reads, before the owner's other work has its turn. */
#define STEP_MESSAGES 256
#define STEP_BYTES ((size_t)1 << 20)

/* The frames of a request to the authenticator (ZeroMQ RFC 27). */
enum {
    ZAP_VERSION,
    ZAP_REQUEST_ID,
    ZAP_DOMAIN,
    ZAP_ADDRESS,
    ZAP_IDENTITY,
    ZAP_MECHANISM,
    ZAP_CLIENT_KEY,
    ZAP_FRAMES,
};

struct zap_frame {
    char data[64];
    int size;
};

struct transport {
    struct network network;
    struct watched_socket router;
    void *authenticator;
    struct gate *gate;
    bool must_cut; /* if a message comes under a pair that is gone */
    struct peer peers[CLUSTER_NODES_MAX];
    bool more_to_read;
    usec_t next_complaint;
};

static void complain_of_stranger(struct transport *transport, usec_t now, const char *why)
{
    if (may_complain(&transport->next_complaint, now))
        log_warning("refused a connection to %s: %s", address_text(&transport->network.self).text,
                    why);
}

/* ZeroMQ attaches this name to each message of a client that was admitted with the key. */
struct user_name {
    char text[CLUSTER_KEY_SIZE / 4 * 5 + 1];
};

static struct user_name user_of(const uint8_t *public_half)
{
    struct user_name name;

    zmq_z85_encode(name.text, public_half, CLUSTER_KEY_SIZE);
    return name;
}

static bool is_accepted(const struct transport *transport, const char *user)
{
    const struct cluster_key *key = &transport->network.key;

    for (size_t i = 0; i < key->count; i++)
        if (texts_equal(user, user_of(key->pairs[i].public_half).text))
            return true;
    return false;
}

/* CURVE alone admits any client that knows our public key. False if no request was waiting. */
static bool authenticate(struct transport *transport, usec_t now)
{
    struct zap_frame frames[ZAP_FRAMES + 1] = {0};
    void *socket = transport->authenticator;
    int more = 1;

    for (size_t count = 0; more; count++) {
        struct zap_frame *frame = &frames[MIN(count, ZAP_FRAMES)];

        frame->size = zmq_recv(socket, frame->data, sizeof(frame->data), ZMQ_DONTWAIT);
        if (frame->size < 0)
            return false;
        zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &(size_t){sizeof(more)});
    }

    const struct zap_frame *key = &frames[ZAP_CLIENT_KEY], *id = &frames[ZAP_REQUEST_ID];
    struct user_name user = user_of((const uint8_t *)key->data);
    bool admit = key->size == CLUSTER_KEY_SIZE && is_accepted(transport, user.text);
    if (!admit)
        complain_of_stranger(transport, now, "its cluster key differs from ours");
    zmq_send(socket, "1.0", 3, ZMQ_SNDMORE);
    zmq_send(socket, id->data, MIN((size_t)id->size, sizeof(id->data)), ZMQ_SNDMORE);
    zmq_send(socket, admit ? "200" : "400", 3, ZMQ_SNDMORE);
    zmq_send(socket, "", 0, ZMQ_SNDMORE); /* status text */
    zmq_send(socket, user.text, strlen(user.text), ZMQ_SNDMORE);
    zmq_send(socket, "", 0, 0); /* metadata */
    return true;
}

static void read_listener_events(struct transport *transport, usec_t now)
{
    uint16_t event;
    uint32_t cause;

    while (watched_next_event(&transport->router, &event, &cause)) {
        if (event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL) {
            if (cause != ZMQ_PROTOCOL_ERROR_ZMTP_CRYPTOGRAPHIC)
                complain_of_stranger(transport, now, "it is not from an smd node");
            else if (transport->network.key.count == 1) /* or it may be trying our second pair */
                complain_of_stranger(transport, now, "its cluster key differs from ours");
            continue;
        }
        /* A member has come up, and it is most likely one that we are waiting to try again. */
        for (size_t i = 0; i < CLUSTER_NODES_MAX; i++)
            peer_hurry(&transport->peers[i]);
    }
}

/*
 * Returns whether there may be more. A master counts a lease from a heartbeat's arrival, so each
 * message gets a time read after it came: an earlier one could precede its sending.
 */
static bool read_messages(struct transport *transport)
{
    const struct transport_env *env = &transport->network.env;
    size_t messages = 0, bytes = 0;
    zmq_msg_t frame;
    bool more = true;

    zmq_msg_init(&frame);
    while (more && messages < STEP_MESSAGES && bytes < STEP_BYTES) {
        more = zmq_msg_recv(&frame, transport->router.socket, ZMQ_DONTWAIT) >= 0;
        if (!more || zmq_msg_more(&frame)) /* the router's name for the sender comes first */
            continue;
        messages++;
        bytes += zmq_msg_size(&frame);
        if (is_accepted(transport, zmq_msg_gets(&frame, "User-Id"))) {
            env->on_message(env->context, clock_now(),
                            (struct bytes){zmq_msg_data(&frame), zmq_msg_size(&frame)});
        } else if (transport->must_cut) {
            gate_cut(transport->gate); /* members connect again at once, and nobody else can */
            transport->must_cut = false;
        }
    }
    zmq_msg_close(&frame);
    return more;
}

static void admit_peers(struct transport *transport)
{
    struct address hosts[CLUSTER_NODES_MAX];
    size_t count = 0;

    for (size_t i = 0; i < CLUSTER_NODES_MAX; i++)
        if (transport->peers[i].state != PEER_UNUSED && transport->peers[i].address.size)
            hosts[count++] = transport->peers[i].address;
    gate_admit(transport->gate, hosts, count);
    transport->network.addresses_changed = false;
}

usec_t transport_step(struct transport *transport, usec_t now, bool readable)
{
    usec_t next = NEVER;

    if (transport->network.addresses_changed)
        admit_peers(transport);
    if (readable || transport->more_to_read) {
        transport->more_to_read = read_messages(transport);
        now = clock_now();
    }
    if (readable) {
        while (authenticate(transport, now))
            continue;
        read_listener_events(transport, now);
    }
    for (size_t i = 0; i < CLUSTER_NODES_MAX; i++) {
        struct peer *peer = &transport->peers[i];

        if (peer->state == PEER_UNUSED)
            continue;
        if (readable || now >= peer->deadline)
            peer_step(peer, now);
        next = MIN(next, peer->deadline);
    }
    return transport->more_to_read ? now : next;
}

/*
 * An endpoint keeps the key that was set when it was bound, and unbinding it would end its
 * connections. So each first pair gets an endpoint of its own, which only this process may use.
 */
static bool serve_first_pair(struct transport *transport)
{
    const uint8_t *secret = transport->network.key.pairs[0].secret_half;
    void *router = transport->router.socket;
    char endpoint[48];
    uint64_t number;

    if (getentropy(&number, sizeof(number)) < 0)
        return false;
    snprintf(endpoint, sizeof(endpoint), "ipc://@smd-%016" PRIx64, number);
    if (zmq_setsockopt(router, ZMQ_CURVE_SECRETKEY, secret, CLUSTER_KEY_SIZE) < 0 ||
        zmq_bind(router, endpoint) < 0)
        return false;
    gate_lead_to(transport->gate, strchr(endpoint, '@') + 1);
    return true;
}

void transport_set_key(struct transport *transport, const struct cluster_key *key)
{
    struct cluster_key *own = &transport->network.key;
    bool same_first = memcmp(&own->pairs[0], &key->pairs[0], sizeof(key->pairs[0])) == 0;

    if (memcmp(own->pairs, key->pairs, sizeof(key->pairs)) == 0)
        return;
    *own = *key;
    transport->must_cut = true;
    if (!same_first && !serve_first_pair(transport))
        log_error("cannot take up the new cluster key until a restart: %s", zmq_strerror(errno));
    else
        log_notice("the cluster key has changed: this node %s",
                   key->count > 1 ? "uses the first of two, and accepts both" : "accepts only one");
    for (size_t i = 0; i < CLUSTER_NODES_MAX; i++)
        peer_renew(&transport->peers[i]);
}

static bool start_listening(struct transport *transport)
{
    struct network *network = &transport->network;

    transport->authenticator = zmq_socket(network->zmq, ZMQ_REP);
    if (!transport->authenticator ||
        zmq_bind(transport->authenticator, "inproc://zeromq.zap.01") < 0 ||
        !watched_open(&transport->router, network, ZMQ_ROUTER,
                      ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL))
        return false;

    void *router = transport->router.socket;
    socket_set(transport->authenticator, ZMQ_LINGER, 0);
    socket_set(router, ZMQ_RCVHWM, UNREAD_MESSAGES_MAX);
    socket_set(router, ZMQ_HANDSHAKE_IVL, HANDSHAKE_TIMEOUT_MS);
    network_watch(network, transport->authenticator);
    network_watch(network, router);

    return zmq_setsockopt(router, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) == 0 &&
           zmq_setsockopt(router, ZMQ_ZAP_DOMAIN, "smd", 3) == 0 &&
           zmq_setsockopt(router, ZMQ_IPC_FILTER_PID, &(pid_t){getpid()}, sizeof(pid_t)) == 0 &&
           serve_first_pair(transport);
}

struct transport *transport_new(const struct address *address, const struct cluster_key *key,
                                const struct transport_env *env, struct error *error)
{
    struct transport *transport = xcalloc(1, sizeof(*transport));

    transport->network = (struct network){
        .zmq = zmq_ctx_new(),
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .key = *key,
        .self = *address,
        .env = *env,
    };
    if (transport->network.epoll >= 0 && (transport->gate = gate_open(address)) &&
        start_listening(transport))
        return transport;
    fail_with(error, "cannot listen for the cluster at %s: %s", address_text(address).text,
              zmq_strerror(errno));
    transport_free(transport);
    return NULL;
}

void transport_free(struct transport *transport)
{
    if (!transport)
        return;
    for (size_t i = 0; i < CLUSTER_NODES_MAX; i++)
        peer_stop(&transport->peers[i]);
    gate_close(transport->gate);
    watched_close(&transport->router, &transport->network);
    zmq_close(transport->authenticator);
    TEMP_FAILURE_RETRY(zmq_ctx_term(transport->network.zmq));
    close(transport->network.epoll);
    free(transport);
}

static struct peer *find_peer(struct transport *transport, const char *name)
{
    for (size_t i = 0; i < CLUSTER_NODES_MAX; i++)
        if (transport->peers[i].state != PEER_UNUSED && strcmp(transport->peers[i].name, name) == 0)
            return &transport->peers[i];
    return NULL;
}

static bool is_listed(const struct peer *peer, const struct transport_node *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(peer->name, nodes[i].name) == 0 && strcmp(peer->host, nodes[i].host) == 0 &&
            peer->port == nodes[i].port)
            return true;
    return false;
}

void transport_set_peers(struct transport *transport, const struct transport_node *peers,
                         size_t count)
{
    struct peer *slot = transport->peers;

    assert(count <= CLUSTER_NODES_MAX);
    for (size_t i = 0; i < CLUSTER_NODES_MAX; i++)
        if (!is_listed(&transport->peers[i], peers, count))
            peer_stop(&transport->peers[i]);
    for (size_t i = 0; i < count; i++) {
        if (find_peer(transport, peers[i].name))
            continue;
        while (slot->state != PEER_UNUSED)
            slot++;
        peer_start(slot, &transport->network, &peers[i]);
    }
    admit_peers(transport);
}

void transport_send(struct transport *transport, const char *peer, struct bytes message)
{
    struct peer *found = find_peer(transport, peer);

    if (message.size > PEER_MESSAGE_MAX)
        log_error("a message of %zu bytes for node %s is over the limit", message.size, peer);
    if (found && message.size <= PEER_MESSAGE_MAX)
        peer_send(found, message);
    else
        bytes_free(message);
}

int transport_fd(const struct transport *transport)
{
    return transport->network.epoll;
}
