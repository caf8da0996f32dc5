/* The file in which OpenSM remembers LIDs. */
#pragma once

#include "base/base.h"

#define GUID2LID_SIZE_MAX ((size_t)8 << 20)

/* In the file's order. */
struct guid2lid {
    struct cached_lid {
        uint64_t guid;
        uint16_t lid; /* the first of the port's 2^lmc */
        uint8_t lmc;
    } * entries;
    size_t count;
};

/* Whatever the outcome, the caller frees `entries`. `name` is for the message. */
bool guid2lid_parse(const char *name, const char *text, struct guid2lid *cache,
                    struct error *error);
