/* Requests that wait for their turn and replies that wait for the journal, within quotas. */
#pragma once

#include "base/guid_table.h"
#include "smd/sa/sa.h"

/* A request, wherever its bytes are. */
struct request {
    const struct sa_origin *origin;
    uint16_t client; /* the base LID of the requester's port */
    usec_t arrived;
    struct bytes mad;
};

/* A copy of a request or a reply. Whoever takes one from the backlog frees it. */
struct waiting_mad {
    struct waiting_mad *prev, *next;
    struct request request; /* points to what follows */
    struct sa_origin origin;
    uint64_t mark; /* of a reply */
    _Alignas(8) uint8_t mad[];
};

/* Starts as zeros. */
struct backlog {
    struct guid_table clients; /* by LID */
    struct client *turns;      /* those with a queue */
    struct waiting_mad *scans, *held;
    size_t queued, held_bytes;
};

void backlog_clear(struct backlog *backlog);

/* Drops every held reply, and every queued write. */
void backlog_drop_promises(struct backlog *backlog);

/* Requests. Ports take turns. False if one is past a limit, or is there already. */
bool backlog_has_queue(const struct backlog *backlog, uint16_t client);
bool backlog_queue(struct backlog *backlog, const struct request *request);
struct waiting_mad *backlog_take_queued(struct backlog *backlog);

/* Requests too long for one turn, in order of arrival. The first stays until it is finished. */
bool backlog_add_scan(struct backlog *backlog, const struct request *request);
void backlog_finish_scan(struct backlog *backlog);

/* Replies, in order of their marks. */
bool backlog_can_hold(const struct backlog *backlog, uint16_t client, size_t size);
void backlog_hold(struct backlog *backlog, const struct request *request, struct bytes reply,
                  uint64_t mark);
struct waiting_mad *backlog_take_held(struct backlog *backlog);
