/* Between protobuf-c's bytes and ours. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/base.h"

/* The caller frees the result with bytes_free. */
static inline struct bytes message_pack(const ProtobufCMessage *message)
{
    uint8_t *data = xreallocarray(NULL, protobuf_c_message_get_packed_size(message), 1);

    return (struct bytes){data, protobuf_c_message_pack(message, data)};
}

static inline ProtobufCBinaryData to_wire(struct bytes bytes)
{
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

/* Moves a field out of an unpacked message. The caller frees the result with bytes_free. */
static inline struct bytes take_from_wire(ProtobufCBinaryData *data)
{
    struct bytes taken = {data->data, data->len};

    *data = (ProtobufCBinaryData){0};
    return taken;
}

/* The data is never NULL, which would mean an erasure. */
static inline struct bytes from_wire(ProtobufCBinaryData data)
{
    return (struct bytes){data.len ? data.data : (const uint8_t *)"", data.len};
}
