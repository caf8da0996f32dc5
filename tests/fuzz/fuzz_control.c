/*
 * Requests on the control socket. The input is offered as it is, and also as a well-formed request
 * whose command, arguments and attachment are its first line, its second, and the rest.
 */
#include "proto/control.pb-c.h"
#include "smd/control/control.h"
#include "smd/features/files/apply.h"
#include "tests/fuzz/live.h"

#define ROUNDS 4

static void drop_reply(void *context UNUSED, uint64_t client UNUSED, struct bytes message UNUSED,
                       bool last UNUSED)
{
}

static void note_read(void *wanted, uint64_t call, bool adopt UNUSED)
{
    *(uint64_t *)wanted = call;
}

static void drop_memo(void *context UNUSED, enum memo memo UNUSED, struct bytes content)
{
    bytes_free(content);
}

static bool is_never_remembering(void *context UNUSED)
{
    return false;
}

static enum log_level keep_log_level(void *context UNUSED, const enum log_level *level UNUSED)
{
    return LEVEL_INFO;
}

static void drop_fault(void *context UNUSED, enum fault fault UNUSED, usec_t when UNUSED,
                       usec_t length UNUSED)
{
}

static bool draw_zeros(void *secret, size_t size, struct error *error UNUSED)
{
    memset(secret, 0, size);
    return true;
}

static uint32_t always_root(void *context UNUSED, uint64_t client UNUSED)
{
    return 0;
}

/* The caller frees the data. */
static struct bytes wrap(const uint8_t *data, size_t size)
{
    char *text = memcpy(xcalloc(1, size + 1), data, size), *rest = text;
    Control__Request request = CONTROL__REQUEST__INIT;

    request.command = strsep(&rest, "\n");
    request.arguments = strsep(&rest, "\n");
    if (rest) {
        request.has_attachment = true;
        request.attachment = (ProtobufCBinaryData){size - (size_t)(rest - text), (uint8_t *)rest};
    }
    uint8_t *packed = xcalloc(1, control__request__get_packed_size(&request));
    struct bytes message = {packed, control__request__pack(&request, packed)};
    free(text);
    return message;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct testbed *bed = live_shared();
    struct machine *master = testbed_master(bed), *machine = master ? master : bed->machines;
    struct bytes wrapped = wrap(data, size);
    uint64_t read_for = 0;
    struct control *control = control_new(&(struct control_env){
        .manager = machine_enter(machine),
        .state_dir = "state",
        .log_level = keep_log_level,
        .inject = drop_fault,
        .draw_secret = draw_zeros,
        .user_of = always_root,
        .context = &read_for,
        .reply = drop_reply,
        .read_files = note_read,
        .remember = drop_memo,
        .is_remembering = is_never_remembering,
    });

    control_on_request(control, machine_now(machine), 1, (struct bytes){data, size});
    control_on_request(control, machine_now(machine), 2, wrapped);
    for (unsigned round = 0; round < ROUNDS; round++) {
        machine_enter(machine);
        control_step(control, machine_now(machine));
        if (read_for)
            files_on_read(control, read_for, NULL, "there are no files");
        read_for = 0;
        live_run(bed, 5 * MSEC);
    }
    control_free(control);
    bytes_free(wrapped);
    return 0;
}
