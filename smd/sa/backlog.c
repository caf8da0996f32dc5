#include "smd/sa/backlog.h"

#include <utlist.h>

#include "smd/sa/quotas.h"

/* A port that has had something in the backlog. There is at most one for each LID. */
struct client {
    struct waiting_mad *queue;
    size_t queued, held, scans;
    uint64_t scan_tids[SCANS_PER_PORT_MAX]; /* oldest first */
    struct client *prev, *next;             /* among those with a queue */
};

static struct client *need_client(struct backlog *backlog, uint16_t lid)
{
    struct client *client = guid_table_find(&backlog->clients, lid);

    if (!client) {
        client = xcalloc(1, sizeof(*client));
        guid_table_add(&backlog->clients, lid, client);
    }
    return client;
}

static struct waiting_mad *copy_mad(const struct request *request, struct bytes mad)
{
    struct waiting_mad *waiting = xcalloc(1, sizeof(*waiting) + mad.size);

    waiting->origin = *request->origin;
    waiting->request = (struct request){
        &waiting->origin, request->client, request->arrived, {waiting->mad, mad.size}};
    memcpy(waiting->mad, mad.data, mad.size);
    return waiting;
}

void backlog_clear(struct backlog *backlog)
{
    while (backlog->held)
        free(backlog_take_held(backlog));
    while (backlog->turns)
        free(backlog_take_queued(backlog));
    while (backlog->scans)
        backlog_finish_scan(backlog);
    guid_table_free_all(&backlog->clients);
}

bool backlog_has_queue(const struct backlog *backlog, uint16_t client)
{
    const struct client *found = backlog->turns ? guid_table_find(&backlog->clients, client) : NULL;

    return found && found->queued;
}

static void enqueue(struct backlog *backlog, struct client *client, struct waiting_mad *waiting)
{
    if (!client->queued++)
        DL_APPEND(backlog->turns, client);
    DL_APPEND(client->queue, waiting);
    backlog->queued++;
}

bool backlog_queue(struct backlog *backlog, const struct request *request)
{
    struct client *client = need_client(backlog, request->client);

    if (client->queued >= (backlog->queued < QUEUED_MAX ? QUEUED_PER_PORT_MAX : 1))
        return false;
    for (const struct waiting_mad *waiting = client->queue; waiting; waiting = waiting->next)
        if (memcmp(waiting->mad, request->mad.data, MAD_HEADER_SIZE) == 0)
            return false;
    enqueue(backlog, client, copy_mad(request, request->mad));
    return true;
}

struct waiting_mad *backlog_take_queued(struct backlog *backlog)
{
    struct client *client = backlog->turns;
    if (!client)
        return NULL;

    struct waiting_mad *waiting = client->queue;
    DL_DELETE(client->queue, waiting);
    DL_DELETE(backlog->turns, client);
    if (--client->queued)
        DL_APPEND(backlog->turns, client);
    backlog->queued--;
    return waiting;
}

void backlog_drop_promises(struct backlog *backlog)
{
    struct waiting_mad *reads = NULL, *waiting, *next;

    while (backlog->held)
        free(backlog_take_held(backlog));
    while ((waiting = backlog_take_queued(backlog))) {
        if (sa_is_write(waiting->mad))
            free(waiting);
        else
            DL_APPEND(reads, waiting);
    }
    DL_FOREACH_SAFE (reads, waiting, next)
        enqueue(backlog, need_client(backlog, waiting->request.client), waiting);
}

bool backlog_add_scan(struct backlog *backlog, const struct request *request)
{
    struct client *client = need_client(backlog, request->client);
    uint64_t tid = ib_get(request->mad.data, MAD_TID);

    if (client->scans == SCANS_PER_PORT_MAX)
        return false;
    for (size_t i = 0; i < client->scans; i++)
        if (client->scan_tids[i] == tid)
            return false;

    struct waiting_mad *waiting = copy_mad(request, request->mad);
    client->scan_tids[client->scans++] = tid;
    DL_APPEND(backlog->scans, waiting);
    return true;
}

void backlog_finish_scan(struct backlog *backlog)
{
    struct waiting_mad *waiting = backlog->scans;
    struct client *client = need_client(backlog, waiting->request.client);

    DL_DELETE(backlog->scans, waiting);
    free(waiting);
    memmove(client->scan_tids, client->scan_tids + 1, --client->scans * sizeof(uint64_t));
}

bool backlog_can_hold(const struct backlog *backlog, uint16_t client, size_t size)
{
    const struct client *found = guid_table_find(&backlog->clients, client);
    size_t held = found ? found->held : 0;

    /* However full it is, every port has room for one plain reply. */
    return (held == 0 && size <= MAD_SIZE) ||
           (held < HELD_PER_PORT_MAX && backlog->held_bytes + size <= HELD_BYTES_MAX);
}

void backlog_hold(struct backlog *backlog, const struct request *request, struct bytes reply,
                  uint64_t mark)
{
    struct waiting_mad *waiting = copy_mad(request, reply);

    waiting->mark = mark;
    DL_APPEND(backlog->held, waiting);
    need_client(backlog, request->client)->held++;
    backlog->held_bytes += reply.size;
}

struct waiting_mad *backlog_take_held(struct backlog *backlog)
{
    struct waiting_mad *waiting = backlog->held;

    DL_DELETE(backlog->held, waiting);
    backlog->held_bytes -= waiting->request.mad.size;
    need_client(backlog, waiting->request.client)->held--;
    return waiting;
}
