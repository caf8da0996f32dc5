/* What a command's dialogue may do in smctl. Like all the logic, it does no I/O of its own. */
#pragma once

#include <stdio.h>

#include "smd/control/json.h"

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum {
    EXIT_NO_MASTER = 2,
    EXIT_NO_DAEMON = 3,
    EXIT_USAGE = 64,
};

struct phrase {
    char text[256];
};

struct cli {
    const struct command *command;
    json_t *arguments; /* operands and options by lower-case name: strings, or true */
    const char *socket;
    bool json;
    bool streaming;          /* each JSON result takes one line */
    bool quiet;              /* failures are not reported */
    struct bytes attachment; /* goes with the next request; borrowed */
    uint32_t version;        /* the oldest protocol that can carry out the next request; 0: any */
    struct bytes received;   /* what was attached to a reply */
    int failure;             /* the exit status that the latest failure calls for */

    /* smctl supplies the rest. */
    FILE *out, *err;
    bool in_is_terminal, out_is_terminal, err_is_terminal, colour;
    /* Runs a command in the daemon. On failure it says why, sets `failure`, and returns NULL. */
    json_t *(*ask)(struct cli *cli, const char *command, const json_t *arguments);
    /* The operator's next line. False at the end of the input. */
    bool (*read_line)(struct phrase *line);
    /* Writes out what was printed, and sleeps. False if the output is broken. */
    bool (*pause)(usec_t duration);
    usec_t (*now)(void);
    int64_t (*wall_clock_ms)(void);                     /* since 1970 */
    struct phrase (*local_time)(int64_t ms_since_1970); /* to the second */
    const char *(*user_name)(uint32_t uid);             /* or NULL */
};

const char *cli_text(const struct cli *cli, const char *name); /* NULL if absent */
bool cli_flag(const struct cli *cli, const char *name);

/* An argument, made fit to be part of a result. */
json_t *cli_echo(const struct cli *cli, const char *name);

/* Asks the daemon for this very command, with the arguments as they stand. */
json_t *cli_ask_own(struct cli *cli);

/* As `ask`, but reports no failure. */
json_t *cli_ask_quietly(struct cli *cli, const char *command, const json_t *arguments);

/* Prints the result, as JSON or for a person, and frees it. NULL gives `failure`; else 0. */
int cli_print(struct cli *cli, json_t *result);

/* Says what is being waited for, if a person is watching. */
void cli_progress(const struct cli *cli, const char *line);

/* Reports a failure, in JSON too if that was asked for. Returns EXIT_FAILURE. */
PRINTF_LIKE(2, 3) int cli_fail(struct cli *cli, const char *format, ...);

/* Prints the warning, and asks whether to go on. If not, the command has failed. */
PRINTF_LIKE(2, 3) bool cli_confirm(struct cli *cli, const char *format, ...);
