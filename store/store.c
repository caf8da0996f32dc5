#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/database.h"
#include "store/inspect.h"

#define FILE_NAME "store.mdb"
#define READER_TABLE FILE_NAME "-lock"
#define READER_TABLE_SIZE 8192
#define LOCK_PATIENCE (300 * MSEC)

struct store {
    int directory; /* holds the lock */
    char *path;
    struct database database;
};

/* A daemon that was just killed may hold it for a moment longer. */
static bool take_lock(int directory)
{
    usec_t deadline = clock_now() + LOCK_PATIENCE;

    while (flock(directory, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || clock_now() >= deadline)
            return false;
        usleep(MSEC);
    }
    return true;
}

static bool lock_directory(struct store *store, const char *directory, struct error *error)
{
    if (mkdir(directory, 0700) < 0 && errno != EEXIST)
        return fail_with(error, "cannot create the state directory %s: %s", directory,
                         strerror(errno));
    store->directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->directory < 0 || faccessat(AT_FDCWD, directory, W_OK, AT_EACCESS) < 0)
        return fail_with(error, "cannot write to the state directory %s: %s", directory,
                         strerror(errno));
    if (take_lock(store->directory))
        return true;
    if (errno == EWOULDBLOCK)
        return fail_with(error, "the state directory %s is in use by another smd", directory);
    return fail_with(error, "cannot lock the state directory %s: %s", directory, strerror(errno));
}

/* A file gets the name only when it is whole, so an empty one is damage and not a fresh start. */
static int install(const struct store *store, const char *draft)
{
    if (rename(draft, store->path) < 0 || fsync(store->directory) < 0)
        return errno;
    unlinkat(store->directory, READER_TABLE, 0); /* it describes the former file */
    return 0;
}

static bool create_file(const struct store *store, const char *draft, struct error *error)
{
    unlink(draft);

    int code = database_create(draft);
    if (!code)
        code = install(store, draft);
    return !code || fail_with(error, "cannot create %s: %s", store->path, database_strerror(code));
}

static bool set_aside(const struct store *store, const char *why, struct error *lost,
                      struct error *error)
{
    char *aside = NULL;
    unsigned number = 0;

    do {
        free(aside);
        aside = xasprintf("%s.damaged-%u", store->path, ++number);
    } while (access(aside, F_OK) == 0);

    bool moved = rename(store->path, aside) == 0;
    if (moved)
        fail_with(lost, "the store was damaged (%s), and was set aside as %s", why, aside);
    else
        fail_with(error, "%s is damaged (%s), and cannot be set aside: %s", store->path, why,
                  strerror(errno));
    free(aside);
    return moved;
}

static bool renew_file(const struct store *store, const char *draft, struct error *lost,
                       struct error *error)
{
    struct error why;

    switch (store_inspect(store->path, draft, &why)) {
    case STORE_COPIED:
        return install(store, draft) == 0 ||
               fail_with(error, "cannot replace %s: %s", store->path, strerror(errno));
    case STORE_SOUND:
        return true;
    case STORE_DAMAGED:
        return set_aside(store, why.text, lost, error) && create_file(store, draft, error);
    default:
        return fail_with(error, "cannot use %s: %s", store->path, why.text);
    }
}

static bool ensure_sound_file(const struct store *store, struct error *lost, struct error *error)
{
    char *draft = xasprintf("%s.new", store->path);
    bool absent = access(store->path, F_OK) < 0 && errno == ENOENT;

    unlink(draft);
    bool sound = absent ? create_file(store, draft, error) : renew_file(store, draft, lost, error);
    unlink(draft);
    free(draft);
    return sound;
}

/* LMDB maps its table of readers as a sparse file, which on a full disk would mean SIGBUS. */
static int reserve_reader_table(const struct store *store)
{
    int fd = openat(store->directory, READER_TABLE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        return errno;
    int code = posix_fallocate(fd, 0, READER_TABLE_SIZE);
    close(fd);
    return code;
}

static bool ensure_open(struct store *store, struct error *error)
{
    if (store->database.env)
        return true;

    int code = chmod(store->path, 0600) < 0 ? errno : reserve_reader_table(store);
    if (!code)
        code = database_open(&store->database, store->path, 0);
    return !code || fail_with(error, "cannot open %s: %s", store->path, database_strerror(code));
}

static bool stop_at_once(void *context UNUSED, struct bytes key UNUSED, struct bytes value UNUSED)
{
    return false;
}

/* The start that set a store aside may have ended before anything was refilled, or even said. */
static void recall_loss(const struct store *store, struct error *lost)
{
    char *aside = xasprintf("%s.damaged-1", store->path);

    if (!lost->text[0] && access(aside, F_OK) == 0 &&
        database_visit(&store->database, stop_at_once, NULL) == 0)
        fail_with(lost,
                  "the store is still empty after it was damaged, and set aside as %s.damaged-*",
                  store->path);
    free(aside);
}

struct store *store_open(const char *directory, struct error *lost, struct error *error)
{
    struct store *store = xcalloc(1, sizeof(*store));

    lost->text[0] = '\0';
    store->directory = -1;
    store->path = xasprintf("%s/" FILE_NAME, directory);
    if (lock_directory(store, directory, error) && ensure_sound_file(store, lost, error) &&
        ensure_open(store, error)) {
        recall_loss(store, lost);
        return store;
    }
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    database_close(&store->database);
    if (store->directory >= 0)
        close(store->directory);
    free(store->path);
    free(store);
}

bool store_exists(const char *directory)
{
    char *path = xasprintf("%s/" FILE_NAME, directory);
    bool exists = access(path, F_OK) == 0;

    free(path);
    return exists;
}

bool store_visit(struct store *store, store_visitor *visit, void *context, struct error *error)
{
    if (!ensure_open(store, error))
        return false;

    int code = database_visit(&store->database, visit, context);
    /* Unmapping gives back the memory of the pages just read. The next use opens it again. */
    database_close(&store->database);
    return !code || fail_with(error, "cannot read %s: %s", store->path, database_strerror(code));
}

bool store_write(struct store *store, const struct batch *batch, struct error *error)
{
    if (!ensure_open(store, error))
        return false;

    int code = database_write(&store->database, batch);
    if (!code)
        return true;
    /* After some failures LMDB refuses all further work until it is opened again. */
    database_close(&store->database);
    return fail_with(error, "cannot write %s: %s", store->path, database_strerror(code));
}

/* A daemon checked its store when it started. Any other may be damaged enough to crash LMDB. */
static bool check_if_idle(const char *directory, const char *path, struct error *error)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool idle = fd >= 0 && access(path, R_OK) == 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;
    struct error why;
    enum verdict verdict = idle ? store_inspect(path, NULL, &why) : STORE_SOUND;

    if (fd >= 0)
        close(fd);
    if (verdict == STORE_DAMAGED)
        return fail_with(error, "%s is damaged (%s)", path, why.text);
    return verdict == STORE_SOUND || fail_with(error, "cannot use %s: %s", path, why.text);
}

static bool read_file(const char *path, store_visitor *visit, void *context, struct error *error)
{
    struct database database = {0};
    int code = access(path, R_OK) < 0 ? errno : database_open(&database, path, MDB_RDONLY);

    if (!code)
        code = database_visit(&database, visit, context);
    database_close(&database);
    return !code || fail_with(error, "cannot read %s: %s", path, database_strerror(code));
}

bool store_peek(const char *directory, store_visitor *visit, void *context, struct error *error)
{
    char *path = xasprintf("%s/" FILE_NAME, directory);
    bool done = check_if_idle(directory, path, error) && read_file(path, visit, context, error);

    free(path);
    return done;
}
