#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "store/database.h"
#include "store/inspect.h"

#define FILE_NAME "store.mdb"
#define READER_TABLE FILE_NAME "-lock"
#define READER_TABLE_SIZE 8192
#define LOCK_PATIENCE (300 * MSEC)

enum condition {
    ABSENT, /* there was no file, and the first write makes one */
    FOUND,  /* checked, and the first write renews it */
    READY,
    ASTRAY, /* the file does not hold what went before, so only all the records will do */
};

struct store {
    char *directory_path, *path, *draft;
    int directory; /* holds the lock */
    enum condition condition;
    struct stat file;    /* as this process left it */
    struct error astray; /* why */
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

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool holds_directory(const struct store *store)
{
    struct stat held, named;

    return fstat(store->directory, &held) == 0 && stat(store->directory_path, &named) == 0 &&
           is_same_file(&held, &named);
}

static void release_directory(struct store *store)
{
    if (store->directory >= 0)
        close(store->directory);
    store->directory = -1;
}

/* Returns 0, or errno with an error. EWOULDBLOCK means that another smd has it. */
static int lock_directory(struct store *store, struct error *error)
{
    const char *path = store->directory_path, *action = "create";

    if (holds_directory(store))
        return 0;
    release_directory(store);
    if (mkdir(path, 0700) == 0 || errno == EEXIST) {
        store->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        action = store->directory < 0 ? "open" : "lock";
        if (store->directory >= 0 && take_lock(store->directory))
            return 0;
    }

    int cause = errno;
    release_directory(store);
    if (cause == EWOULDBLOCK)
        fail_with(error, "the state directory %s is in use by another smd", path);
    else
        fail_with(error, "cannot %s the state directory %s: %s", action, path, strerror(cause));
    return cause;
}

/* An overwrite in place keeps the inode, but not the time. */
static bool is_as_left(const struct store *store)
{
    const struct stat *left = &store->file;
    struct stat file;

    if (stat(store->path, &file) < 0)
        return store->condition == ABSENT && errno == ENOENT && holds_directory(store);
    return store->condition != ABSENT && is_same_file(&file, left) &&
           file.st_size == left->st_size && file.st_mtim.tv_sec == left->st_mtim.tv_sec &&
           file.st_mtim.tv_nsec == left->st_mtim.tv_nsec && holds_directory(store);
}

static void check_file(struct store *store)
{
    if (store->condition == ASTRAY || is_as_left(store))
        return;
    database_close(&store->database);
    store->condition = ASTRAY;
    fail_with(&store->astray, "%s was %s while smd ran", store->path,
              access(store->path, F_OK) < 0 ? "deleted" : "replaced");
}

static bool fail_to(const struct store *store, const char *action, int code, struct error *error)
{
    if (code == EIO) /* which is also LMDB's word for a write that was cut short */
        code = medium_write_fault(store->draft, store->file.st_size);
    return fail_with(error, "cannot %s %s: %s%s", action, store->path,
                     code == ENOSPC ? "the disk is full: " : "", database_strerror(code));
}

/* A file gets the name only when it is whole, so an empty one is damage and not a fresh start. */
static int install_draft(struct store *store)
{
    if (rename(store->draft, store->path) < 0 || stat(store->path, &store->file) < 0)
        return errno;
    unlinkat(store->directory, READER_TABLE, 0); /* it describes the former file */
    store->condition = READY;
    if (fsync(store->directory) == 0)
        return 0;
    store->condition = FOUND;
    return errno;
}

/* Returns the file's new name, for the caller to free; or NULL, with errno. */
static char *set_aside(const struct store *store, const char *reason)
{
    char *aside = NULL;
    unsigned number = 0;

    do {
        free(aside);
        aside = xasprintf("%s.%s-%u", store->path, reason, ++number);
    } while (access(aside, F_OK) == 0);
    if (rename(store->path, aside) == 0)
        return aside;
    free(aside);
    return NULL;
}

/* A file that smd did not write may be the better one, such as a backup or a disk mounted late. */
static bool start_afresh(struct store *store, struct error *error)
{
    if (lock_directory(store, error))
        return false;

    char *aside = set_aside(store, "replaced");
    if (!aside && errno != ENOENT)
        return fail_to(store, "set aside", errno, error);
    log_warning("the store is being written anew, from memory%s%s",
                aside ? "; the file that was in its place is now " : "", aside ? aside : "");
    free(aside);
    store->condition = ABSENT;
    return true;
}

static bool holds_file(const struct store *store, const char *name)
{
    return faccessat(store->directory, name, F_OK, 0) == 0;
}

bool store_has_replaced(const struct store *store)
{
    return holds_file(store, FILE_NAME ".replaced-1");
}

/*
 * The checksum vouches only for records. Damage to the pages round them may show no sooner than at
 * a later write, and a copy has none. Without room for a copy, the old file stays in use.
 */
static bool renew_file(struct store *store, struct error *error)
{
    bool found = store->condition == FOUND;

    unlink(store->draft);

    int code = found ? database_copy(store->path, store->draft) : database_create(store->draft);
    if (!code) {
        code = install_draft(store);
    } else if (found) {
        code = 0;
        store->condition = READY;
    }
    unlink(store->draft);
    return !code || fail_to(store, "create", code, error);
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
    if (store->condition == ASTRAY)
        return fail_with(error, "%s", store->astray.text);
    if (store->condition != READY && !renew_file(store, error))
        return false;
    if (store->database.env)
        return true;

    int code = chmod(store->path, 0600) < 0 ? errno : reserve_reader_table(store);
    if (!code)
        code = database_open(&store->database, store->path, 0);
    return !code || fail_to(store, "open", code, error);
}

static bool visit_file(struct database *database, const char *path, unsigned flags,
                       store_visitor *visit, void *context, struct error *error)
{
    int code = access(path, R_OK) < 0 ? errno : database_open(database, path, MDB_RDONLY | flags);

    if (!code)
        code = database_visit(database, visit, context);
    database_close(database);
    return !code || fail_with(error, "cannot read %s: %s", path, database_strerror(code));
}

static bool stop_at_once(void *context UNUSED, struct bytes key UNUSED, struct bytes value UNUSED)
{
    return false;
}

bool store_is_empty(struct store *store)
{
    return store_visit(store, stop_at_once, NULL, &(struct error){0});
}

/* False for a file that may be sound, but that this process cannot use. */
static bool find_file(struct store *store, struct error *lost, struct error *error)
{
    struct error why;

    if (stat(store->path, &store->file) < 0 || access(store->path, R_OK) < 0) {
        if (errno == ENOENT)
            store->condition = ABSENT;
        else
            fail_with(&store->astray, "cannot read %s: %s", store->path, strerror(errno));
        return true;
    }

    enum verdict verdict = store_inspect(store->path, store->database.newest, &why);
    if (verdict == STORE_SOUND)
        store->condition = FOUND;
    if (verdict != STORE_DAMAGED)
        return verdict == STORE_SOUND ||
               fail_with(error, "cannot use %s: %s", store->path, why.text);

    char *aside = set_aside(store, "damaged");
    if (aside) {
        fail_with(lost, "the store was damaged (%s), and was set aside as %s", why.text, aside);
        store->condition = ABSENT;
    } else {
        fail_with(&store->astray, "%s is damaged (%s), and cannot be set aside: %s", store->path,
                  why.text, strerror(errno));
    }
    free(aside);
    return true;
}

struct store *store_attach(const char *directory, uint32_t newest, struct error *lost,
                           struct error *error)
{
    struct store *store = xcalloc(1, sizeof(*store));

    lost->text[0] = '\0';
    store->directory = -1;
    store->database.newest = newest;
    store->condition = ASTRAY;
    store->directory_path = xstrdup(directory);
    store->path = xasprintf("%s/" FILE_NAME, directory);
    store->draft = xasprintf("%s.new", store->path);

    int cause = lock_directory(store, &store->astray);
    if (cause == EWOULDBLOCK)
        *error = store->astray;
    if (cause == EWOULDBLOCK || (!cause && !find_file(store, lost, error))) {
        store_close(store);
        return NULL;
    }
    if (store->condition == ASTRAY)
        fail_with(lost, "this node started without its store: %s", store->astray.text);
    /* The start that set a store aside may have ended before anything was refilled, or said. */
    else if (!lost->text[0] && holds_file(store, FILE_NAME ".damaged-1") && store_is_empty(store))
        fail_with(lost,
                  "the store is still empty after it was damaged, and set aside as %s.damaged-*",
                  store->path);
    return store;
}

struct store *store_open(const char *directory, uint32_t newest, struct error *lost,
                         struct error *error)
{
    struct store *store = store_attach(directory, newest, lost, error);

    if (!store || ensure_open(store, error))
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    database_close(&store->database);
    release_directory(store);
    free(store->directory_path);
    free(store->path);
    free(store->draft);
    free(store);
}

const char *store_unsafe_medium(const struct store *store)
{
    return medium_hazard(store->directory);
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
    if (store->condition == ABSENT || store->condition == ASTRAY)
        return true;
    database_close(&store->database); /* LMDB allows a process one handle on a file */
    return visit_file(&store->database, store->path, MDB_NOLOCK, visit, context, error);
}

bool store_write(struct store *store, const struct batch *batch, struct error *error)
{
    check_file(store);
    if ((store->condition == ASTRAY && batch->replace && !start_afresh(store, error)) ||
        !ensure_open(store, error))
        return false;
    /*
     * LMDB writes its table of readers through a map. A page fault there waits for a hung file
     * system with the address space locked, which stops every thread at its next mmap. This call
     * waits in its stead.
     */
    utimensat(store->directory, READER_TABLE, NULL, 0);

    int fd, code = database_write_guarded(&store->database, batch);
    if (code == DATABASE_UNREADABLE) {
        store->condition = ASTRAY;
        fail_to(store, "write", code, &store->astray);
        return fail_with(error, "%s", store->astray.text);
    }
    /* By the descriptor, since the name may have come to mean another file during the write. */
    if (mdb_env_get_fd(store->database.env, &fd) == 0)
        fstat(fd, &store->file);
    if (code) {
        /* After some failures LMDB refuses all further work until it is opened again. */
        database_close(&store->database);
        return fail_to(store, "write", code, error);
    }
    check_file(store);
    return store->condition != ASTRAY || fail_with(error, "%s", store->astray.text);
}

/* A daemon checked its store when it started. Any other may be damaged enough to crash LMDB. */
static bool check_if_idle(const char *directory, const char *path, uint32_t newest,
                          struct error *error)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool idle = fd >= 0 && access(path, R_OK) == 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;
    struct error why;
    enum verdict verdict = idle ? store_inspect(path, newest, &why) : STORE_SOUND;

    if (fd >= 0)
        close(fd);
    if (verdict == STORE_DAMAGED)
        return fail_with(error, "%s is damaged (%s)", path, why.text);
    return verdict == STORE_SOUND || fail_with(error, "cannot use %s: %s", path, why.text);
}

struct batch *store_peek(const char *directory, uint32_t newest, struct error *error)
{
    char *path = xasprintf("%s/" FILE_NAME, directory);
    struct database database = {.newest = newest};
    struct batch *copy = batch_new();
    bool done = check_if_idle(directory, path, newest, error) &&
                visit_file(&database, path, 0, database_gather, copy, error);

    free(path);
    copy->format = database.format;
    if (done)
        return copy;
    batch_free(copy);
    return NULL;
}
