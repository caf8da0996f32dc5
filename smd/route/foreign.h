/*
 * Routes that smd did not choose: another manager's, or those of lfts_file. They need not obey any
 * order of switches, so they are laid over tables that do, and the checker judges the mix.
 */
#pragma once

#include "smd/route/adoption.h"
#include "smd/route/fill.h"

/* Both tables drop whatever they do not list, and what they list delivers. */
struct foreign {
    const struct net *net;
    const struct route_tables *given; /* while they are sifted */
    struct route_tables working;
    struct route_tables carrying; /* the part of `working` on paths from host to host */
};

/* From `given`, or if that is NULL from the graph's previous tables. */
void foreign_sift(struct foreign *foreign, const struct net *net, const struct route_tables *given);
/* From lfts_file. False unless its hosts reach each other: dumps often lack routes to switches. */
bool foreign_import(struct foreign *foreign, const struct net *net, const struct route_dump *dump,
                    struct error *error);
void foreign_free(struct foreign *foreign);

/* Replaces `order` if another is found that forbids fewer of the routes' turns. */
void foreign_fit_order(const struct foreign *foreign, const struct net *net, uint32_t *order);

/* Whether the order allows every turn of the tables. */
bool foreign_obeys(const struct net *net, const struct route_tables *tables, const uint32_t *order);

/* Puts the `kept` entries into the draft's whole tables, unless that leaves a credit loop. */
bool foreign_restore(struct draft *draft, const struct route_tables *kept);

/* The same, whatever comes of it. */
void foreign_impose(struct draft *draft, const struct route_tables *kept);

/* Takes the `fresh` routes that cross the `gained` channels, if that is safe and no less even. */
void foreign_regain(struct draft *draft, const struct route_tables *fresh, const bool *gained);

/* Compares the routes `found` with `tables`. Fills in all but `fresh_load`. */
void adoption_describe(struct route_adoption *adoption, const struct net *net,
                       const struct foreign *found, const struct route_tables *tables);
