/* `smctl log-level`: shows or sets how much this node logs. */
#include "smd/control/command.h"

static void run(struct call *call)
{
    const struct control_env *env = call->env;
    const char *name = call_text(call, "level");
    enum log_level level = LEVEL_ERROR;

    while (name && level <= LEVEL_DEBUG && strcasecmp(name, level_name(level)) != 0)
        level++;
    if (level > LEVEL_DEBUG) {
        call_fail(call, "the level must be error, warning, notice, info or debug");
        return;
    }
    level = env->log_level(env->context, name ? &level : NULL);
    call_done(call, json_pack("{s:s}", "level", level_name(level)));
}

static void show_level(const struct cli *cli, const json_t *result)
{
    print(cli, "%s\n", text_of(result, "level"));
}

const struct command log_level_command = {
    .name = "log-level",
    .topic = TOPIC_NODE,
    .usage = "[LEVEL]",
    .summary = "show or set how much this node logs",
    .help =
        "LEVEL is error, warning, notice, info or debug. It lasts until a reload or restart.\n\n"
        "  smctl log-level debug\n",
    .show = show_level,
    .run = run,
};
