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

const struct command log_level_command = {.name = "log-level", .run = run};
