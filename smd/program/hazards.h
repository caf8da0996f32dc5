/*
 * The hazards of a first tenure. A running port keeps what the policy would harm, until the
 * operator accepts that hazard or changes what the policy asks of it, or the port goes down. Such a
 * hazard *stands*, and is published with the port. What cannot wait is done, and reported.
 */
#pragma once

#include "smd/program/state.h"

bool hazard_holds_back(const struct port *port, enum hazard hazard);

/* `harm` follows the port's name in messages. With NULL, the hazard does not stand there. */
void hazard_judge(struct port *port, enum hazard hazard, const char *harm);
/* Says which stand, and counts none. */
void hazards_set_standing(struct port *port, hazard_set standing);
/* For harm that cannot be held back. */
void hazard_incur(struct port *port, enum hazard hazard, const char *harm);
void hazards_forget(struct port *port);

/* Any policy but a tenure's first releases the hazards whose causes it changes. */
void hazards_follow_policy(struct sweep *sweep, bool is_first);
/* Raises and clears the alarms. */
void hazards_review(struct sweep *sweep);
