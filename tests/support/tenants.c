#include "tests/support/tenants.h"

#include "smd/config/reader.h"

#define DEFAULT_PARTITION "Default=0x7fff, ipoib: ALL=full;\n"

char *tenants_partitions(size_t tenants, const uint64_t *guids, size_t guid_count)
{
    struct reader writer = {0};

    reader_emit(&writer, DEFAULT_PARTITION);
    for (size_t n = 0; n < tenants; n++) {
        reader_emit(&writer, "t%zu=%zu, ipoib:\n", n, n + 1);
        for (size_t i = n; i < guid_count; i += tenants)
            reader_emit(&writer, "0x%" PRIx64 "=full,\n", guids[i]);
        reader_emit(&writer, ";\n");
    }
    return reader_finish(&writer);
}

char *tenants_open_partitions(size_t tenants)
{
    struct reader writer = {0};

    reader_emit(&writer, DEFAULT_PARTITION);
    for (size_t n = 0; n < tenants; n++)
        reader_emit(&writer, "t%zu=%zu, ipoib: ALL=full;\n", n, n + 1);
    return reader_finish(&writer);
}

char *tenants_qos(size_t tenants)
{
    struct reader writer = {0};

    reader_emit(&writer, "port-groups\n");
    for (size_t n = 0; n < tenants; n++)
        reader_emit(&writer, "port-group\nname: g%zu\npartition: t%zu\nend-port-group\n", n, n);
    reader_emit(&writer, "end-port-groups\nqos-levels\n");
    for (size_t n = 0; n < tenants; n++)
        reader_emit(&writer, "qos-level\nname: l%zu\nsl: %zu\nend-qos-level\n", n, 1 + n % 7);
    reader_emit(&writer, "end-qos-levels\nqos-match-rules\n");
    for (size_t n = 0; n < tenants; n++)
        reader_emit(&writer,
                    "qos-match-rule\nsource: g%zu\ndestination: g%zu\nqos-level-name: l%zu\n"
                    "end-qos-match-rule\n",
                    n, n, n);
    reader_emit(
        &writer,
        "end-qos-match-rules\nqos-ulps\ndefault : 0\nany, service-id 1 : 0\nend-qos-ulps\n");
    return reader_finish(&writer);
}
