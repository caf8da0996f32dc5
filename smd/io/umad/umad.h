/* An open InfiniBand port, through libibumad: the three agents of an SM, and its IsSM bit. */
#pragma once

#include "smd/ib/mad.h"
#include "smd/io/umad/devices.h"

/* The largest request that is delivered. A MultiPathRecord query of 510 GIDs takes 8 KiB. */
#define MAD_REQUEST_MAX 16384

typedef void mad_handler(void *context, const struct mad_in *mad);

enum port_use {
    PORT_TO_MANAGE,
    PORT_TO_READ, /* beside whatever manager runs there: no issm, no requests in, only Gets out */
};

/* Opening and closing may block. The eventfd `wake` is raised when there is work for the owner. */
struct sm_port *sm_port_open(const struct port_wish *wish, enum port_use use, int wake,
                             struct error *error);
/* To manage, the port that was chosen for another use. */
struct sm_port *sm_port_open_chosen(const struct port_choice *choice, int wake,
                                    struct error *error);
void sm_port_close(struct sm_port *port);

/* In place of closing, before exit: clears IsSM and ends the threads, but still takes late MADs. */
void sm_port_stop(struct sm_port *port);

const struct host_port *sm_port_identity(const struct sm_port *port);
struct port_choice sm_port_choice(const struct sm_port *port);

/* As struct mad_sender's. */
void sm_port_send(struct sm_port *port, const struct mad_address *to, const uint8_t *mad,
                  size_t size, unsigned timeout_ms);

/* Hands over a bounded number of MADs, SMPs first. Returns whether to call again at once. */
bool sm_port_deliver(struct sm_port *port, mad_handler *handle, void *context);

/*
 * Before each sleep of the owner, or `wake` is not raised again. Amid a stream of MADs it saves two
 * changes of thread: it waits here for the next, a millisecond at most, and returns true. The owner
 * must then not sleep.
 */
bool sm_port_rest(struct sm_port *port);

/* Whether the port has stopped working, as when its device is removed, and then why. */
bool sm_port_has_failed(const struct sm_port *port, struct error *why);
