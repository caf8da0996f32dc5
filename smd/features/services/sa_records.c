#include "smd/features/services/sa_records.h"

#include "smd/features/services/services.h"
#include "smd/sa/query.h"

#define SERVICE_SECRET_SIZE (IB_FIELD_WIDTH(SR_KEY) / 8)

static bool sees_service(const struct query *query, const uint8_t *record)
{
    uint16_t pkey = (uint16_t)ib_get(record, SR_PKEY);

    return !(pkey & PKEY_BASE) || pkeys_find(query->requester->held, pkey);
}

static void hide_key(const struct query *query, uint8_t *record)
{
    if (record && !query->privileged)
        memset(SA_AT(record, SR_KEY), 0, SERVICE_SECRET_SIZE);
}

static void offer_service(struct query *query, const void *item)
{
    const struct service *service = item;

    if (sees_service(query, service->record))
        hide_key(query, query_offer(query, service->record, 0));
}

static uint16_t read_services(struct query *query)
{
    const struct sorted *all = services_all(query->fabric);
    size_t id_size = IB_FIELD_WIDTH(SR_ID) / 8;

    if (!query_names(query, SR_HAS_ID))
        return query_scan_list(query, all, SERVICE_KEY_SIZE, offer_service);

    struct sorted with_id = {.count = sorted_count(all, query->wanted, id_size)};
    if (with_id.count)
        with_id.items = all->items + sorted_seek(all, query->wanted, id_size);
    return query_scan_list(query, &with_id, SERVICE_KEY_SIZE, offer_service);
}

/* A request that gives no P_Key means the default partition. */
static bool holds_service_pkey(struct query *query, bool has_pkey)
{
    if (!has_pkey)
        ib_set(query->wanted, SR_PKEY, PKEY_FULL | PKEY_DEFAULT);
    return pkeys_find(query->requester->held, (uint16_t)ib_get(query->wanted, SR_PKEY));
}

/* A service with a ServiceKey is changed only by the port that registered it, or with a key. */
static bool may_change(const struct query *query, const struct service *service)
{
    static const uint8_t no_key[SERVICE_SECRET_SIZE];
    const uint8_t *key = SA_AT(service->record, SR_KEY);

    return query->privileged || service->owner == query->requester->principal ||
           memcmp(key, no_key, sizeof(no_key)) == 0 ||
           memcmp(key, SA_AT(query->wanted, SR_KEY), SERVICE_SECRET_SIZE) == 0;
}

static bool provider_is_in_partition(const struct query *query)
{
    const uint8_t *gid = SA_AT(query->wanted, SR_GID);
    if (!query_names(query, SR_HAS_PKEY) || gid_is_multicast(gid))
        return true;

    const struct endport *provider = directory_by_guid(query->directory, ib_get(gid, GID_GUID));
    uint16_t pkey = (uint16_t)ib_get(query->wanted, SR_PKEY);

    /* It may still hold a P_Key that it has lost, after its services have been ended. */
    return provider && pkeys_find(provider->held, pkey) &&
           guid_is_granted(query->fabric, provider->port->guid, provider->guid, pkey);
}

static uint16_t register_service(struct query *query)
{
    struct fabric *fabric = query->fabric;
    if (!query_names_all(query, SA_BIT(SR_HAS_ID) | SA_BIT(SR_HAS_GID)) ||
        !holds_service_pkey(query, query_names(query, SR_HAS_PKEY)) ||
        !provider_is_in_partition(query))
        return SA_INVALID;

    const struct service *old = services_find(fabric, query->wanted);
    struct service service = {.owner = query->requester->principal,
                              .renewals = old ? old->renewals + 1 : 0};
    if (old && !may_change(query, old))
        return SA_DENIED;
    if (((!old || old->owner != service.owner) &&
         services_owned_by(fabric, service.owner) >= SERVICES_PER_PORT_MAX) ||
        (!old && services_all(fabric)->count >= SERVICES_MAX))
        return query_refuse(query, SA_NO_RESOURCES, "too many services");

    if (!query_names(query, SR_HAS_LEASE))
        ib_set(query->wanted, SR_LEASE, SERVICE_LEASE_FOREVER);
    uint64_t lease = ib_get(query->wanted, SR_LEASE);
    service.remaining = lease == SERVICE_LEASE_FOREVER ? NEVER : (usec_t)lease * SECOND;
    memcpy(service.record, query->wanted, SERVICE_RECORD_SIZE);
    services_put(fabric, &service);
    hide_key(query, query_add(query, service.record));
    return SA_OK;
}

/* The record names the service, whatever the mask: clients send back what a query gave them. */
static uint16_t remove_service(struct query *query)
{
    if (!holds_service_pkey(query, ib_get(query->wanted, SR_PKEY) != 0))
        return SA_INVALID;

    const struct service *service = services_find(query->fabric, query->wanted);
    query->needs_receipt = true;
    if (!service)
        return SA_NO_RECORDS;
    if (!may_change(query, service))
        return SA_DENIED;
    hide_key(query, query_add(query, service->record));
    fabric_erase(query->fabric, &services_table, query->wanted);
    return SA_OK;
}

static struct sa_capabilities capabilities(const struct policy *policy UNUSED)
{
    return (struct sa_capabilities){0, SA_CAP2_MULTICAST_SERVICES};
}

static const struct sa_record service_record = {
    .layout = SA_LAYOUT(SA_SERVICE_RECORD, SERVICE_RECORD_SIZE, service_components),
    .get = read_services,
    .set = register_service,
    .remove = remove_service,
    .is_promise = true,
};

const struct sa_extension services_sa = {
    .records = LIST_OF(sa_record, &service_record),
    .capabilities = capabilities,
};
