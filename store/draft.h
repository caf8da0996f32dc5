/* A file that is written under another name, and gets its own only when it is whole and on disk. */
#pragma once

#include <sys/stat.h>

#include "base/base.h"

/* Starts as zeros. */
struct draft {
    char *path, *temporary;
};

/* The file gets the mode, owner and group of `like`; with NULL it is private. */
bool draft_write(struct draft *draft, const char *path, struct bytes content,
                 const struct stat *like, struct error *error);

/* Replaces the file at the draft's path. */
bool draft_install(struct draft *draft, struct error *error);

/* Always follows. It removes a draft that was not installed. */
void draft_close(struct draft *draft);
