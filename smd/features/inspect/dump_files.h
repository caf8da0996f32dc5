/* The files that OpenSM writes with -D 0x43, and its guid2lid. */
#pragma once

#include <stdio.h>

#include "smd/features/inspect/subnet.h"

struct dump {
    const struct subnet *subnet; /* with its tables */
    const json_t *lids;          /* the rows of `smctl lids` */
};

#define DUMP_FILE_COUNT 5

extern const struct dump_file {
    const char *name;
    void (*write)(FILE *out, const struct dump *dump);
} dump_files[DUMP_FILE_COUNT];
