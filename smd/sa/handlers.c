#include "smd/sa/handlers.h"

#include "smd/sa/receipts.h"

static const struct kind {
    uint16_t attribute;
    bool is_promise;
    query_handler *read, *set, *remove;
} kinds[] = {
    {SA_PATH_RECORD, false, read_paths, NULL, NULL},
    {SA_MEMBER_RECORD, true, read_members, join_group, leave_group},
    {SA_CLASS_PORT_INFO, false, read_class_port_info, NULL, NULL},
    {SA_NODE_RECORD, false, read_nodes, NULL, NULL},
    {SA_PORT_INFO_RECORD, false, read_port_infos, NULL, NULL},
    {SA_SWITCH_INFO_RECORD, false, read_switch_infos, NULL, NULL},
    {SA_SM_INFO_RECORD, false, read_sm_infos, NULL, NULL},
    {SA_LINK_RECORD, false, read_links, NULL, NULL},
    {SA_LFT_RECORD, false, read_lfts, NULL, NULL},
    {SA_MFT_RECORD, false, read_mfts, NULL, NULL},
    {SA_PKEY_TABLE_RECORD, false, read_pkey_tables, NULL, NULL},
    {SA_SL_TO_VL_RECORD, false, read_sl_to_vls, NULL, NULL},
    {SA_VL_ARBITRATION_RECORD, false, read_vl_arbitrations, NULL, NULL},
    {SA_GUID_INFO_RECORD, true, read_guids, add_aliases, remove_aliases},
    {SA_SERVICE_RECORD, true, read_services, register_service, remove_service},
    {SA_INFORM_INFO_RECORD, true, read_subscriptions, NULL, NULL},
    {SA_INFORM_INFO, true, NULL, change_subscription, NULL},
};

static const struct kind *kind_of(const uint8_t *mad)
{
    static const struct kind unknown;

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].attribute == ib_get(mad, MAD_ATTRIBUTE))
            return &kinds[i];
    return &unknown;
}

bool request_reveals_promise(struct bytes request)
{
    const uint8_t *mad = request.data;

    if (ib_get(mad, MAD_ATTRIBUTE) == SA_PATH_RECORD)
        return request.size >= SA_HEADER_SIZE + PATH_RECORD_SIZE &&
               ib_get(mad, SA_COMPONENTS) & SA_BIT(PR_HAS_DGID) &&
               gid_is_multicast(SA_AT(mad + SA_HEADER_SIZE, PR_DGID));
    return kind_of(mad)->is_promise;
}

/* A request that took something away gets the same answer however often it comes. */
static uint16_t write_once(struct query *query, query_handler *handler)
{
    uint16_t status = handler(query);
    if (!query->needs_receipt)
        return status;

    if (status == SA_OK) {
        receipts_put(query->fabric, query_digest(query),
                     (struct bytes){query->small + SA_HEADER_SIZE, query->record_size});
        return status;
    }

    struct bytes answer = receipts_find(query->fabric, query_digest(query));
    if (answer.size != query->record_size)
        return status;
    query_add(query, answer.data);
    return SA_OK;
}

uint16_t query_dispatch(struct query *query)
{
    const uint8_t *mad = query->request.data;
    const struct kind *kind = kind_of(mad);
    query_handler *handler;

    if (ib_get(mad, MAD_BASE_VERSION) != 1 || ib_get(mad, MAD_CLASS_VERSION) != SA_CLASS_VERSION)
        return STATUS_BAD_VERSION;
    switch (query->method) {
    case METHOD_GET:
        handler = kind->read;
        break;
    case METHOD_GET_TABLE:
        handler = kind->attribute == SA_CLASS_PORT_INFO ? NULL : kind->read;
        break;
    case METHOD_GET_MULTI:
        handler = ib_get(mad, MAD_ATTRIBUTE) == SA_MULTIPATH_RECORD ? read_multipaths : NULL;
        break;
    case METHOD_SET:
        handler = kind->set;
        break;
    case METHOD_DELETE:
        handler = kind->remove;
        break;
    default:
        return STATUS_BAD_METHOD;
    }
    if (!handler)
        return STATUS_BAD_ATTRIBUTE;

    bool is_write = sa_is_write(mad);
    if ((query->mask || is_write) && query->request.size < SA_HEADER_SIZE + query->layout->size)
        return SA_INVALID;
    return is_write ? write_once(query, handler) : handler(query);
}
