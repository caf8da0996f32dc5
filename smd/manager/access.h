/* What commands and features may ask of a node's manager. */
#pragma once

#include "smd/core/fabric.h"
#include "smd/elect/status.h"

struct manager;

void manager_status(const struct manager *manager, usec_t now, struct manager_status *status);
struct fabric *manager_fabric(const struct manager *manager);
struct sm *manager_sm(const struct manager *manager); /* NULL without a port */

/* While true, the fabric is part of one state and part of another: answer nothing from it. */
bool manager_is_installing(const struct manager *manager);

/* Whether this node is master, and may call fabric_put now. */
bool manager_may_write(const struct manager *manager);

/* A drained node follows, but does not stand while another can; a drained master hands over. */
void manager_set_drained(struct manager *manager, bool drained);

/* What a message between members is for. These numbers are part of the protocol. */
enum channel {
    CHANNEL_COMMAND = 1,
    CHANNEL_SA_WRITE = 2,
    CHANNEL_SA_ANSWER = 3,
    CHANNEL_CHUNKS_WANTED = 4,
    CHANNEL_CHUNKS = 5,
    CHANNEL_COUNTERS = 6,
};

/* The message travels beside the log, and may be lost. */
void manager_send(struct manager *manager, const char *member, enum channel channel,
                  const ProtobufCMessage *message);

/* Takes what arrives on CHANNEL_COMMAND. */
typedef void manager_command_handler(void *context, usec_t now, const char *from,
                                     struct bytes message);
void manager_set_command_handler(struct manager *manager, manager_command_handler *handler,
                                 void *context);
