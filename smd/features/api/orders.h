/*
 * The owner's part of a request: it checks the token, and runs one command as a client would. It
 * does both only on a node that is in sync, so that neither a token nor an answer is ever stale.
 * Meanwhile an order waits, and a command that a takeover cut short is run again.
 */
#pragma once

#include "base/http.h"
#include "smd/control/background.h"
#include "smd/features/api/tokens.h"

/* Clients give up after 10 s. A read that has begun may take as long as its command allows. */
#define ORDER_PATIENCE (8 * SECOND)

struct order {
    struct background background; /* first, since the control knows the order by it */

    char from[64]; /* the client's address */
    struct credentials credentials;
    const struct command *command; /* NULL: only check the token */
    json_t *arguments;
    bool changes; /* something, so a read-only token will not do */
    /* Called once, on the owner's thread. The order is then the caller's again. */
    void (*done)(struct order *order);

    /* The outcome: a status, and either a reason or the texts of the result's parts. */
    enum http_status status;
    struct error error;
    char **parts;
    size_t part_count, part_capacity;

    usec_t deadline;
    uint64_t epoch; /* of the tenure in which it last began */
    struct order *prev, *next;
};

/* The feature's state. */
struct orders {
    struct order *list; /* oldest first */
    struct log_limit refusals;
};

/*
 * Call it between control_step and manager_step. A node learns in the latter that it has stalled,
 * so the order is then judged by nothing older than itself.
 */
void order_submit(struct control *control, usec_t now, struct order *order);

void order_drop_parts(struct order *order);

usec_t orders_step(struct control *control, usec_t now);
void orders_close(struct control *control);
