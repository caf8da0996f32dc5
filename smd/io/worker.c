#include "smd/io/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

struct task {
    struct job *job;
    struct task *prev, *next;
};

struct worker {
    pthread_t thread;
    int wake;
    size_t unfinished; /* the owner's */

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    struct task *waiting;
    struct task *finished;
};

static struct task *take_first(struct task **list)
{
    struct task *task = *list;

    if (task)
        DL_DELETE(*list, task);
    return task;
}

static void *work(void *context)
{
    struct worker *worker = context;

    pthread_mutex_lock(&worker->lock);
    for (;;) {
        while (!worker->waiting)
            pthread_cond_wait(&worker->changed, &worker->lock);

        struct task *task = take_first(&worker->waiting);
        pthread_mutex_unlock(&worker->lock);
        task->job->run(task->job);
        pthread_mutex_lock(&worker->lock);
        DL_APPEND(worker->finished, task);
        eventfd_write(worker->wake, 1);
    }
    return NULL;
}

struct worker *worker_new(const char *name, int wake, struct error *error)
{
    struct worker *worker = xcalloc(1, sizeof(*worker));

    worker->wake = wake;
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);

    int cause = pthread_create(&worker->thread, NULL, work, worker);
    if (cause) {
        fail_with(error, "cannot start a thread: %s", strerror(cause));
        free(worker);
        return NULL;
    }
    pthread_setname_np(worker->thread, name);
    return worker;
}

void worker_start(struct worker *worker, struct job *job)
{
    struct task *task = xcalloc(1, sizeof(*task));

    task->job = job;
    worker->unfinished++;
    pthread_mutex_lock(&worker->lock);
    DL_APPEND(worker->waiting, task);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->changed);
}

static void start_job(void *context, struct job *job)
{
    worker_start(context, job);
}

struct job_runner worker_runner(struct worker *worker)
{
    return (struct job_runner){worker, start_job};
}

void worker_collect(struct worker *worker)
{
    while (worker->unfinished) {
        pthread_mutex_lock(&worker->lock);
        struct task *task = take_first(&worker->finished);
        pthread_mutex_unlock(&worker->lock);
        if (!task)
            return;
        worker->unfinished--;
        task->job->done(task->job);
        free(task);
    }
}

bool worker_is_idle(const struct worker *worker)
{
    return worker->unfinished == 0;
}

/* A job's end may start another, on any worker. */
bool workers_await(struct worker *const *workers, size_t count, usec_t deadline)
{
    for (; clock_now() < deadline; usleep(MSEC)) {
        bool busy = false;

        for (size_t i = 0; i < count; i++)
            if (workers[i])
                worker_collect(workers[i]);
        for (size_t i = 0; i < count; i++)
            busy |= workers[i] && !worker_is_idle(workers[i]);
        if (!busy)
            return true;
    }
    return false;
}
