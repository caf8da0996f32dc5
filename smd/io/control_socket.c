#include "smd/io/control_socket.h"

#include <endian.h>
#include <errno.h>
#include <libgen.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

#include "smd/core/policy.h"

#define CLIENTS_MAX 64
#define BUFFERED_MAX ((size_t)256 << 20) /* for all clients together */
#define STALLED_AFTER (10 * SECOND)
#define READ_SIZE 65536
#define SIZE_BYTES sizeof(uint32_t)

struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

struct client {
    uint64_t id;
    int fd;
    uint32_t uid;
    struct buffer in, out;
    size_t sent;
    usec_t awaited_since; /* to finish its request, or to read more; NEVER if neither is due */
    bool asked;           /* its request is whole */
    bool answered;        /* `out` holds the last reply */
    struct client *next;
};

struct control_socket {
    struct control *control;
    int listener; /* or -1 */
    int epoll;
    uint64_t last_id;
    struct client *clients; /* oldest first */
    size_t count;
};

static uint8_t *make_room(struct buffer *buffer, size_t size)
{
    buffer->data = grow(buffer->data, &buffer->capacity, buffer->size + size, 1);
    return buffer->data + buffer->size;
}

static void watch(const struct control_socket *server, int operation, const struct client *client)
{
    struct epoll_event event = {
        .events = EPOLLIN | (client->out.size ? EPOLLOUT : 0),
        .data.u64 = client->id,
    };

    epoll_ctl(server->epoll, operation, client->fd, &event);
}

static void drop(struct control_socket *server, struct client *client)
{
    control_on_hangup(server->control, client->id);
    LL_DELETE(server->clients, client);
    server->count--;
    close(client->fd);
    free(client->in.data);
    free(client->out.data);
    free(client);
}

static struct client *find(const struct control_socket *server, uint64_t id)
{
    struct client *client;

    LL_SEARCH_SCALAR(server->clients, client, id, id);
    return client;
}

uint32_t control_socket_user(const struct control_socket *server, uint64_t id)
{
    const struct client *client = find(server, id);

    return client ? client->uid : NO_USER;
}

/* The client that has kept us waiting longest, or NULL if all are waiting for us. */
static struct client *slowest(const struct control_socket *server)
{
    struct client *found = NULL;

    for (struct client *client = server->clients; client; client = client->next)
        if (client->awaited_since < (found ? found->awaited_since : NEVER))
            found = client;
    return found;
}

static void admit(struct control_socket *server, usec_t now)
{
    int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct ucred peer = {.uid = NO_USER};
    struct client *client;

    if (fd < 0)
        return;
    if (server->count == CLIENTS_MAX) {
        /* Connections that never ask, or never read, must not lock the operator out. */
        if (!(client = slowest(server))) {
            close(fd);
            return;
        }
        drop(server, client);
    }
    client = xcalloc(1, sizeof(*client));
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    *client =
        (struct client){.id = ++server->last_id, .fd = fd, .uid = peer.uid, .awaited_since = now};
    LL_APPEND(server->clients, client);
    server->count++;
    watch(server, EPOLL_CTL_ADD, client);
}

/* These two return whether to keep the client. */
static bool receive(struct control_socket *server, struct client *client, usec_t now)
{
    struct buffer *in = &client->in;
    ssize_t got = recv(client->fd, make_room(in, READ_SIZE), READ_SIZE, 0);
    uint32_t size;

    if (got <= 0 || client->asked)
        return got < 0 && errno == EAGAIN;
    in->size += (size_t)got;
    if (in->size < SIZE_BYTES)
        return true;
    memcpy(&size, in->data, SIZE_BYTES);
    size = be32toh(size);
    if (size > CONTROL_REQUEST_MAX)
        return false;
    if (in->size - SIZE_BYTES >= size) {
        client->asked = true;
        client->awaited_since = NEVER;
        control_on_request(server->control, now, client->id,
                           (struct bytes){in->data + SIZE_BYTES, size});
        in->size = 0;
    }
    return true;
}

static bool transmit(const struct control_socket *server, struct client *client)
{
    struct buffer *out = &client->out;
    ssize_t sent =
        send(client->fd, out->data + client->sent, out->size - client->sent, MSG_NOSIGNAL);

    if (sent < 0)
        return errno == EAGAIN;
    client->sent += (size_t)sent;
    client->awaited_since = client->sent < out->size ? clock_now() : NEVER;
    if (client->sent < out->size)
        return true;
    client->sent = out->size = 0;
    watch(server, EPOLL_CTL_MOD, client);
    return !client->answered;
}

static void serve(struct control_socket *server, usec_t now)
{
    struct epoll_event events[16];
    int count = epoll_wait(server->epoll, events, COUNT_OF(events), 0);

    for (int i = 0; i < count; i++) {
        struct client *client = find(server, events[i].data.u64);

        if (!events[i].data.u64)
            admit(server, now);
        else if (client && (((events[i].events & ~EPOLLOUT) && !receive(server, client, now)) ||
                            (client->out.size && !transmit(server, client))))
            drop(server, client);
    }
}

static size_t buffered(const struct control_socket *server)
{
    size_t total = 0;

    for (const struct client *client = server->clients; client; client = client->next)
        total += client->in.size + client->out.size;
    return total;
}

usec_t control_socket_step(struct control_socket *server, usec_t now, bool readable)
{
    struct client *client;

    if (readable)
        serve(server, now);
    while ((client = slowest(server)) &&
           (now >= client->awaited_since + STALLED_AFTER || buffered(server) > BUFFERED_MAX))
        drop(server, client);
    return client ? client->awaited_since + STALLED_AFTER : NEVER;
}

void control_socket_reply(struct control_socket *server, uint64_t id, struct bytes message,
                          bool last)
{
    struct client *client = find(server, id);
    uint32_t size = htobe32((uint32_t)message.size);

    if (!client)
        return;
    if (!client->out.size)
        client->awaited_since = clock_now();

    uint8_t *end = make_room(&client->out, SIZE_BYTES + message.size);
    memcpy(mempcpy(end, &size, SIZE_BYTES), message.data, message.size);
    client->out.size += SIZE_BYTES + message.size;
    client->answered = last;
    watch(server, EPOLL_CTL_MOD, client);
}

void control_socket_listen(struct control_socket *server, int listener)
{
    if (server->listener >= 0)
        close(server->listener);
    server->listener = listener;
    epoll_ctl(server->epoll, EPOLL_CTL_ADD, listener, &(struct epoll_event){.events = EPOLLIN});
}

struct control_socket *control_socket_open(struct control *control)
{
    struct control_socket *server = xcalloc(1, sizeof(*server));

    *server =
        (struct control_socket){control, .listener = -1, .epoll = epoll_create1(EPOLL_CLOEXEC)};
    return server;
}

void control_socket_flush(const struct control_socket *server)
{
    for (struct client *client = server->clients; client; client = client->next)
        if (client->out.size)
            transmit(server, client);
}

int control_socket_fd(const struct control_socket *server)
{
    return server->epoll;
}

/* A socket that nobody listens at was left by a daemon that died. */
static enum listening clear_path(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat file;

    if (lstat(path, &file) < 0)
        return LISTENING;
    if (!S_ISSOCK(file.st_mode)) {
        fail_with(error, "the control socket's path, %s, is taken by another file", path);
        return LISTENING_FAILED;
    }

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int cause = connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ? errno : 0;
    close(fd);
    if (!cause || cause == EAGAIN) {
        fail_with(error, "the control socket %s is in use by another smd", path);
        return LISTENING_TAKEN;
    }
    if (cause == ECONNREFUSED)
        unlink(path);
    return LISTENING;
}

enum listening control_listener_open(struct control_listener *listener, const char *path,
                                     struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path)) {
        fail_with(error, "the control socket's path is over %zu characters: %s",
                  sizeof(address.sun_path) - 1, path);
        return LISTENING_FAILED;
    }
    memcpy(address.sun_path, path, strlen(path));
    mkdir(dirname(strdupa(path)), 0755);

    enum listening outcome = clear_path(&address, error);
    if (outcome != LISTENING)
        return outcome;

    /* Nobody can connect before listen, by when the mode is right. */
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct stat file;
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
        chmod(path, 0660) == 0 && listen(fd, SOMAXCONN) == 0 && lstat(path, &file) == 0) {
        *listener = (struct control_listener){fd, file.st_dev, file.st_ino};
        return LISTENING;
    }
    fail_with(error, "cannot create the control socket %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return LISTENING_FAILED;
}

bool control_listener_is_at(const struct control_listener *listener, const char *path)
{
    struct stat file;

    return listener->fd >= 0 && lstat(path, &file) == 0 && file.st_dev == listener->device &&
           file.st_ino == listener->inode;
}
