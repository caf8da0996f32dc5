#include "base/batch.h"

struct batch *batch_new(void)
{
    return xcalloc(1, sizeof(struct batch));
}

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    for (size_t i = 0; i < batch->count; i++)
        bytes_free(batch->changes[i].key);
    free(batch->changes);
    free(batch);
}

void batch_add(struct batch *batch, struct bytes key, struct bytes head, struct bytes tail)
{
    uint8_t *copy = xreallocarray(NULL, key.size + head.size + tail.size, 1);
    uint8_t *value = mempcpy(copy, key.data, key.size);

    if (head.size)
        memcpy(value, head.data, head.size);
    if (tail.size)
        memcpy(value + head.size, tail.data, tail.size);
    batch->changes =
        grow(batch->changes, &batch->capacity, batch->count + 1, sizeof(*batch->changes));
    batch->changes[batch->count++] = (struct batch_change){
        .key = {copy, key.size},
        .value = {head.data ? value : NULL, head.size + tail.size},
    };
}
