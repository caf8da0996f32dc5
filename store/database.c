#include "store/database.h"

#include <endian.h>
#include <setjmp.h>
#include <signal.h>
#include <xxhash.h>

#define FIRST_MAP_SIZE ((size_t)16 << 20)

/* The checksum is the sum of these, so that a write need not read the other records. */
static uint64_t record_hash(MDB_val key, MDB_val value)
{
    return XXH64(value.mv_data, value.mv_size, XXH64(key.mv_data, key.mv_size, 0));
}

static int get_number(MDB_txn *txn, MDB_dbi meta, const char *name, uint64_t *number)
{
    MDB_val key = {strlen(name), (void *)name}, value;
    int code = mdb_get(txn, meta, &key, &value);

    if (code)
        return code;
    if (value.mv_size != sizeof(*number))
        return MDB_CORRUPTED;
    memcpy(number, value.mv_data, sizeof(*number));
    *number = be64toh(*number);
    return 0;
}

static int put_number(MDB_txn *txn, MDB_dbi meta, const char *name, uint64_t number)
{
    uint64_t stored = htobe64(number);
    MDB_val key = {strlen(name), (void *)name}, value = {sizeof(stored), &stored};

    return mdb_put(txn, meta, &key, &value, 0);
}

/* Commits if all went well so far. */
static int finish(MDB_txn *txn, int code)
{
    if (!code)
        return mdb_txn_commit(txn);
    mdb_txn_abort(txn);
    return code;
}

static int open_env(struct database *database, const char *path, unsigned flags)
{
    int code = mdb_env_create(&database->env);

    if (!code)
        code = mdb_env_set_maxdbs(database->env, 2);
    if (!code) /* LMDB raises this to what the file needs */
        code = mdb_env_set_mapsize(database->env, FIRST_MAP_SIZE);
    if (!code)
        code = mdb_env_open(database->env, path, flags | MDB_NOSUBDIR | MDB_NOTLS, 0600);
    return code;
}

static int begin_reading(const struct database *database, MDB_txn **txn)
{
    int code;

    /* The writer, in another process, may have grown the map. */
    while ((code = mdb_txn_begin(database->env, NULL, MDB_RDONLY, txn)) == MDB_MAP_RESIZED)
        if ((code = mdb_env_set_mapsize(database->env, 0)))
            break;
    return code;
}

/* The format is stored beside its complement, so that damage does not pass for a newer one. */
static uint64_t sealed(uint32_t format)
{
    return (uint64_t)~format << 32 | format;
}

static int create_tables(struct database *database, MDB_txn *txn)
{
    int code = mdb_dbi_open(txn, "meta", MDB_CREATE, &database->meta);

    if (!code)
        code = mdb_dbi_open(txn, "records", MDB_CREATE, &database->records);
    if (!code)
        code = put_number(txn, database->meta, "format", sealed(1));
    if (!code)
        code = put_number(txn, database->meta, "checksum", 0);
    return code;
}

int database_create(const char *path)
{
    struct database database = {0};
    MDB_txn *txn;
    int code = open_env(&database, path, MDB_NOLOCK);

    if (!code)
        code = mdb_txn_begin(database.env, NULL, 0, &txn);
    if (!code)
        code = finish(txn, create_tables(&database, txn));
    database_close(&database);
    return code;
}

static int read_format(struct database *database, MDB_txn *txn)
{
    uint64_t format = 0;
    int code = get_number(txn, database->meta, "format", &format);

    database->format = (uint32_t)format;
    if (!code && format != sealed(database->format))
        code = MDB_CORRUPTED;
    return !code && database->format > database->newest ? DATABASE_NEWER : code;
}

static int open_tables(struct database *database, MDB_txn *txn)
{
    int code = mdb_dbi_open(txn, "meta", 0, &database->meta);

    if (!code)
        code = read_format(database, txn);
    if (!code)
        code = mdb_dbi_open(txn, "records", 0, &database->records);
    return code;
}

int database_open(struct database *database, const char *path, unsigned flags)
{
    MDB_txn *txn;
    int code = open_env(database, path, flags);

    if (!code)
        code = begin_reading(database, &txn);
    if (!code)
        code = finish(txn, open_tables(database, txn));
    if (code)
        database_close(database);
    return code;
}

void database_close(struct database *database)
{
    mdb_env_close(database->env);
    database->env = NULL;
}

static int apply_change(MDB_txn *txn, MDB_dbi records, const struct batch_change *change,
                        uint64_t *checksum)
{
    MDB_val key = {change->key.size, (void *)change->key.data};
    MDB_val value = {change->value.size, (void *)change->value.data}, old;
    int code = mdb_get(txn, records, &key, &old);

    if (code && code != MDB_NOTFOUND)
        return code;
    if (!code)
        *checksum -= record_hash(key, old);
    if (!change->value.data)
        return code ? 0 : mdb_del(txn, records, &key, NULL);
    *checksum += record_hash(key, value);
    return mdb_put(txn, records, &key, &value, 0);
}

static int apply_batch(const struct database *database, MDB_txn *txn, const struct batch *batch)
{
    uint64_t checksum = 0;
    int code = batch->replace ? mdb_drop(txn, database->records, 0)
                              : get_number(txn, database->meta, "checksum", &checksum);

    for (size_t i = 0; !code && i < batch->count; i++)
        code = apply_change(txn, database->records, &batch->changes[i], &checksum);
    if (!code && batch->format)
        code = put_number(txn, database->meta, "format", sealed(batch->format));
    return code ? code : put_number(txn, database->meta, "checksum", checksum);
}

static int grow_map(const struct database *database)
{
    MDB_envinfo info;

    /* A reader that was killed would keep every page since from being used again. */
    mdb_reader_check(database->env, NULL);
    mdb_env_info(database->env, &info);
    if (info.me_mapsize > SIZE_MAX / 2)
        return MDB_MAP_FULL;
    return mdb_env_set_mapsize(database->env, info.me_mapsize * 2);
}

int database_write(const struct database *database, const struct batch *batch)
{
    for (;;) {
        MDB_txn *txn;
        int code = mdb_txn_begin(database->env, NULL, 0, &txn);

        if (!code)
            code = finish(txn, apply_batch(database, txn, batch));
        if (code != MDB_MAP_FULL || (code = grow_map(database)))
            return code;
    }
}

static _Thread_local sigjmp_buf *escape;

static void on_bus_error(int number)
{
    if (escape)
        siglongjmp(*escape, 1);
    signal(number, SIG_DFL);
    raise(number);
}

int database_write_guarded(struct database *database, const struct batch *batch)
{
    sigjmp_buf landing;

    signal(SIGBUS, on_bus_error);
    if (sigsetjmp(landing, true)) {
        escape = NULL;
        database->env = NULL; /* it holds a lock, so closing it is not safe */
        return DATABASE_UNREADABLE;
    }
    escape = &landing;

    int code = database_write(database, batch);
    escape = NULL;
    return code;
}

static int walk(MDB_cursor *cursor, uint64_t checksum, store_visitor *visit, void *context)
{
    MDB_val key, value;
    int code;

    while (!(code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT))) {
        checksum -= record_hash(key, value);
        if (visit && !visit(context, (struct bytes){key.mv_data, key.mv_size},
                            (struct bytes){value.mv_data, value.mv_size}))
            return DATABASE_STOPPED;
    }
    if (code != MDB_NOTFOUND)
        return code;
    return checksum ? DATABASE_BAD_CHECKSUM : 0;
}

int database_visit(struct database *database, store_visitor *visit, void *context)
{
    MDB_cursor *cursor;
    MDB_txn *txn;
    uint64_t checksum;
    int code = begin_reading(database, &txn);

    if (code)
        return code;
    code = read_format(database, txn);
    if (!code)
        code = get_number(txn, database->meta, "checksum", &checksum);
    if (!code)
        code = mdb_cursor_open(txn, database->records, &cursor);
    if (!code) {
        code = walk(cursor, checksum, visit, context);
        mdb_cursor_close(cursor);
    }
    mdb_txn_abort(txn);
    return code;
}

bool database_gather(void *batch, struct bytes key, struct bytes value)
{
    batch_add(batch, key, value, (struct bytes){0});
    return true;
}

int database_copy(const char *from, const char *to)
{
    struct database source = {.newest = UINT32_MAX}, copy = source;
    struct batch *batch = batch_new();
    int code = database_open(&source, from, MDB_RDONLY | MDB_NOLOCK);

    if (!code)
        code = database_create(to);
    if (!code)
        code = database_open(&copy, to, MDB_NOLOCK);
    if (!code)
        code = database_visit(&source, database_gather, batch);
    batch->format = source.format;
    if (!code)
        code = database_write(&copy, batch);
    batch_free(batch);
    database_close(&copy);
    database_close(&source);
    return code;
}

const char *database_strerror(int code)
{
    switch (code) {
    case DATABASE_NEWER:
        return "it was written by a newer release of smd";
    case DATABASE_BAD_CHECKSUM:
        return "its records do not match their checksum";
    case DATABASE_UNREADABLE:
        return "it was cut short while smd ran, or the disk cannot read it";
    case DATABASE_STOPPED:
        return "it holds a record that this release cannot use";
    default:
        return mdb_strerror(code);
    }
}
