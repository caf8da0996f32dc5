/* Requests that wait for their turn and replies that wait for the journal, within quotas. */
#pragma once

#include "smd/sa/sa.h"

/* A copy of a request or a reply. Whoever takes one from the backlog frees it. */
struct waiting_mad {
    struct waiting_mad *prev, *next;
    struct sa_origin origin;
    uint16_t client; /* the base LID of the requester's port */
    usec_t arrived;
    uint64_t mark; /* of a reply */
    size_t size;
    _Alignas(8) uint8_t mad[];
};

/* A request, wherever its bytes are. */
struct request {
    const struct sa_origin *origin;
    uint16_t client;
    usec_t arrived;
    struct bytes mad;
};

static inline struct request request_in(const struct waiting_mad *waiting)
{
    return (struct request){
        &waiting->origin, waiting->client, waiting->arrived, {waiting->mad, waiting->size}};
}

struct backlog *backlog_new(void);
void backlog_free(struct backlog *backlog);
bool backlog_is_empty(const struct backlog *backlog);

/* Drops every held reply, and every queued write. */
void backlog_drop_promises(struct backlog *backlog);

/* Requests. Ports take turns. False if one is past a limit, or is there already. */
bool backlog_has_queue(const struct backlog *backlog, uint16_t client);
bool backlog_queue(struct backlog *backlog, const struct request *request);
struct waiting_mad *backlog_take_queued(struct backlog *backlog);

/* Requests too long for one turn, in order of arrival. The first stays until it is finished. */
bool backlog_add_scan(struct backlog *backlog, const struct request *request);
const struct waiting_mad *backlog_first_scan(const struct backlog *backlog);
void backlog_finish_scan(struct backlog *backlog);

/* Replies, in order of their marks. */
bool backlog_can_hold(const struct backlog *backlog, uint16_t client, size_t size);
void backlog_hold(struct backlog *backlog, const struct request *request, struct bytes reply,
                  uint64_t mark);
const struct waiting_mad *backlog_first_held(const struct backlog *backlog);
struct waiting_mad *backlog_take_held(struct backlog *backlog);
