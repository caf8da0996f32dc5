/* Connects the logic to the disk, the port, the network and smctl, and parts them again. */
#pragma once

#include "smd/io/process.h"
#include "smd/io/start.h"

/* Takes the configuration. daemon_close follows, even after a failure. */
bool daemon_open(struct daemon *daemon, const struct flags *flags, const struct start *start,
                 struct error *error);
void daemon_close(struct daemon *daemon);
