#include "smd/core/records.h"

void *record_take(const ProtobufCMessage *value)
{
    const ProtobufCMessageDescriptor *type = value->descriptor;
    void *taken = xmemdup(value, type->sizeof_message);

    protobuf_c_message_init(type, (ProtobufCMessage *)value);
    return taken;
}
