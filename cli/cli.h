/* How one of smctl's commands is written. Each is listed in commands.c. */
#pragma once

#include <jansson.h>

#include "base/base.h"

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum {
    EXIT_NO_MASTER = 2,
    EXIT_NO_DAEMON = 3,
    EXIT_USAGE = 64,
};

struct cli {
    const struct cli_command *command;
    const char *socket;
    bool json;
    bool streaming;          /* each JSON result takes one line */
    bool quiet;              /* failures are not reported */
    json_t *arguments;       /* operands and options by lower-case name: strings, or true */
    struct bytes attachment; /* goes with the next request; borrowed */
    uint32_t version;        /* the oldest protocol that can carry out the next request; 0: any */
    struct bytes received;   /* what was attached to a reply */
    int failure;             /* the exit status that the latest failure calls for */
};

struct cli_command {
    const char *name;
    /* Also the grammar: "SRC [DST] [--degraded] [--repeat N]". */
    const char *usage;
    const char *summary;
    const char *help; /* paragraphs and examples */
    /* Returns the exit status. Without it, the daemon is asked, and its result is printed. */
    int (*run)(struct cli *cli);
    /* Prints a result for a person. */
    void (*show)(const json_t *result);
};

extern const struct cli_command *const cli_commands[]; /* ends with NULL */

const char *cli_text(const struct cli *cli, const char *name); /* NULL if absent */
bool cli_flag(const struct cli *cli, const char *name);

/* An argument, made fit to be part of a result. */
json_t *cli_echo(const struct cli *cli, const char *name);

/* Runs a command in the daemon. On failure it says why, sets `failure`, and returns NULL. */
json_t *cli_ask(struct cli *cli, const char *command, const json_t *arguments);

/* Whether a daemon is there, even one that may not be asked. */
bool cli_daemon_listens(const struct cli *cli);

/*
 * The state directory of a node that is stopped, for the caller to free: --state-dir, or else the
 * usual configuration's. NULL, with a reason, if that may be another node's.
 */
char *cli_state_dir(const struct cli *cli, struct error *error);

/* Prints the result, as JSON or with `show`, and frees it. NULL gives `failure`; else 0. */
int cli_print(struct cli *cli, json_t *result);

/* Says what is being waited for, if a person is watching. */
void cli_progress(const char *line);

/* Reports a failure, in JSON too if that was asked for. Returns EXIT_FAILURE. */
PRINTF_LIKE(2, 3) int cli_fail(struct cli *cli, const char *format, ...);
