/* How the parser of partitions.conf leaves membership for the queries. */
#pragma once

#include "smd/features/partitions/partitions.h"

/* The values between the first two are those of enum node_type. */
enum {
    WHO_ALL = 0,
    WHO_SELF = NODE_ROUTER + 1,
    WHO_GUID
};

/* Of the rules that put one port in one partition, the last written counts. */
struct partition_rule {
    uint64_t guid;      /* 0 unless WHO_GUID */
    uint32_t order;     /* in the file */
    uint16_t partition; /* an index */
    uint8_t who;
    uint8_t membership;
    bool index0;
};
