#include "tests/cluster/commands/control_client.h"

#include "base/message.h"
#include "proto/control.pb-c.h"

static void on_reply(void *context, uint64_t client UNUSED, struct bytes message, bool last)
{
    Control__Reply *reply = control__reply__unpack(NULL, message.size, message.data);
    struct console *console = context;

    if (reply->kind == CONTROL__REPLY__KIND__FAILED)
        fail_msg("%s", reply->text);
    json_decref(console->result);
    console->result = json_loads(reply->text, 0, NULL);
    console->rows += json_array_size(json_object_iter_value(json_object_iter(console->result)));
    console->parts += reply->kind == CONTROL__REPLY__KIND__PART;
    console->finished += last;
    console->longest_reply = MAX(console->longest_reply, message.size);
    control__reply__free_unpacked(reply, NULL);
}

struct console *console_new(struct model *model)
{
    struct console *console = xcalloc(1, sizeof(*console));

    console->bed = testbed_new(model, 2, "");
    testbed_start_all(console->bed);
    assert_settles(console->bed);
    console->control = control_new(&(struct control_env){
        .manager = console->bed->machines->manager, .context = console, .reply = on_reply});
    return console;
}

void console_free(struct console *console)
{
    control_free(console->control);
    testbed_free(console->bed);
    json_decref(console->result);
    free(console);
}

void console_send(struct console *console, const char *command, const char *arguments)
{
    Control__Request request = CONTROL__REQUEST__INIT;

    request.command = (char *)command;
    request.arguments = (char *)arguments;

    struct bytes packed = message_pack(&request.base);
    control_on_request(console->control, machine_now(console->bed->machines), 1, packed);
    bytes_free(packed);
}

void console_step(struct console *console)
{
    machine_enter(console->bed->machines);
    control_step(console->control, machine_now(console->bed->machines));
    testbed_run(console->bed, MSEC);
}

json_t *console_ask(struct console *console, const char *command, const char *arguments)
{
    size_t finished = console->finished;

    console_send(console, command, arguments);
    while (console->finished == finished)
        console_step(console);
    return console->result;
}
