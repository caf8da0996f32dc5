/* The newest record format that each member can apply, as a master logs it for its successors. */
#pragma once

#include "base/base.h"
#include "base/cluster_limits.h"
#include "proto/replication.pb-c.h"

#define FORMAT_FIRST 1U

/* Starts as zeros. */
struct member_formats {
    struct member_format {
        uint64_t name_hash;
        uint32_t format;
    } list[CLUSTER_NODES_MAX];
    size_t count;
};

void member_formats_add(struct member_formats *formats, uint64_t name_hash, uint32_t format);
/* 0 if the member is not listed. */
uint32_t member_formats_find(const struct member_formats *formats, uint64_t name_hash);

/* Free the result with wire__member_formats__free_unpacked. */
Wire__MemberFormats *member_formats_message(const struct member_formats *formats);
/* NULL gives an empty list. */
struct member_formats member_formats_read(const Wire__MemberFormats *message);
