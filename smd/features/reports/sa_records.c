#include "smd/features/reports/sa_records.h"

#include "smd/features/reports/reporter.h"
#include "smd/features/reports/state.h"
#include "smd/features/reports/subscriptions.h"
#include "smd/sa/query.h"

static void offer_subscription(struct query *query, const void *item)
{
    const struct subscription *subscription = item;
    const struct sorted *all = subscriptions_all(query->fabric);
    const struct port *port =
        topology_port(query->fabric->topology, ib_get(subscription->key, SUBSCRIPTION_PORT));
    if (!port || !query_sees(query, port))
        return;

    uint8_t record[INFORM_INFO_RECORD_SIZE] = {0}, *info = record + IIR_INFO;
    gid_make(SA_AT(record, IIR_SUBSCRIBER), query->fabric->policy->subnet_prefix, port->guid);
    ib_set(record, IIR_ENUM,
           sorted_seek(all, subscription->key, SUBSCRIPTION_KEY_SIZE) -
               sorted_seek(all, subscription->key, SUBSCRIPTION_INFO));
    memcpy(info, subscription->key + SUBSCRIPTION_INFO, INFORM_INFO_SIZE);
    ib_set(info, II_RESPONSE_TIME, subscription->response_time);
    if (!query->trusted)
        ib_set(info, II_QPN, 0);
    query_offer(query, record, 0);
}

static uint16_t read_subscriptions(struct query *query)
{
    return query_scan_list(query, subscriptions_all(query->fabric), SUBSCRIPTION_KEY_SIZE,
                           offer_subscription);
}

/* Leaves out the reserved bits, so that equal subscriptions have equal keys. */
static void make_key(const struct query *query, uint64_t qpn, uint8_t *key)
{
    static const ib_field kept[] = {II_FIRST_LID, II_LAST_LID, II_TYPE, II_NUMBER, II_PRODUCER};
    uint8_t *info = key + SUBSCRIPTION_INFO;

    memset(key, 0, SUBSCRIPTION_KEY_SIZE);
    ib_set(key, SUBSCRIPTION_PORT, query->requester->principal);
    memcpy(SA_AT(info, II_GID), SA_AT(query->wanted, II_GID), GID_SIZE);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        ib_set(info, kept[i], ib_get(query->wanted, kept[i]));
    ib_set(info, II_IS_GENERIC, ib_get(query->wanted, II_IS_GENERIC) != 0);
    ib_set(info, II_SUBSCRIBE, 1);
    ib_set(info, II_QPN, qpn);
}

static bool exists(const struct query *query, const uint8_t *key)
{
    return sorted_find(subscriptions_all(query->fabric), key, SUBSCRIPTION_KEY_SIZE) != NULL;
}

/* Ports in a range of LIDs are checked when they have something to report. */
static bool sees_subject(const struct query *query)
{
    const uint8_t *gid = SA_AT(query->wanted, II_GID);
    if (gid_is_zero(gid)) {
        uint64_t first = ib_get(query->wanted, II_FIRST_LID);

        return first == LID_PERMISSIVE || first <= LID_UNICAST_MAX;
    }
    if (gid_is_multicast(gid))
        return true;

    const struct endport *subject = directory_by_guid(query->directory, ib_get(gid, GID_GUID));
    return subject && endports_share_pkey(query->requester, subject);
}

static uint16_t subscribe(struct query *query)
{
    struct fabric *fabric = query->fabric;
    const struct sorted *all = subscriptions_all(fabric);
    struct subscription subscription = {
        .response_time = (uint8_t)ib_get(query->wanted, II_RESPONSE_TIME),
        .sl = query->from->sl & 0xf,
        .trusted = query->trusted,
        .has_grh = query->from->has_grh,
    };

    if (!sees_subject(query))
        return SA_INVALID;
    make_key(query, query->from->qpn, subscription.key);
    memcpy(subscription.gid, query->from->gid, GID_SIZE);
    if (!exists(query, subscription.key) &&
        (sorted_count(all, subscription.key, SUBSCRIPTION_INFO) >= SUBSCRIPTIONS_PER_PORT_MAX ||
         all->count >= SUBSCRIPTIONS_MAX))
        return query_refuse(query, SA_NO_RESOURCES, "too many subscriptions");
    subscriptions_put(fabric, &subscription);
    reporter_heard_from(reports_of(query->sm)->reporter, query->requester->lid);
    return SA_OK;
}

/* The request names the QP that subscribed, unless it comes from that QP itself. */
static uint16_t unsubscribe(struct query *query)
{
    uint8_t key[SUBSCRIPTION_KEY_SIZE];

    query->needs_receipt = true;
    make_key(query, ib_get(query->wanted, II_QPN), key);
    if (!exists(query, key))
        make_key(query, query->from->qpn, key);
    if (!exists(query, key))
        return SA_INVALID;
    fabric_erase(query->fabric, &subscriptions_table, key);
    return SA_OK;
}

static uint16_t change_subscription(struct query *query)
{
    uint64_t subscribes = ib_get(query->wanted, II_SUBSCRIBE);

    if (subscribes > 1 || (!query->trusted && ib_get(query->wanted, II_IS_GENERIC) &&
                           trap_is_secret((uint16_t)ib_get(query->wanted, II_NUMBER))))
        return SA_INVALID;

    uint16_t status = subscribes ? subscribe(query) : unsubscribe(query);
    if (status == SA_OK)
        query_add(query, query->wanted);
    return status;
}

static const struct sa_record inform_info_record = {
    .layout = {.attribute = SA_INFORM_INFO, .size = INFORM_INFO_SIZE},
    .set = change_subscription,
    .is_promise = true,
};

static const struct sa_record subscription_record = {
    .layout = SA_LAYOUT(SA_INFORM_INFO_RECORD, INFORM_INFO_RECORD_SIZE, inform_record_components),
    .get = read_subscriptions,
    .is_promise = true,
};

const struct sa_extension reports_sa = {
    .records = LIST_OF(sa_record, &inform_info_record, &subscription_record),
};
