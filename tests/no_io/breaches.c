/* One reference to each kind of thing that the logic may not use. It is never linked. */
#include <infiniband/umad.h>
#include <jansson.h>
#include <lmdb.h>
#include <sys/socket.h>
#include <time.h>
#include <zmq.h>

#include "smd/io/worker.h"
#include "store/store.h"

bool breach(const char *path, struct timespec *time, MDB_env **env, struct error *error);

bool breach(const char *path, struct timespec *time, MDB_env **env, struct error *error)
{
    return worker_new(path, 0, error) && store_exists(path) && zmq_ctx_new() &&
           mdb_env_create(env) && umad_init() && fopen(path, "r") &&
           socket(AF_UNIX, SOCK_STREAM, 0) && clock_gettime(CLOCK_REALTIME, time) && clock_now() &&
           json_dumpf(json_string(path), stdout, 0) && fail_with(error, "%zu", strlen(path));
}
