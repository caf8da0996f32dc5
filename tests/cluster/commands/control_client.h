/* smctl's end of the control socket, on the first machine of a simulated cluster. */
#pragma once

#include <jansson.h>

#include "smd/control/control.h"
#include "tests/support/expect.h"

struct console {
    struct testbed *bed;
    struct control *control;
    json_t *result; /* the latest reply's */
    size_t parts, finished, rows, longest_reply;
};

/* Takes the model, and starts two machines on it. They have settled when this returns. */
struct console *console_new(struct model *model);
void console_free(struct console *console);

void console_send(struct console *console, const char *command, const char *arguments);

/* One turn of the daemon's loop. */
void console_step(struct console *console);

/* For a command whose result is one reply. It is borrowed until the next. */
json_t *console_ask(struct console *console, const char *command, const char *arguments);
