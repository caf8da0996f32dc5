#include "tests/bench/operator.h"

#include "base/message.h"
#include "proto/control.pb-c.h"
#include "smd/control/control.h"
#include "smd/features/files/apply.h"
#include "smd/io/config_files.h"

struct session {
    uint64_t reading; /* the call that waits for the files */
    bool over;
};

static void on_reply(void *context, uint64_t client UNUSED, struct bytes message, bool last)
{
    if (!last)
        return;

    Control__Reply *reply = control__reply__unpack(NULL, message.size, message.data);
    require(reply->kind != CONTROL__REPLY__KIND__FAILED, reply->text);
    control__reply__free_unpacked(reply, NULL);
    ((struct session *)context)->over = true;
}

static void start_reading(void *context, uint64_t call, bool adopt UNUSED)
{
    ((struct session *)context)->reading = call;
}

static void take_up(void *context UNUSED, struct config *config UNUSED)
{
}

static void remember(void *context UNUSED, enum memo memo UNUSED, struct bytes content)
{
    bytes_free(content);
}

static bool is_remembering(void *context UNUSED)
{
    return false;
}

static struct config *config_with(const struct policy *policy)
{
    struct error error;
    struct config *config =
        config_load_node(&(struct config_request){.path = "smd.conf"}, "", &error);

    policy_free(config->policy);
    config->policy = policy_hold(policy);
    return config;
}

static void send_request(struct control *control, usec_t now, const char *command,
                         const char *arguments)
{
    Control__Request request = CONTROL__REQUEST__INIT;

    request.command = (char *)command;
    request.arguments = (char *)arguments;

    struct bytes packed = message_pack(&request.base);
    control_on_request(control, now, 1, packed);
    bytes_free(packed);
}

static struct control *open_control(struct machine *machine, struct session *session)
{
    static const struct config_request request = {.path = "smd.conf"};

    return control_new(&(struct control_env){
        .manager = machine_enter(machine),
        .state_dir = "",
        .context = session,
        .reply = on_reply,
        .request = &request,
        .directory = "/",
        .read_files = start_reading,
        .take_up = take_up,
        .remember = remember,
        .is_remembering = is_remembering,
    });
}

void operator_run_at(struct bench *bench, struct machine *node, const struct policy *files,
                     const char *command, const char *arguments)
{
    struct machine *master = bench->master;
    struct config *config = config_with(files ? files : node->policy);
    struct session session = {0};
    struct control *control = open_control(node, &session);
    struct control *masters = node == master ? NULL : open_control(master, NULL);

    send_request(control, machine_now(node), command, arguments);
    while (!session.over) {
        machine_enter(node);
        if (session.reading)
            files_on_read(control, session.reading, config, NULL);
        session.reading = 0;
        control_step(control, machine_now(node));
        if (masters) {
            machine_enter(master);
            control_step(masters, machine_now(master));
        }
        bench->advance(bench);
    }
    control_free(masters);
    control_free(control);
    config_free(config);
}

void operator_run(struct bench *bench, const struct policy *files, const char *command,
                  const char *arguments)
{
    operator_run_at(bench, bench->master, files, command, arguments);
}
