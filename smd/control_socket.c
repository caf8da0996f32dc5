#include "smd/control_socket.h"

#include <endian.h>
#include <errno.h>
#include <libgen.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

#include "smd/fabric/policy.h"

#define CLIENTS_MAX 64
#define UNREAD_REPLIES_MAX ((size_t)256 << 20)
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
    bool asked;    /* its request is whole */
    bool answered; /* `out` holds the last reply */
    struct client *prev, *next;
};

struct control_socket {
    struct control *control;
    char *path; /* set once it is ours to remove */
    int listener;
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
    DL_DELETE(server->clients, client);
    server->count--;
    close(client->fd);
    free(client->in.data);
    free(client->out.data);
    free(client);
}

static struct client *find(const struct control_socket *server, uint64_t id)
{
    struct client *client;

    DL_SEARCH_SCALAR(server->clients, client, id, id);
    return client;
}

static uint32_t user_at(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0
               ? peer.uid
               : NO_USER;
}

uint32_t control_socket_user(const struct control_socket *server, uint64_t id)
{
    const struct client *client = find(server, id);

    return client ? client->uid : NO_USER;
}

static void admit(struct control_socket *server)
{
    int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct client *client;

    if (fd < 0)
        return;
    if (server->count == CLIENTS_MAX) {
        /* Connections that never ask must not lock the operator out. */
        DL_SEARCH_SCALAR(server->clients, client, asked, false);
        if (!client) {
            close(fd);
            return;
        }
        drop(server, client);
    }
    client = xcalloc(1, sizeof(*client));
    client->id = ++server->last_id;
    client->fd = fd;
    client->uid = user_at(fd);
    DL_APPEND(server->clients, client);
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
        control_on_request(server->control, now, client->id,
                           (struct bytes){in->data + SIZE_BYTES, size});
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
    if (client->sent < out->size)
        return true;
    client->sent = out->size = 0;
    watch(server, EPOLL_CTL_MOD, client);
    return !client->answered;
}

void control_socket_serve(struct control_socket *server, usec_t now)
{
    struct epoll_event events[16];
    int count = epoll_wait(server->epoll, events, COUNT_OF(events), 0);

    for (int i = 0; i < count; i++) {
        struct client *client = find(server, events[i].data.u64);

        if (!events[i].data.u64)
            admit(server);
        else if (client && (((events[i].events & ~EPOLLOUT) && !receive(server, client, now)) ||
                            (client->out.size && !transmit(server, client))))
            drop(server, client);
    }
}

void control_socket_reply(struct control_socket *server, uint64_t id, struct bytes message,
                          bool last)
{
    struct client *client = find(server, id);
    uint32_t size = htobe32((uint32_t)message.size);

    if (!client)
        return;
    if (client->out.size > UNREAD_REPLIES_MAX) {
        shutdown(client->fd, SHUT_RDWR);
        return;
    }
    uint8_t *end = make_room(&client->out, SIZE_BYTES + message.size);
    memcpy(mempcpy(end, &size, SIZE_BYTES), message.data, message.size);
    client->out.size += SIZE_BYTES + message.size;
    client->answered = last;
    watch(server, EPOLL_CTL_MOD, client);
}

/* A socket that nobody listens at was left by a daemon that died. */
static bool clear_path(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat file;

    if (lstat(path, &file) < 0)
        return true;
    if (!S_ISSOCK(file.st_mode))
        return fail_with(error, "the control socket's path, %s, is taken by another file", path);

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int cause = connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ? errno : 0;
    close(fd);
    if (!cause || cause == EAGAIN)
        return fail_with(error, "the control socket %s is in use by another smd", path);
    if (cause == ECONNREFUSED)
        unlink(path);
    return true;
}

static bool start_listening(struct control_socket *server, const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path))
        return fail_with(error, "the control socket's path is over %zu characters: %s",
                         sizeof(address.sun_path) - 1, path);
    memcpy(address.sun_path, path, strlen(path));
    mkdir(dirname(strdupa(path)), 0755);
    if (!clear_path(&address, error))
        return false;

    /* Nobody can connect before listen, by when the mode is right. */
    if (bind(server->listener, (const struct sockaddr *)&address, sizeof(address)) == 0)
        server->path = xstrdup(path);
    if (!server->path || chmod(path, 0660) < 0 || listen(server->listener, CLIENTS_MAX) < 0 ||
        epoll_ctl(server->epoll, EPOLL_CTL_ADD, server->listener,
                  &(struct epoll_event){.events = EPOLLIN}) < 0)
        return fail_with(error, "cannot create the control socket %s: %s", path, strerror(errno));
    return true;
}

struct control_socket *control_socket_open(const char *path, struct control *control,
                                           struct error *error)
{
    struct control_socket *server = xcalloc(1, sizeof(*server));

    server->control = control;
    server->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    server->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (start_listening(server, path, error))
        return server;
    control_socket_close(server);
    return NULL;
}

void control_socket_close(struct control_socket *server)
{
    if (!server)
        return;
    while (server->clients) {
        if (server->clients->out.size)
            transmit(server, server->clients);
        drop(server, server->clients);
    }
    if (server->path)
        unlink(server->path);
    close(server->listener);
    close(server->epoll);
    free(server->path);
    free(server);
}

int control_socket_fd(const struct control_socket *server)
{
    return server->epoll;
}
