#include "smd/io/trial.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "smd/features/lids/lids.h"
#include "smd/features/migration/report.h"
#include "smd/io/umad/umad.h"
#include "smd/io/worker.h"
#include "store/memo.h"
#include "store/store.h"

struct trial {
    int wake;
    struct worker *worker;
    struct sm_port *port;
    struct rehearsal *rehearsal;
};

static void send_mad(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                     unsigned timeout_ms)
{
    sm_port_send(((struct trial *)context)->port, to, mad, size, timeout_ms);
}

static void deliver(void *context, const struct mad_in *mad)
{
    rehearsal_receive(((struct trial *)context)->rehearsal, clock_now(), mad);
}

static bool rehearse(struct trial *trial, struct error *error)
{
    while (!sm_port_has_failed(trial->port, error)) {
        bool more = sm_port_deliver(trial->port, deliver, trial);

        worker_collect(trial->worker);

        usec_t now = clock_now(), due = rehearsal_step(trial->rehearsal, now);
        if (rehearsal_results(trial->rehearsal))
            return true;

        usec_t delay = MIN(due, now + SECOND) - clock_now();
        struct timespec timeout = {delay / SECOND, delay % SECOND * 1000};
        if (!more && delay > 0 && !sm_port_rest(trial->port) &&
            ppoll(&(struct pollfd){trial->wake, POLLIN, 0}, 1, &timeout, NULL) > 0)
            eventfd_read(trial->wake, &(eventfd_t){0});
    }
    return false;
}

static bool open_trial(struct trial *trial, const struct config *config, struct error *error)
{
    struct port_wish wish = {
        .guid = config->guid.first, .device = config->device, .number = config->port};

    trial->wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (trial->wake < 0)
        return fail_with(error, "cannot create an eventfd: %s", strerror(errno));
    if (!(trial->worker = worker_new("smd routes", trial->wake, error)) ||
        !(trial->port = sm_port_open(&wish, PORT_TO_READ, trial->wake, error)))
        return false;

    const struct host_port *identity = sm_port_identity(trial->port);
    trial->rehearsal = rehearsal_new(&(struct rehearsal_env){
        .policy = config->policy,
        .sender = {trial, send_mad},
        .jobs = worker_runner(trial->worker),
        .port = {identity->guid, identity->number},
    });

    struct bytes imported = memo_read(config->state_dir, MEMO_WAITING_LIDS);
    if (imported.data)
        lids_add_waiting(rehearsal_fabric(trial->rehearsal), (const char *)imported.data);
    bytes_free(imported);
    return true;
}

static bool report(const struct trial *trial, const struct config *config, usec_t took, bool json)
{
    json_t *result = trial_report(config, sm_port_identity(trial->port),
                                  store_exists(config->state_dir), trial->rehearsal, took);
    bool safe = json_is_true(json_object_get(result, "safe"));

    if (json) {
        json_dumpf(result, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        trial_print(stdout, result);
    }
    json_decref(result);
    return safe;
}

bool trial_run(const struct config *config, bool json, struct error *error)
{
    struct trial trial = {0};
    usec_t started = clock_now();
    bool done = open_trial(&trial, config, error) && rehearse(&trial, error);
    bool safe = done && report(&trial, config, clock_now() - started, json);

    if (done)
        error->text[0] = '\0';
    rehearsal_free(trial.rehearsal);
    workers_await(&trial.worker, 1, NEVER);
    if (trial.port)
        sm_port_close(trial.port);
    return safe;
}
