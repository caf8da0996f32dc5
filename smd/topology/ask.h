/* Requests to the devices of the view, by directed route and with the right M_Key. */
#pragma once

#include "smd/topology/view.h"

/* Called at once if there is no route. Until it is, the request is among the view's `queries`. */
typedef void answer_handler(struct port *port, const struct mad_result *result);

void ask_get(struct port *port, uint16_t attribute, uint32_t modifier, answer_handler *handler);
void ask_set(struct port *port, uint16_t attribute, uint32_t modifier, const uint8_t *data,
             answer_handler *handler);

/* NodeInfo of whatever is at the end of `path`; `expected` may be NULL. */
void ask_who(struct port *port, const struct dr_path *path, const struct device *expected,
             answer_handler *handler);
void ask_local_node(struct view *view, void (*handler)(struct view *, const struct mad_result *));

/*
 * If the oldest request has waited out a timeout, asks the switches on its way whether those links
 * are still up. What was sent down a dead one is then given up at once, and what follows goes
 * another way. Returns when to call it again.
 */
usec_t ask_about_delay(struct view *view);

/* Forgets every request of the view, with no call to its handler. */
void ask_cancel(struct view *view);

/* `device` may be NULL. */
uint64_t ask_key(const struct view *view, const struct device *device);
