#include "smd/sa/dispatch.h"

#include "smd/sa/receipts.h"
#include "smd/sa/sa.h"

const struct sa_record *sa_record_of(uint16_t attribute)
{
    static const struct sa_record unknown;

    FOR_EACH_EXTENSION (feature, records)
        for (const struct sa_record *const *kind = feature->sa->records; *kind; kind++)
            if ((*kind)->layout.attribute == attribute)
                return *kind;
    return &unknown;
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
    const struct sa_record *kind = query->kind;
    query_handler *handler;

    if (ib_get(mad, MAD_BASE_VERSION) != 1 || ib_get(mad, MAD_CLASS_VERSION) != SA_CLASS_VERSION)
        return STATUS_BAD_VERSION;
    switch (query->method) {
    case METHOD_GET:
        handler = kind->get;
        break;
    case METHOD_GET_TABLE:
        handler = kind->layout.attribute == SA_CLASS_PORT_INFO ? NULL : kind->get;
        break;
    case METHOD_GET_MULTI:
        handler = kind->get_multi;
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
    if ((query->mask || is_write) && query->request.size < SA_HEADER_SIZE + kind->layout.size)
        return SA_INVALID;
    return is_write ? write_once(query, handler) : handler(query);
}
