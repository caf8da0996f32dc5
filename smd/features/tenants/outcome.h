/* Makes a command's change, records it, and waits until it is committed and in force. */
#pragma once

#include "smd/control/command.h"
#include "smd/features/tenants/change.h"

#define CHANGE_TIMEOUT (60 * SECOND)

/* The state of such a command. */
struct outcome {
    struct change_effect effect;
    uint16_t pkey;
    uint64_t followed; /* see follow_goal() */
    size_t checked;    /* of the GUIDs that it touched */
    size_t open, unenforced, failed;
    uint64_t first_open, first_unenforced;

    enum change_failure failure;
    struct error error;
};

/* Fills in the change from the call's arguments, or refuses the call. Its members are freed after.
 */
typedef bool change_reader(struct call *call, struct tenant_change *change);

/* One round of the command. Returns whether that is over, with call->result or a failure. */
bool outcome_step(struct call *call, change_reader *read);

/* Sets the failure, and returns false. */
PRINTF_LIKE(3, 4)
bool outcome_refuse(struct call *call, enum change_failure failure, const char *format, ...);

void outcome_release(void *state);
