/* The Unix socket that smctl connects to. It frames messages, and never blocks. */
#pragma once

#include "smd/control/control.h"

/* Returns NULL, with an error, if the path cannot be used or another daemon answers there. */
struct control_socket *control_socket_open(const char *path, struct control *control,
                                           struct error *error);
void control_socket_close(struct control_socket *server);

/* Readable when control_socket_serve has work. */
int control_socket_fd(const struct control_socket *server);
void control_socket_serve(struct control_socket *server, usec_t now);

/* As struct control_env's. */
uint32_t control_socket_user(const struct control_socket *server, uint64_t id);
void control_socket_reply(struct control_socket *server, uint64_t id, struct bytes message,
                          bool last);
