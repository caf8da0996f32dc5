/* Takes requests in, shares the time between them, and lets replies out. */
#include "smd/sa/sa.h"

#include "base/activity.h"
#include "smd/sa/dispatch.h"
#include "smd/sa/quotas.h"
#include "smd/sa/state.h"

/*
 * New requests, queued ones, held replies and the long query each get a slice in every step, so
 * none can starve the others. A query that needs more than this is a long one.
 */
#define QUICK_QUERY 250

/* No client is still waiting after this. */
#define REQUEST_AGE_MAX (30 * SECOND)

static void on_change(void *context, uint8_t table, const uint8_t *key UNUSED, bool erased UNUSED)
{
    struct sa *sa = context;

    sa->directory_is_stale = sa->directory_is_stale || access_depends_on(table);
}

struct sa *sa_new(const struct sa_env *env)
{
    struct sa *sa = xcalloc(1, sizeof(*sa));

    sa->env = *env;
    sa->fabric = env->sm->fabric;
    sa->directory.fabric = sa->fabric;
    sa->watcher = (struct fabric_watcher){.context = sa, .changed = on_change};
    fabric_watch(sa->fabric, &sa->watcher);
    return sa;
}

static void end_scan(struct sa *sa)
{
    query_end(sa->scan);
    free(sa->scan);
    sa->scan = NULL;
    backlog_finish_scan(&sa->backlog);
}

void sa_free(struct sa *sa)
{
    if (!sa)
        return;
    fabric_unwatch(sa->fabric, &sa->watcher);
    if (sa->scan)
        end_scan(sa);
    backlog_clear(&sa->backlog);
    directory_clear(&sa->directory);
    free(sa);
}

void sa_stop(struct sa *sa)
{
    /* What the long query has gathered so far may never be committed. */
    if (sa->scan && sa->scan->reveals_promise)
        end_scan(sa);
    backlog_drop_promises(&sa->backlog);
}

bool sa_is_drained(const struct sa *sa)
{
    return !sa->backlog.turns && !sa->backlog.scans && !sa->backlog.held;
}

const struct sa_statistics *sa_statistics(const struct sa *sa)
{
    return &sa->statistics;
}

static void send_reply(struct sa *sa, usec_t now, const struct request *request, struct bytes reply)
{
    struct sa_statistics *statistics = &sa->statistics;
    uint64_t status = ib_get(reply.data, MAD_STATUS);
    usec_t latency = now - request->arrived;
    size_t bucket = 0;

    for (usec_t bound = MSEC; latency > bound && bucket + 1 < SA_LATENCY_BUCKETS; bound *= 10)
        bucket++;
    statistics->latency_buckets[bucket]++;
    statistics->latency_total += latency;
    statistics->answered++;
    statistics->refused += status != SA_OK && status != SA_NO_RECORDS;
    sa->env.reply(sa->env.context, request->origin, reply.data, reply.size);
}

static void conclude(struct sa *sa, const struct request *request, struct query *query,
                     uint16_t status)
{
    const struct journal *journal = &sa->fabric->journal;
    struct bytes reply = query_answer(query, status);

    if (query->overflowed)
        query_refuse(query, SA_NO_RESOURCES, "too many records for one table");
    if (query->reveals_promise) {
        uint64_t mark = journal_mark(journal);

        if (!journal_committed(journal, mark) || sa->backlog.held) {
            if (backlog_can_hold(&sa->backlog, request->client, reply.size))
                backlog_hold(&sa->backlog, request, reply, mark);
            else
                sa->statistics.dropped++;
            return;
        }
    }
    send_reply(sa, query->now, request, reply);
}

/* Runs a query for a while. Returns false if it has more to do. */
static bool advance(struct sa *sa, usec_t now, const struct request *request,
                    const struct endport *requester, struct query *query, struct slice *slice)
{
    bool is_write = sa_is_write(request->mad.data);

    ACTIVITY("an SA request", .attribute = (uint16_t)ib_get(request->mad.data, MAD_ATTRIBUTE),
             .lid = request->client);
    query->now = now;
    query->slice = slice;
    if (!requester || now - request->arrived > REQUEST_AGE_MAX ||
        (is_write && !backlog_can_hold(&sa->backlog, request->client, MAD_SIZE))) {
        sa->statistics.dropped++;
        return true;
    }

    query->requester = requester;
    uint16_t status = query_dispatch(query);
    if (status != QUERY_PAUSED)
        conclude(sa, request, query, status);
    return status != QUERY_PAUSED;
}

/* A virtual function may share its port's LID, so only the GRH says who asks. */
static const struct endport *requester_of(struct sa *sa, const struct sa_origin *origin)
{
    const struct mad_address *from = &origin->address;

    if (sa->directory_is_stale)
        directory_clear(&sa->directory);
    sa->directory_is_stale = false;

    const struct endport *port = directory_by_lid(&sa->directory, from->lid);
    const struct endport *named =
        port && from->has_grh ? directory_by_gid(&sa->directory, from->gid) : NULL;
    return named && named->port == port->port && endport_has_lid(named, from->lid) ? named : port;
}

static void start(struct sa *sa, struct query *query, const struct request *request)
{
    query_start(query, sa, sa_record_of((uint16_t)ib_get(request->mad.data, MAD_ATTRIBUTE)),
                &request->origin->address, request->mad);
}

/* A long query starts again when its time comes, so that only one holds a large answer. */
static void serve(struct sa *sa, usec_t now, const struct request *request,
                  const struct endport *requester)
{
    struct query query;

    start(sa, &query, request);
    if (!advance(sa, now, request, requester, &query, &(struct slice){.length = QUICK_QUERY}) &&
        !backlog_add_scan(&sa->backlog, request))
        sa->statistics.dropped++;
    query_end(&query);
}

static bool has_acceptable_key(struct sa *sa, usec_t now, const uint8_t *mad,
                               const struct endport *requester)
{
    const struct policy *policy = sa->fabric->policy;
    uint64_t key = ib_get(mad, SA_KEY);

    if (key == 0 || key == policy->sa_key)
        return true;
    log_limited(&sa->key_log, now, LEVEL_WARNING, "ignored a request from %s: its SA_Key is wrong",
                port_name(policy, requester->port).text);
    return false;
}

/* The GRH also says where replies go. A router passes on the packets of other subnets' ports. */
static bool has_honest_source(struct sa *sa, usec_t now, const struct mad_address *from,
                              const struct endport *requester)
{
    const struct fabric *fabric = sa->fabric;

    if (!from->has_grh || !fabric->policy->sa_check_sgid_spoofing ||
        (gid_is_local(fabric, from->gid) ? requester->guid == ib_get(from->gid, GID_GUID)
                                         : requester->port->node->type == NODE_ROUTER))
        return true;
    log_limited(&sa->spoof_log, now, LEVEL_WARNING,
                "ignored a request from %s: its source GID is not that port's, but %s",
                port_name(fabric->policy, requester->port).text, gid_text(from->gid).text);
    return false;
}

void sa_request(struct sa *sa, usec_t now, const struct sa_origin *origin, const uint8_t *mad,
                size_t size)
{
    const struct endport *requester = requester_of(sa, origin);

    sa->statistics.requests++;
    if (size < SA_HEADER_SIZE || !requester || ib_get(mad, MAD_CLASS) != CLASS_SA ||
        ib_get(mad, MAD_METHOD) & METHOD_RESPONSE || (sa_is_write(mad) && !sa->env.sm->leading) ||
        !has_acceptable_key(sa, now, mad, requester) ||
        !has_honest_source(sa, now, &origin->address, requester)) {
        sa->statistics.dropped++;
        return;
    }

    struct request request = {origin, requester->lid, now, {mad, MIN(size, REQUEST_SIZE_MAX)}};
    if (!backlog_has_queue(&sa->backlog, request.client) && slice_has_time(&sa->intake))
        serve(sa, now, &request, requester);
    else if (!backlog_queue(&sa->backlog, &request))
        sa->statistics.dropped++;
}

/* These three return whether they ran out of time. */

static bool serve_queues(struct sa *sa, usec_t now)
{
    struct slice slice = {0};

    while (sa->backlog.turns && slice_has_time(&slice)) {
        struct waiting_mad *waiting = backlog_take_queued(&sa->backlog);

        serve(sa, now, &waiting->request, requester_of(sa, &waiting->origin));
        free(waiting);
    }
    return slice.over;
}

static bool serve_scans(struct sa *sa, usec_t now)
{
    struct slice slice = {0};

    while (sa->backlog.scans) {
        const struct request *request = &sa->backlog.scans->request;

        if (!sa->scan) {
            sa->scan = xcalloc(1, sizeof(*sa->scan));
            start(sa, sa->scan, request);
        }
        if (!advance(sa, now, request, requester_of(sa, request->origin), sa->scan, &slice))
            return true;
        end_scan(sa);
        if (!slice_has_time(&slice))
            return true;
    }
    return false;
}

static bool release_replies(struct sa *sa, usec_t now)
{
    struct slice slice = {0};

    while (sa->backlog.held && journal_committed(&sa->fabric->journal, sa->backlog.held->mark) &&
           slice_has_time(&slice)) {
        struct waiting_mad *waiting = backlog_take_held(&sa->backlog);

        send_reply(sa, now, &waiting->request, waiting->request.mad);
        free(waiting);
    }
    return slice.over;
}

usec_t sa_step(struct sa *sa, usec_t now)
{
    bool busy = serve_queues(sa, now);

    sa->intake = (struct slice){0};
    busy |= serve_scans(sa, now);
    busy |= release_replies(sa, now);
    return busy ? now : NEVER;
}
