/* The control socket's file. Each of these may block on its file system. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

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
