/* The page's own files, from the folder `files`. They are part of the program. */
#pragma once

#include "base/base.h"

struct page_file {
    const char *name, *content_type;
    struct bytes content;
};

/* NULL if there is no such file. */
const struct page_file *page_file(const char *name);
