/* The flags of a partition or a multicast group in partitions.conf, and kinds of membership. */
#pragma once

#include "smd/config/reader.h"
#include "smd/features/partitions/partitions.h"

struct partition_flags {
    struct policy_group group;
    uint16_t scopes; /* a bit for each */
    bool ipoib, index0;
    enum membership defmember;
};

/* Changes those of `flags` that the list names. */
bool read_partition_flags(struct reader *reader, char *list, bool of_group,
                          struct partition_flags *flags);

bool read_membership(struct reader *reader, const char *text, enum membership *membership);
const char *membership_name(enum membership membership);
