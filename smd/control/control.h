/* Runs smctl's commands. Requests come in as bytes and replies go out as bytes; it does no I/O. */
#pragma once

#include "smd/config/config.h"
#include "smd/manager/manager.h"
#include "store/memo.h"

/* Room for a whole policy, within what may be relayed to the master. */
#define CONTROL_REQUEST_MAX ((size_t)12 << 20)
#define CONTROL_CALLS_MAX 128 /* for operators, and as many for programs */

enum fault {
    FAULT_CRASH,
    FAULT_FREEZE,
    FAULT_FREEZE_AND_CRASH, /* silent at first, and then back with no memory, as after a power cut
                             */
};

/* None of these calls back from inside. */
struct control_env {
    struct manager *manager;
    uint64_t seed;         /* random: tells this process's relayed calls from its predecessor's */
    const char *state_dir; /* for status */
    void *context;
    /* An encoded Control__Reply. After the `last`, the client is forgotten. */
    void (*reply)(void *context, uint64_t client, struct bytes message, bool last);
    /* The user at the other end, or NO_USER. Optional. */
    uint32_t (*user_of)(void *context, uint64_t client);
    int64_t (*wall_clock_ms)(void); /* since 1970; only shown. Optional */
    /* Fills up to 256 bytes with what nobody can guess. */
    bool (*draw_secret)(void *secret, size_t size, struct error *error);

    const struct config_request *request; /* which files, with which flags */
    const char *directory;                /* where relative paths start */
    uint32_t owner;                       /* the daemon's user, who may see the keys as root may */
    /* Reads this node's files; with `adopt`, as its own policy. Ends in control_give_files. */
    void (*read_files)(void *context, uint64_t call, bool adopt);
    /* Acts on the node's own keys in files that were adopted, and may hold the configuration. */
    void (*take_up)(void *context, struct config *config);
    /* Takes the bytes, and writes them in its own time. */
    void (*remember)(void *context, enum memo memo, struct bytes content);
    bool (*is_remembering)(void *context);

    /* Sets the level if it is given one, and returns the level in force. */
    enum log_level (*log_level)(void *context, const enum log_level *level);
    /* For drills: the process fails at `when`, and is back by itself after `length`. */
    void (*inject)(void *context, enum fault fault, usec_t when, usec_t length);
};

struct control *control_new(const struct control_env *env);
void control_free(struct control *control);

/* Takes an encoded Control__Request. `client` is any number but 0. */
void control_on_request(struct control *control, usec_t now, uint64_t client, struct bytes message);

/* The client has left. A command that changes something runs to its end. */
void control_on_hangup(struct control *control, uint64_t client);

/*
 * Gives a call the files that it asked for; or NULL, with a `failure`, if they were refused. The
 * call holds `config`. Returns whether the node is to adopt them as its own.
 */
bool control_give_files(struct control *control, uint64_t id, struct config *config,
                        const char *failure);

/* Call it before each manager_step. Returns when it next needs a call. */
usec_t control_step(struct control *control, usec_t now);
