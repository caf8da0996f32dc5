/* A thread that runs jobs one after another, beside the owner's. */
#pragma once

#include "base/base.h"
#include "base/job.h"

/* A worker lasts as long as the process. The eventfd `wake` is raised when a job has run. */
struct worker *worker_new(const char *name, int wake, struct error *error);

void worker_start(struct worker *worker, struct job *job);
struct job_runner worker_runner(struct worker *worker);

/* On the owner's thread: calls `done` for each job that has run. */
void worker_collect(struct worker *worker);

/* Whether every job has had both its calls. */
bool worker_is_idle(const struct worker *worker);

/* Collects until all are idle, or until the deadline, and says which. NULL counts as idle. */
bool workers_await(struct worker *const *workers, size_t count, usec_t deadline);
