#include "smd/io/transport/socket.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <zmq.h>

#define CURVE_OVERHEAD 33
#define COMPLAINT_INTERVAL (60 * SECOND)

bool may_complain(usec_t *next, usec_t now)
{
    if (now < *next)
        return false;
    *next = now + COMPLAINT_INTERVAL;
    return true;
}

void socket_set(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof(value));
}

static int descriptor_of(void *socket)
{
    int fd = -1;

    zmq_getsockopt(socket, ZMQ_FD, &fd, &(size_t){sizeof(fd)});
    return fd;
}

void network_watch(const struct network *network, void *socket)
{
    epoll_ctl(network->epoll, EPOLL_CTL_ADD, descriptor_of(socket),
              &(struct epoll_event){.events = EPOLLIN});
}

bool watched_open(struct watched_socket *watched, struct network *network, int type, int events)
{
    char name[48];

    snprintf(name, sizeof(name), "inproc://monitor-%" PRIu64, network->monitors_made++);
    watched->socket = zmq_socket(network->zmq, type);
    watched->monitor = zmq_socket(network->zmq, ZMQ_PAIR);
    if (!watched->socket || !watched->monitor ||
        zmq_socket_monitor(watched->socket, name, events) < 0 ||
        zmq_connect(watched->monitor, name) < 0) {
        watched_close(watched, network);
        return false;
    }
    int64_t size_max = PEER_MESSAGE_MAX + CURVE_OVERHEAD;
    zmq_setsockopt(watched->socket, ZMQ_MAXMSGSIZE, &size_max, sizeof(size_max));
    socket_set(watched->socket, ZMQ_LINGER, 0);
    socket_set(watched->socket, ZMQ_IPV6, network->self.storage.ss_family == AF_INET6);
    socket_set(watched->socket, ZMQ_TCP_MAXRT, UNANSWERED_MS);
    socket_set(watched->socket, ZMQ_TCP_KEEPALIVE, 1);
    socket_set(watched->socket, ZMQ_TCP_KEEPALIVE_IDLE, 1);
    socket_set(watched->socket, ZMQ_TCP_KEEPALIVE_INTVL, 1);
    network_watch(network, watched->monitor);
    return true;
}

void watched_close(struct watched_socket *watched, const struct network *network)
{
    if (watched->socket) {
        /* First, or ZeroMQ's thread would block on an event that nobody is left to read. */
        zmq_socket_monitor(watched->socket, NULL, 0);
        zmq_close(watched->socket);
    }
    if (watched->monitor) {
        epoll_ctl(network->epoll, EPOLL_CTL_DEL, descriptor_of(watched->monitor), NULL);
        zmq_close(watched->monitor);
    }
    *watched = (struct watched_socket){0};
}

bool watched_next_event(const struct watched_socket *watched, uint16_t *event, uint32_t *value)
{
    uint8_t frame[sizeof(*event) + sizeof(*value)], endpoint;

    if (!watched->monitor || zmq_recv(watched->monitor, frame, sizeof(frame), ZMQ_DONTWAIT) < 0)
        return false;
    zmq_recv(watched->monitor, &endpoint, sizeof(endpoint), ZMQ_DONTWAIT);
    memcpy(event, frame, sizeof(*event));
    memcpy(value, frame + sizeof(*event), sizeof(*value));
    return true;
}
