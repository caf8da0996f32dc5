/*
 * One management class on a port, with a descriptor of its own. The owner reads it. libibumad can
 * wait for only one descriptor at a time, so while the owner sleeps a thread watches this one.
 */
#pragma once

#include "smd/ib/mad.h"
#include "smd/io/umad/devices.h"

/* The largest request that is delivered. A MultiPathRecord query of 510 GIDs takes 8 KiB. */
#define MAD_REQUEST_MAX 16384

typedef void mad_handler(void *context, const struct mad_in *mad);

/* The eventfd `wake` is raised when the thread sees something to read. Unless it `serves`, it hears
 * only the answers to its own requests. */
struct agent *agent_open(const struct host_port *port, uint8_t class, bool serves, int wake,
                         struct error *error);

/* The end comes in three steps, so that a port's agents wait together and vanish together. */
void agent_stop(struct agent *agent);
void agent_join(struct agent *agent);
void agent_close(struct agent *agent);

/* As struct mad_sender's. Returns 0, or an errno. */
int agent_send(struct agent *agent, const struct mad_address *to, const uint8_t *mad, size_t size,
               unsigned timeout_ms);

/* Hands over at most `limit` MADs. Returns whether to call again at once. */
bool agent_deliver(struct agent *agent, size_t limit, mad_handler *handle, void *context);

/*
 * The owner is about to sleep, so the thread watches again. But where MADs are streaming in and
 * out, and the owner `may_linger`, this returns true instead, and agent_linger waits for the next.
 */
bool agent_rest(struct agent *agent, bool may_linger);
void agent_linger(const struct agent *agent);

/* 0, or the errno with which reading has stopped for good. */
int agent_failure(const struct agent *agent);
