/* The layout of the LMDB file. Private to store/. Functions return 0, errno or LMDB's code. */
#pragma once

#include <lmdb.h>

#include "store/store.h"

/* Codes of our own. */
enum {
    DATABASE_NEWER = -1,
    DATABASE_BAD_CHECKSUM = -2,
    DATABASE_STOPPED = -3,
    DATABASE_UNREADABLE = -4,
};

struct database {
    MDB_env *env; /* NULL while closed */
    MDB_dbi meta;
    MDB_dbi records;
    uint32_t newest; /* set by the caller: a later format is not read */
    uint32_t format; /* at the opening, or at the moment that was last visited */
};

/* Makes a file that holds no records. */
int database_create(const char *path);

/* `flags` are LMDB's. A file in a newer format is not opened, but `format` is set. */
int database_open(struct database *database, const char *path, unsigned flags);
void database_close(struct database *database);

int database_write(const struct database *database, const struct batch *batch);

/* LMDB reads through a map, so a page that is gone means SIGBUS. This then gives the file up. */
int database_write_guarded(struct database *database, const struct batch *batch);

/* The checksum is compared after the last record. Without a visitor, that is all. */
int database_visit(struct database *database, store_visitor *visit, void *context);

/* A visitor that adds each record to a batch. */
store_visitor database_gather;

/* Writes the records of the file `from`, which nothing may be writing, to the new file `to`. */
int database_copy(const char *from, const char *to);

const char *database_strerror(int code);
