/* The links of the view: making and dropping them, and whether they may be used. */
#pragma once

#include "smd/topology/view.h"

void link_make(struct port *exit, struct port *entry);
void link_drop(struct port *port);

/* Directed routes then keep off the link, where there is another way. */
void link_suspect(struct port *exit);

/* The link is up, but has no peer in the view. `why` follows "the node behind it". */
void link_leave_unanswered(struct port *exit, const char *why);
void link_hold_out(struct port *exit, uint64_t guid, const struct port *incumbent);
void link_forget_trouble(struct port *exit);

static inline bool link_is_unresolved(const struct port *exit)
{
    return seen(exit)->link >= LINK_UNANSWERED;
}

/* What features say of it. */
enum link_use link_use(const struct port *port);
bool link_is_cut_off(const struct port *port);
/* Whether the link must stay in Init. */
bool link_is_held(const struct port *port);
/* Whether routes may count on the link. */
bool link_is_sound(const struct port *port);
