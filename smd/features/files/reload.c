#include "smd/features/files/reload.h"

#include "smd/features/files/change.h"
#include "smd/features/files/own_files.h"

void files_on_start(struct control *control, usec_t now, struct config *config, const char *fault,
                    struct bytes base)
{
    struct own_files *files = own_files_of(control);

    own_files_start(files, config, fault, base);
    if (fault)
        return;
    files->cause = "start";
    files->uid = NO_USER;
    background_start(&files->applying, control, now, &config_resume_command);
}

void files_on_reload(struct control *control, usec_t now, uint32_t uid)
{
    struct own_files *files = own_files_of(control);

    files->applying.pause = 0;
    background_start(&files->applying, control, now, &config_reload_command)->uid = uid;
}

void files_on_read(struct control *control, uint64_t call, struct config *config,
                   const char *failure)
{
    if (control_give_files(control, call, config, failure))
        own_files_on_read(own_files_of(control), config, failure);
}

bool files_are_settled(struct control *control)
{
    return background_is_done(&own_files_of(control)->applying, own_files_of(control)->cause);
}

usec_t files_step(struct control *control, usec_t now)
{
    struct own_files *files = own_files_of(control);
    usec_t base = own_files_step(files, now);
    usec_t applying =
        background_repeat(&files->applying, control, now, &config_resume_command, files->cause);

    return MIN(base, applying);
}
