/* Causes a real failover at an operator's word, and measures what hosts saw of it. */
#include "smd/features/feature.h"
#include "smd/control/background.h"
#include "smd/features/drill/commands.h"

static void forget_outcome(struct control *control)
{
    json_decref(((struct background *)control->state[FEATURE_DRILL])->outcome);
}

static const struct control_feature control = {
    .commands = LIST_OF(command, &drill_command, &drill_outcome_command, &drill_conduct_command),
    .state_size = sizeof(struct background),
    .close = forget_outcome,
};

const struct feature drill_feature = {
    .control = &control,
};
