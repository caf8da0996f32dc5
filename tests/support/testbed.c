#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "tests/support/internal.h"
#include "tests/support/ledger.h"
#include "tests/support/policies.h"

#define TOP_PRIORITY 12

static void add_line(struct testbed *bed, const char *who, const char *text)
{
    usec_t now = testbed_now(bed);
    size_t room = strlen(text) + 32;

    bed->log = grow(bed->log, &bed->log_capacity, bed->log_size + room, 1);
    char *line = bed->log + bed->log_size;
    bed->log_size += snprintf(line, room, "%3" PRId64 ".%06" PRId64 " %s: %s\n", now / SECOND,
                              now % SECOND, who, text);
    if (bed->tracing)
        fputs(line, stderr);
}

static void take_line(void *context, enum log_level level UNUSED, const char *line)
{
    struct testbed *bed = context;

    add_line(bed, bed->running ? bed->running->name : "?", line);
}

void testbed_note(struct testbed *bed, const char *format, ...)
{
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    add_line(bed, "*", text);
}

void testbed_break(struct testbed *bed, const char *format, ...)
{
    va_list args;

    if (bed->broken)
        return;
    bed->broken = true;
    va_start(args, format);
    vsnprintf(bed->breach.text, sizeof(bed->breach.text), format, args);
    va_end(args);
    add_line(bed, "!", bed->breach.text);
}

bool testbed_logged(const struct testbed *bed, const char *text)
{
    return bed->log && strstr(bed->log, text);
}

struct host *testbed_add_host(struct testbed *bed, struct model_port *port)
{
    struct host *host = host_new(port);

    bed->hosts = xreallocarray(bed->hosts, bed->host_count + 1, sizeof(host));
    bed->hosts[bed->host_count++] = host;
    ledger_add_host(bed, host);
    return host;
}

static void start_log(struct testbed *bed)
{
    const char *trace = getenv("SMD_TRACE");

    bed->tracing = trace;
    log_set_sink(take_line, bed);
    log_set_level(trace && strcmp(trace, "debug") == 0 ? LEVEL_DEBUG : LEVEL_INFO);
}

struct testbed *testbed_new(struct model *model, size_t machines, const char *settings)
{
    struct testbed *bed = xcalloc(1, sizeof(*bed));
    size_t adapters = 0;

    assert(machines <= MACHINES_MAX && model_host_port(model, machines - 1));
    bed->model = model;
    bed->machine_count = machines;
    bed->network_delay = 100;
    bed->job_time = MSEC;
    start_log(bed);
    ledger_open(bed);
    for (size_t i = 0; i < machines; i++) {
        bed->machines[i] = (struct machine){
            .bed = bed,
            .index = i,
            .name = {(char)('a' + i)},
            .port = model_host_port(model, i),
            .first_port = model_host_port(model, i),
            .priority = TOP_PRIORITY - i,
            .members = (1U << machines) - 1,
            .keys = 1,
            .policy = policy_from_text(settings, NULL, NULL),
        };
        machine_init(&bed->machines[i]);
    }
    for (size_t i = 0; i < model->node_count; i++)
        if (model->nodes[i]->type == NODE_ADAPTER && adapters++ >= machines)
            testbed_add_host(bed, &model->nodes[i]->ports[1]);
    return bed;
}

void testbed_free(struct testbed *bed)
{
    bed->tracing = false;
    for (size_t i = 0; i < bed->machine_count; i++)
        machine_kill(&bed->machines[i]);
    for (size_t i = 0; i < bed->machine_count; i++) {
        fake_disk_erase(&bed->machines[i].disk);
        policy_free(bed->machines[i].policy);
        for (size_t j = 0; j < bed->machine_count; j++) {
            inputs_free(&bed->machines[i].connections[j].queue);
            inputs_free(&bed->machines[i].second_connections[j].queue);
        }
    }
    for (size_t i = 0; i < bed->host_count; i++)
        host_free(bed->hosts[i]);
    log_set_sink(NULL, NULL);
    ledger_close(bed);
    model_free(bed->model);
    free(bed->hosts);
    free(bed->log);
    free(bed);
}

void testbed_start_all(struct testbed *bed)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        machine_start(&bed->machines[i]);
}

bool testbed_step(struct testbed *bed, usec_t limit)
{
    if (bed->model->violations)
        testbed_break(bed, "violation %s", bed->model->first_violation.text);
    return !bed->broken && model_step(bed->model, limit);
}

void testbed_run(struct testbed *bed, usec_t duration)
{
    usec_t end = testbed_now(bed) + duration;

    while (testbed_step(bed, end))
        ;
}

usec_t testbed_now(const struct testbed *bed)
{
    return model_now(bed->model);
}

uint64_t testbed_random(struct testbed *bed, uint64_t limit)
{
    return random_next(&bed->model->random) % limit;
}

usec_t testbed_after(struct testbed *bed, usec_t least)
{
    return testbed_now(bed) + least + (usec_t)testbed_random(bed, least + 1);
}

void machine_stall_log(struct machine *machine, bool stalled)
{
    if (!machine->manager)
        return;
    if (stalled)
        testbed_note(machine->bed, "the log of %s stalls", machine->name);
    manager_set_log_stalled(machine_enter(machine), stalled);
}

struct machine *testbed_master(struct testbed *bed)
{
    for (size_t i = 0; i < bed->machine_count; i++)
        if (machine_is_master(&bed->machines[i]) && !bed->machines[i].frozen)
            return &bed->machines[i];
    return NULL;
}

unsigned testbed_master_count(const struct testbed *bed)
{
    unsigned count = 0;

    for (size_t i = 0; i < bed->machine_count; i++)
        count += machine_is_master(&bed->machines[i]) && !bed->machines[i].frozen;
    return count;
}
