/* Takes requests in, shares the time between them, and lets replies out. */
#include "smd/sa/sa.h"
#include "base/activity.h"

#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/features/aliases/aliases.h"
#include "smd/features/multicast/renewals.h"
#include "smd/features/multicast/upkeep.h"
#include "smd/features/paths/walker.h"
#include "smd/features/reports/reporter.h"
#include "smd/features/reports/subscriptions.h"
#include "smd/sa/backlog.h"
#include "smd/sa/directory.h"
#include "smd/sa/handlers.h"
#include "smd/sa/quotas.h"

/*
 * New requests, queued ones, held replies and the long query each get a slice in every step, so
 * none can starve the others. A query that needs more than this is a long one.
 */
#define QUICK_QUERY 250

#define REQUEST_SIZE_MAX                                                                           \
    (SA_HEADER_SIZE + MULTIPATH_RECORD_SIZE + 2 * MULTIPATH_GIDS_MAX * GID_SIZE)
/* No client is still waiting after this. */
#define REQUEST_AGE_MAX (30 * SECOND)

static void on_change(void *context, uint8_t table, const uint8_t *key UNUSED, bool erased UNUSED)
{
    struct sa *sa = context;

    if (table == TABLE_NODES || table == TABLE_POLICY || table == TABLE_CLUSTER_NODES)
        directory_forget(sa->directory);
    if (table == TABLE_POLICY)
        upkeep_policy_changed(sa->upkeep);
}

struct sa *sa_new(const struct sa_env *env)
{
    struct sa *sa = xcalloc(1, sizeof(*sa));

    sa->env = *env;
    sa->directory = directory_new(env->fabric);
    sa->walker = walker_new(env->fabric);
    sa->backlog = backlog_new();
    sa->reporter = reporter_new(sa);
    sa->upkeep = upkeep_new(sa);
    sa->renewals = renewals_new(sa);
    sa->watcher = (struct fabric_watcher){.context = sa, .changed = on_change};
    fabric_watch(env->fabric, &sa->watcher);
    return sa;
}

static void end_scan(struct sa *sa)
{
    query_end(sa->scan);
    free(sa->scan);
    sa->scan = NULL;
    backlog_finish_scan(sa->backlog);
}

void sa_free(struct sa *sa)
{
    if (!sa)
        return;
    fabric_unwatch(sa->env.fabric, &sa->watcher);
    if (sa->scan)
        end_scan(sa);
    for (size_t i = 0; i < REFUSALS_KEPT; i++)
        free(sa->refusals[i].why);
    renewals_free(sa->renewals);
    upkeep_free(sa->upkeep);
    reporter_free(sa->reporter);
    backlog_free(sa->backlog);
    walker_free(sa->walker);
    directory_free(sa->directory);
    free(sa);
}

void sa_lead(struct sa *sa)
{
    sa->leading = true;
    reporter_reset(sa->reporter);
    upkeep_start(sa->upkeep);
}

void sa_stop(struct sa *sa)
{
    sa->leading = false;
    /* What it has gathered so far may never be committed. */
    if (sa->scan && request_reveals_promise(sa->scan->request))
        end_scan(sa);
    backlog_drop_promises(sa->backlog);
    renewals_forget(sa->renewals);
}

void sa_peer_joined(struct sa *sa)
{
    upkeep_restate_leases(sa->upkeep);
}

bool sa_is_write(const uint8_t *mad)
{
    return ib_get(mad, MAD_METHOD) == METHOD_SET || ib_get(mad, MAD_METHOD) == METHOD_DELETE;
}

bool sa_is_drained(const struct sa *sa)
{
    return backlog_is_empty(sa->backlog);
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
    const struct journal *journal = &sa->env.fabric->journal;
    struct bytes reply = query_answer(query, status);

    if (query->overflowed)
        query_over_limit(query, "records for one table");
    if (request_reveals_promise(request->mad)) {
        uint64_t mark = journal_mark(journal);

        if (!journal_committed(journal, mark) || backlog_first_held(sa->backlog)) {
            if (backlog_can_hold(sa->backlog, request->client, reply.size))
                backlog_hold(sa->backlog, request, reply, mark);
            else
                sa->statistics.dropped++;
            return;
        }
    }
    send_reply(sa, query->now, request, reply);
}

/* Runs a query for a while. Returns false if it has more to do. */
static bool advance(struct sa *sa, usec_t now, const struct request *request,
                    const struct endpoint *requester, struct query *query, struct slice *slice)
{
    bool is_write = sa_is_write(request->mad.data);

    ACTIVITY("an SA request", .attribute = (uint16_t)ib_get(request->mad.data, MAD_ATTRIBUTE),
             .lid = request->client);
    query->now = now;
    query->slice = slice;
    if (!requester || now - request->arrived > REQUEST_AGE_MAX ||
        (is_write && !backlog_can_hold(sa->backlog, request->client, MAD_SIZE))) {
        sa->statistics.dropped++;
        return true;
    }

    query->requester = requester->terminal.port;
    query->asker = requester;
    uint16_t status = query_dispatch(query);
    if (status != QUERY_PAUSED)
        conclude(sa, request, query, status);
    return status != QUERY_PAUSED;
}

static const struct endpoint *requester_of(const struct sa *sa, const struct sa_origin *origin)
{
    return directory_by_lid(sa->directory, origin->address.lid);
}

/* A long query starts again when its time comes, so that only one holds a large answer. */
static void serve(struct sa *sa, usec_t now, const struct request *request,
                  const struct endpoint *requester)
{
    struct query query;

    query_start(&query, sa, &request->origin->address, request->mad);
    if (!advance(sa, now, request, requester, &query, &(struct slice){.length = QUICK_QUERY}) &&
        !backlog_add_scan(sa->backlog, request))
        sa->statistics.dropped++;
    query_end(&query);
}

static bool has_acceptable_key(struct sa *sa, usec_t now, const uint8_t *mad,
                               const struct endpoint *requester)
{
    const struct policy *policy = sa->env.fabric->policy;
    uint64_t key = ib_get(mad, SA_KEY);

    if (key == 0 || key == policy->sa_key)
        return true;
    log_limited(&sa->key_log, now, LEVEL_WARNING, "ignored a request from %s: its SA_Key is wrong",
                port_name(policy, requester->terminal.port).text);
    return false;
}

/* A virtual function shares its port's LID, so only the GRH says who asks, and where replies go. */
static bool has_honest_source(struct sa *sa, usec_t now, const struct mad_address *from,
                              const struct endpoint *requester)
{
    const struct fabric *fabric = sa->env.fabric;

    if (!from->has_grh || !fabric->policy->sa_check_sgid_spoofing ||
        port_may_send_as(fabric, requester->terminal.port, from->gid))
        return true;
    log_limited(&sa->spoof_log, now, LEVEL_WARNING,
                "ignored a request from %s: its source GID is not that port's, but %s",
                port_name(fabric->policy, requester->terminal.port).text, gid_text(from->gid).text);
    return false;
}

void sa_request(struct sa *sa, usec_t now, const struct sa_origin *origin, const uint8_t *mad,
                size_t size)
{

    const struct endpoint *requester = requester_of(sa, origin);
    sa->statistics.requests++;
    if (size < SA_HEADER_SIZE || !requester || ib_get(mad, MAD_CLASS) != CLASS_SA ||
        ib_get(mad, MAD_METHOD) & METHOD_RESPONSE || (sa_is_write(mad) && !sa->leading) ||
        !has_acceptable_key(sa, now, mad, requester) ||
        !has_honest_source(sa, now, &origin->address, requester)) {
        sa->statistics.dropped++;
        return;
    }

    struct request request = {
        origin, requester->terminal.lid, now, {mad, MIN(size, REQUEST_SIZE_MAX)}};
    if (!backlog_has_queue(sa->backlog, request.client) && slice_has_time(&sa->intake))
        serve(sa, now, &request, requester);
    else if (!backlog_queue(sa->backlog, &request))
        sa->statistics.dropped++;
}

void sa_response(struct sa *sa, usec_t now UNUSED, const struct mad_in *mad)
{
    if (sa->leading)
        reporter_response(sa->reporter, mad);
}

static void announce_gids(struct sa *sa, uint64_t port_guid, uint16_t trap, struct pkeys pkeys)
{
    const struct fabric *fabric = sa->env.fabric;
    const struct alias *alias = NULL;
    uint8_t gid[GID_SIZE] = {0};

    do {
        gid_make(gid, fabric->policy->subnet_prefix, alias ? alias->guid : port_guid);
        reporter_announce(sa->reporter, trap, gid, pkeys);
    } while ((alias = aliases_next(fabric, port_guid, alias)));
}

static void announce_port(struct sa *sa, uint64_t port_guid, uint16_t trap)
{
    const struct fabric *fabric = sa->env.fabric;
    const struct port *port = topology_port(fabric->topology, port_guid);
    struct pkey_set room;

    if (subscriptions_may_want(fabric, trap))
        announce_gids(sa, port_guid, trap,
                      port ? pkeys_of(fabric, port, &room)
                           : pkeys_granted(fabric, port_guid, &room));
}

void sa_port_changed(struct sa *sa, uint64_t port_guid, bool in_service)
{
    if (!sa->leading)
        return;
    if (!in_service)
        upkeep_port_left(sa->upkeep, port_guid);
    announce_port(sa, port_guid, in_service ? TRAP_GID_IN_SERVICE : TRAP_GID_OUT_OF_SERVICE);
}

void sa_port_is_told_to_reregister(struct sa *sa, uint64_t port_guid)
{
    if (sa->leading)
        renewals_expect(sa->renewals, port_guid);
}

void sa_port_has_heard(struct sa *sa, usec_t now, uint64_t port_guid)
{
    if (sa->leading)
        renewals_start(sa->renewals, now, port_guid);
}

bool sa_port_is_renewing(const struct sa *sa, uint64_t port_guid)
{
    return renewals_are_awaited(sa->renewals, port_guid);
}

void sa_trap(struct sa *sa, uint16_t source_lid, const uint8_t *notice)
{
    if (sa->leading)
        reporter_forward(sa->reporter, source_lid, notice);
}

/* These three return whether they ran out of time. */

static bool serve_queues(struct sa *sa, usec_t now)
{
    struct slice slice = {0};

    while (!backlog_is_empty(sa->backlog) && slice_has_time(&slice)) {
        struct parcel *parcel = backlog_take_queued(sa->backlog);
        if (!parcel)
            return false;

        struct request request = request_in(parcel);
        serve(sa, now, &request, requester_of(sa, request.origin));
        free(parcel);
    }
    return slice.over;
}

static bool serve_scans(struct sa *sa, usec_t now)
{
    struct slice slice = {0};

    for (const struct parcel *parcel; (parcel = backlog_first_scan(sa->backlog));) {
        struct request request = request_in(parcel);

        if (!sa->scan) {
            sa->scan = xcalloc(1, sizeof(*sa->scan));
            query_start(sa->scan, sa, &request.origin->address, request.mad);
        }
        if (!advance(sa, now, &request, requester_of(sa, request.origin), sa->scan, &slice))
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
    const struct parcel *first;

    while ((first = backlog_first_held(sa->backlog)) &&
           journal_committed(&sa->env.fabric->journal, first->mark) && slice_has_time(&slice)) {
        struct parcel *parcel = backlog_take_held(sa->backlog);
        struct request held = request_in(parcel);

        send_reply(sa, now, &held, held.mad);
        free(parcel);
    }
    return slice.over;
}

usec_t sa_step(struct sa *sa, usec_t now)
{
    bool busy = serve_queues(sa, now);

    sa->intake = (struct slice){0};
    busy |= serve_scans(sa, now);
    ACTIVITY("the upkeep of the SA");
    busy |= release_replies(sa, now);

    usec_t upkeep_due = upkeep_step(sa->upkeep, now);
    usec_t renewals_due = renewals_step(sa->renewals, now);
    usec_t reports_due = sa->leading ? reporter_step(sa->reporter, now) : NEVER;
    return busy ? now : MIN(MIN(upkeep_due, renewals_due), reports_due);
}
