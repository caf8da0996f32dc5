/* What the daemon does for a manager, done with fakes. */
#include <utlist.h>

#include "smd/features/spare/port.h"
#include "tests/support/errands.h"
#include "tests/support/internal.h"
#include "tests/support/ledger.h"
#include "tests/support/pace.h"

#define SPINS_MAX 200000

static struct fake_clock *clock_of(const struct machine *machine)
{
    return &machine->bed->model->clock;
}

usec_t machine_now(const struct machine *machine)
{
    usec_t now = clock_of(machine)->now;

    return machine->clock_offset + now + now * machine->clock_drift_ppm / SECOND;
}

/* Never early, so that a step finds its deadline due. */
static usec_t true_time(const struct machine *machine, usec_t local)
{
    usec_t wait = MIN(local - machine_now(machine), 3600 * SECOND);

    if (wait <= 0)
        return clock_of(machine)->now;
    return clock_of(machine)->now + wait * SECOND / (SECOND + machine->clock_drift_ppm) +
           (machine->clock_drift_ppm ? 2 : 0);
}

bool machine_is_running(const struct machine *machine)
{
    return machine->manager && !machine->frozen;
}

bool machine_is_off(const struct machine *machine)
{
    return machine->port->node->off && (!machine->spare || machine->spare->node->off);
}

bool machine_is_master(const struct machine *machine)
{
    return machine->manager && machine->status.self->state == SM_MASTER;
}

struct fabric *machine_fabric(const struct machine *machine)
{
    return manager_fabric(machine->manager);
}

static void wake(struct machine *machine)
{
    if (machine_is_running(machine))
        fake_timer_set(clock_of(machine), &machine->step, clock_of(machine)->now);
}

struct manager *machine_enter(struct machine *machine)
{
    machine->bed->running = machine;
    wake(machine);
    return machine->manager;
}

struct input *input_new(unsigned kind, const void *data, size_t size)
{
    struct input *input = xreallocarray(NULL, sizeof(*input) + size, 1);

    input->kind = kind;
    input->size = size;
    input->data = input->storage;
    if (size)
        memcpy(input->data, data, size);
    return input;
}

static void input_free(struct input *input)
{
    if (input->data != input->storage)
        free(input->data);
    free(input);
}

void inputs_free(struct input **list)
{
    for (struct input *input = *list, *next; input; input = next) {
        next = input->next;
        input_free(input);
    }
    *list = NULL;
}

void machine_deliver(struct machine *machine, struct input *input)
{
    if (!machine->manager) {
        input_free(input);
        return;
    }
    if (machine->bed->tamper)
        machine->bed->tamper(machine->bed, input->kind == INPUT_MAD, input->data, input->size);
    DL_APPEND(machine->inbox, input);
    wake(machine);
}

void machine_receive_mad(void *machine, const struct mad_in *mad)
{
    struct input *input = input_new(INPUT_MAD, mad->data, MAX(mad->size, MAD_SIZE));

    input->mad = *mad;
    input->mad.data = input->data;
    machine_deliver(machine, input);
}

static void send_mad(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                     unsigned timeout_ms)
{
    struct machine *machine = context;

    if (machine->agent)
        model_sender(machine->agent).send(machine->agent, to, mad, size, timeout_ms);
}

static void start_write(void *context, struct batch *batch)
{
    struct machine *machine = context;

    if (machine->disk.writing)
        testbed_break(machine->bed, "%s began a write before the last one ended", machine->name);
    batch_free(machine->disk.writing);
    machine->disk.writing = batch;
    fake_timer_set(clock_of(machine), &machine->disk.timer,
                   testbed_after(machine->bed, machine->disk.latency));
}

static void end_write(struct machine *machine, bool certain)
{
    struct fake_disk *disk = &machine->disk;

    if (disk->writing && disk->fault != DISK_FULL && (certain || testbed_random(machine->bed, 2)))
        fake_disk_apply(disk, disk->writing);
    batch_free(disk->writing);
    disk->writing = NULL;
    fake_timer_stop(clock_of(machine), &disk->timer);
}

static void finish_write(void *context)
{
    static const char *const failures[] = {NULL, "No space left on device", "Input/output error"};
    struct machine *machine = context;
    struct input *input = input_new(INPUT_WRITTEN, NULL, 0);

    end_write(machine, !machine->disk.fault);
    machine->bed->stores_failed |= machine->disk.fault != DISK_SOUND;
    input->failure = failures[machine->disk.fault];
    machine_deliver(machine, input);
}

static void start_job(void *context, struct job *job)
{
    struct machine *machine = context;
    struct input *input = input_new(INPUT_JOB, NULL, 0);

    input->job = job;
    input->due = testbed_after(machine->bed, machine->bed->job_time);
    DL_APPEND(machine->jobs, input);
    fake_timer_set(clock_of(machine), &machine->job_timer, machine->jobs->due);
}

static void finish_job(void *context)
{
    struct machine *machine = context;
    struct input *input = machine->jobs;

    DL_DELETE(machine->jobs, input);
    fake_timer_set(clock_of(machine), &machine->job_timer,
                   machine->jobs ? machine->jobs->due : NEVER);
    machine_deliver(machine, input);
}

static void hand_to_manager(struct machine *machine, const struct input *input)
{
    usec_t now = machine_now(machine);

    switch (input->kind) {
    case INPUT_MAD:
        manager_on_mad(machine->manager, now, &input->mad);
        break;
    case INPUT_SPARE_MAD:
        spare_on_mad(machine->manager, now, &input->mad);
        break;
    case INPUT_MESSAGE:
        manager_on_peer_message(machine->manager, now, input->path,
                                (struct bytes){input->data, input->size});
        break;
    case INPUT_LINK:
        manager_on_link(machine->manager, now, input->link.peer, input->path, input->link.event);
        break;
    case INPUT_WRITTEN:
        manager_on_written(machine->manager, now, input->failure);
        break;
    case INPUT_JOB:
        input->job->run(input->job);
        input->job->done(input->job);
        break;
    }
}

/* Jobs must end before their manager is freed, though nothing that they do gets out. */
static void finish_all_jobs(struct machine *machine)
{
    while (machine->inbox || machine->jobs) {
        struct input **list = machine->inbox ? &machine->inbox : &machine->jobs, *input = *list;

        DL_DELETE(*list, input);
        if (input->kind == INPUT_JOB)
            hand_to_manager(machine, input);
        input_free(input);
    }
}

static void end_process(struct machine *machine)
{
    struct manager *manager = machine->manager;

    machine->bed->running = machine;
    errands_end(machine);
    if (machine->agent)
        model_detach(machine->agent);
    if (machine->spare_agent)
        model_detach(machine->spare_agent);
    machine->agent = machine->spare_agent = NULL;
    end_write(machine, false);
    machine->manager = NULL;
    network_changed(machine);
    finish_all_jobs(machine);
    manager_free(manager);
    batch_free(machine->disk.writing);
    machine->disk.writing = NULL;
    fake_timer_stop(clock_of(machine), &machine->disk.timer);
    fake_timer_stop(clock_of(machine), &machine->job_timer);
    fake_timer_stop(clock_of(machine), &machine->step);
    machine->frozen = machine->stopping = false;
    ledger_observe(machine);
}

static void take_step(struct machine *machine)
{
    struct testbed *bed = machine->bed;
    usec_t now = machine_now(machine), due = errands_step(machine);
    usec_t next = manager_step(machine->manager, now);

    next = spare_port_follow(machine) ? now : MIN(next, due);
    machine->spins = now == machine->spin_time ? machine->spins + 1 : 0;
    machine->spin_time = now;
    if (machine->spins == SPINS_MAX)
        testbed_break(bed, "%s asks for step after step, and time stands still", machine->name);
    fake_timer_set(clock_of(machine), &machine->step, true_time(machine, next));
    manager_status(machine->manager, now, &machine->status);
    ledger_observe(machine);
    if (machine->stopping && manager_has_stopped(machine->manager)) {
        testbed_note(bed, "%s exits", machine->name);
        end_process(machine);
    }
}

static void run(void *context)
{
    struct machine *machine = context;

    machine->bed->running = machine;
    while (machine->inbox) {
        struct input *input = machine->inbox;

        DL_DELETE(machine->inbox, input);
        hand_to_manager(machine, input);
        input_free(input);
    }
    take_step(machine);
    if (machine->bed->after_step)
        machine->bed->after_step(machine);
}

void machine_init(struct machine *machine)
{
    machine->step = (struct fake_timer){.fire = run, .context = machine};
    machine->job_timer = (struct fake_timer){.fire = finish_job, .context = machine};
    machine->disk.timer = (struct fake_timer){.fire = finish_write, .context = machine};
    machine->disk.latency = 500;
    network_init(machine);
    pace_set(PACE_USUAL);
}

static size_t list_members(const struct machine *machine, struct manager_member *members)
{
    size_t count = 0;

    for (size_t i = 0; i < machine->bed->machine_count; i++) {
        const struct machine *other = &machine->bed->machines[i];

        if (other == machine || machine->members >> i & 1)
            members[count++] = (struct manager_member){other->name, other->priority,
                                                       machine->bed->second_network != SECOND_NONE};
    }
    return count;
}

static bool load_record(void *manager, struct bytes key, struct bytes value)
{
    return manager_load(manager, key, value);
}

void machine_start(struct machine *machine)
{
    struct testbed *bed = machine->bed;
    struct manager_member members[MACHINES_MAX];
    struct local_port port = model_local_port(machine->port);

    if (machine->manager) {
        spare_port_open(machine);
        return;
    }
    testbed_note(bed, "%s starts", machine->name);
    model_power(machine->port->node, true);
    bed->running = machine;
    machine->manager = manager_new(
        &(struct manager_settings){
            .name = machine->name,
            .members = members,
            .member_count = list_members(machine, members),
            .policy = machine->policy,
            .inactive = machine->inactive,
            .seed = testbed_random(bed, UINT64_MAX),
        },
        &(struct manager_io){
            .mads = {machine, send_mad},
            .jobs = {machine, start_job},
            .context = machine,
            .send_to_peer = network_send,
            .write = start_write,
        });
    if (!fake_disk_read(&machine->disk, load_record, machine->manager))
        testbed_break(bed, "%s cannot load what it stored", machine->name);
    if (machine->store_lost)
        manager_store_lost(machine->manager, "the test damaged it");
    machine->store_lost = false;
    machine->agent = model_attach_sm(machine->port, machine_receive_mad, machine);
    manager_set_port(machine->manager, &port, NULL);
    spare_port_open(machine);
    if (bed->second_network == SECOND_IPOIB)
        manager_set_path_over_fabric(machine->manager, 1, true);
    network_changed(machine);
    take_step(machine);
}

void machine_kill(struct machine *machine)
{
    if (!machine->manager)
        return;
    testbed_note(machine->bed, "%s is killed", machine->name);
    end_process(machine);
}

void machine_stop(struct machine *machine)
{
    if (!machine_is_running(machine) || machine->stopping)
        return;
    testbed_note(machine->bed, "%s is asked to stop", machine->name);
    machine->stopping = true;
    manager_shut_down(machine_enter(machine), machine_now(machine));
}

void machine_power_off(struct machine *machine)
{
    testbed_note(machine->bed, "%s loses power", machine->name);
    model_power(machine->port->node, false);
    if (machine->spare)
        model_power(machine->spare->node, false);
    if (machine->manager)
        end_process(machine);
}

void machine_freeze(struct machine *machine)
{
    if (!machine_is_running(machine))
        return;
    testbed_note(machine->bed, "%s freezes", machine->name);
    machine->frozen = true;
    fake_timer_stop(clock_of(machine), &machine->step);
}

void machine_thaw(struct machine *machine)
{
    if (!machine->frozen)
        return;
    testbed_note(machine->bed, "%s thaws", machine->name);
    machine->frozen = false;
    machine->bed->running = machine;
    network_changed(machine);
    /* It may have stopped just after looking for input, and so acts before it looks again. */
    if (testbed_random(machine->bed, 2))
        take_step(machine);
    wake(machine);
}

void machine_lose_store(struct machine *machine)
{
    machine_kill(machine);
    testbed_note(machine->bed, "the store of %s is damaged", machine->name);
    fake_disk_erase(&machine->disk);
    machine->store_lost = machine->bed->stores_failed = true;
}

void machine_set_members(struct machine *machine, unsigned members)
{
    struct manager_member list[MACHINES_MAX];

    if (machine->frozen || machine->members == members)
        return;
    testbed_note(machine->bed, "%s is given the members 0x%x", machine->name, members);
    machine->members = members;
    if (!machine->manager)
        return;
    manager_set_members(machine_enter(machine), list, list_members(machine, list));
    network_changed(machine);
}

bool machine_hand_over(struct machine *machine, const struct machine *to)
{
    struct error error;

    if (!machine_is_running(machine))
        return false;
    const char *chosen = manager_hand_over(machine_enter(machine), machine_now(machine),
                                           to ? to->name : NULL, false, &error);
    testbed_note(machine->bed, "%s is asked to hand over: %s", machine->name,
                 chosen ? chosen : error.text);
    return chosen;
}
