/* What `smctl explain` has to say of one port, and the sources that it asks. */
#pragma once

#include "smd/control/command.h"

struct examination;
struct vport;

/* Each text is a sentence without its full stop. */
struct findings {
    const struct call *call;
    json_t *wrong;        /* {kind, text} */
    json_t *notes;        /* worth knowing, but no fault */
    json_t *not_examined; /* why a fault might have been missed */
    /*
     * While a whole switch is explained: the port in hand, which then begins each finding. Empty
     * ports and slower peers are normal there.
     */
    unsigned of_switch_port;
};

/* A switch's port 0 stands for all its other ports. */
#define FOR_EACH_PORT_OF(each, subject)                                                            \
    for (const struct port *(each) = (subject) + !(subject)->number;                               \
         (each) <= (subject) + ((subject)->number ? 0 : (subject)->node->port_count); (each)++)

PRINTF_LIKE(3, 4)
void finding_put(struct findings *findings, const char *kind, const char *format, ...);

/* The state, speed, drains and alarms of the port and its link. */
void explain_link(struct findings *findings, const struct port *port);

/* Joins, P_Keys and virtual ports. Returns a row for each partition. `vport` may be NULL. */
json_t *explain_memberships(struct findings *findings, const struct port *port,
                            const struct vport *vport);

/* Each of these covers a whole switch if it is given its port 0. */
void explain_cabling(struct findings *findings, const struct port *port);
void explain_past(struct findings *findings, const struct port *port);
void examine_counters(struct examination *examination, const struct port *port);
void explain_counters(struct findings *findings, const struct examination *examination,
                      const struct port *port);

/* Of a switch that the cluster remembers, and that is not in the fabric. */
void explain_missing_switch(struct findings *findings, uint64_t guid);
