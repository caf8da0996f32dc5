#include "tests/support/errands.h"

#include <stdarg.h>
#include <stdio.h>
#include <utlist.h>

#include "base/message.h"
#include "proto/control.pb-c.h"
#include "smd/control/control.h"
#include "smd/control/json.h"

static const struct testbed *clock_bed;

static int64_t wall_clock_ms(void)
{
    return testbed_now(clock_bed) / MSEC;
}

static uint32_t user_of(void *machine UNUSED, uint64_t client UNUSED)
{
    return ERRAND_UID;
}

static void end(struct errand *errand, const char *failure)
{
    DL_DELETE(errand->machine->errands, errand);
    errand->state = failure ? ERRAND_FAILED : ERRAND_DONE;
    fail_with(&errand->failure, "%s", failure ? failure : "");
    if (errand->ended)
        errand->ended(errand);
}

static bool draw_secret(void *secret, size_t size, struct error *error UNUSED)
{
    uint64_t seed = (uint64_t)testbed_now(clock_bed);

    for (size_t i = 0; i < size; i++)
        ((uint8_t *)secret)[i] = (uint8_t)random_next(&seed);
    return true;
}

static void on_reply(void *machine, uint64_t client, struct bytes message, bool last)
{
    Control__Reply *reply = control__reply__unpack(NULL, message.size, message.data);
    struct errand *errand = ((struct machine *)machine)->errands;

    while ((uintptr_t)errand != client)
        errand = errand->next;
    if (reply->kind == CONTROL__REPLY__KIND__PART || reply->kind == CONTROL__REPLY__KIND__DONE)
        result_add_part(errand->result, reply->text);
    if (last)
        end(errand, reply->kind == CONTROL__REPLY__KIND__FAILED ? reply->text : NULL);
    control__reply__free_unpacked(reply, NULL);
}

static void open_controls(struct testbed *bed)
{
    clock_bed = bed;
    for (struct machine *each = bed->machines; each < bed->machines + bed->machine_count; each++)
        if (each->manager && !each->control)
            each->control = control_new(&(struct control_env){
                .manager = each->manager,
                .seed = (uint64_t)testbed_now(bed) * MACHINES_MAX + each->index,
                .context = each,
                .reply = on_reply,
                .user_of = user_of,
                .wall_clock_ms = wall_clock_ms,
                .draw_secret = draw_secret,
                .owner = ERRAND_UID,
            });
}

void errand_start(struct errand *errand, struct machine *machine, const char *command,
                  const char *format, ...)
{
    Control__Request request = CONTROL__REQUEST__INIT;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&request.arguments, format, args);
    va_end(args);
    assert(length >= 0 && errand->state != ERRAND_RUNS);
    for (char *quote = request.arguments; (quote = strchr(quote, '\''));)
        *quote = '"';
    request.command = (char *)command;
    json_decref(errand->result);
    *errand = (struct errand){ERRAND_RUNS, json_object(), .ended = errand->ended, machine};
    DL_APPEND(machine->errands, errand);
    open_controls(machine->bed);
    machine_enter(machine);

    struct bytes packed = message_pack(&request.base);
    control_on_request(machine->control, machine_now(machine), (uintptr_t)errand, packed);
    bytes_free(packed);
    free(request.arguments);
}

bool errand_finish(struct errand *errand)
{
    while (errand->state == ERRAND_RUNS && testbed_step(errand->machine->bed, NEVER))
        ;
    return errand->state == ERRAND_DONE;
}

void errand_clear(struct errand *errand)
{
    json_decref(errand->result);
    *errand = (struct errand){0};
}

usec_t errands_step(struct machine *machine)
{
    return machine->control ? control_step(machine->control, machine_now(machine)) : NEVER;
}

void errands_end(struct machine *machine)
{
    control_free(machine->control);
    machine->control = NULL;
    while (machine->errands)
        end(machine->errands, "the process has ended");
}
