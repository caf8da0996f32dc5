/* The Unix socket that smctl connects to. It frames messages, and never blocks. */
#pragma once

#include <sys/types.h>

#include "smd/control/control.h"

struct control_socket *control_socket_open(struct control *control);

/* Before the process ends: sends as much of the last replies as goes without waiting. */
void control_socket_flush(const struct control_socket *server);

/* Takes the listening socket, in place of any earlier one. */
void control_socket_listen(struct control_socket *server, int listener);

/* Readable when control_socket_step has work. */
int control_socket_fd(const struct control_socket *server);

/* Returns when it next needs a call, readable or not. */
usec_t control_socket_step(struct control_socket *server, usec_t now, bool readable);

/* As struct control_env's. */
uint32_t control_socket_user(const struct control_socket *server, uint64_t id);
void control_socket_reply(struct control_socket *server, uint64_t id, struct bytes message,
                          bool last);

/* The socket's file. The functions for it may block on its file system. */
struct control_listener {
    int fd; /* or -1; the caller closes it */
    dev_t device;
    ino_t inode;
};

enum listening {
    LISTENING,
    LISTENING_FAILED,
    LISTENING_TAKEN, /* by another smd */
};

/* A failure leaves `listener` as it was. */
enum listening control_listener_open(struct control_listener *listener, const char *path,
                                     struct error *error);

/* Whether the path still leads to it. */
bool control_listener_is_at(const struct control_listener *listener, const char *path);
