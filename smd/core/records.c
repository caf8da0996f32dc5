#include "smd/core/records.h"

#include "replica/history.h"
#include "smd/features/feature.h"

uint32_t records_newest_format(void)
{
    uint32_t newest = FORMAT_FIRST;

    FOR_EACH_FEATURE (feature, tables)
        for (const struct table *const *table = feature->tables; *table; table++)
            newest = MAX(newest, (*table)->format);
    return newest;
}

void *record_take(const ProtobufCMessage *value)
{
    const ProtobufCMessageDescriptor *type = value->descriptor;
    void *taken = xmemdup(value, type->sizeof_message);

    protobuf_c_message_init(type, (ProtobufCMessage *)value);
    return taken;
}
