/*
 * What a node remembers of itself: files beside the store. They are no records, so neither a
 * snapshot nor a backup carries them to another node.
 */
#pragma once

#include "base/base.h"

enum memo {
    MEMO_BASE,         /* its policy files, as they last agreed with the cluster */
    MEMO_CONFIG,       /* the configuration file that it last took up */
    MEMO_PORT,         /* the port that it last used */
    MEMO_WAITING_LIDS, /* imported while there was no master */
    MEMO_COUNT,
};

/*
 * For bytes_free. A zero follows the bytes, so that they can be read as text. There is no data if
 * the memo is absent or cannot be read.
 */
struct bytes memo_read(const char *directory, enum memo memo);

/* Returns once it is on disk. With no content, it removes the memo. */
bool memo_write(const char *directory, enum memo memo, struct bytes content, struct error *error);
