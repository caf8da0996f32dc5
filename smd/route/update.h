/* The three ways to make `draft->tables`, with load balanced across the fabric and by speed. */
#pragma once

#include "smd/route/fill.h"

/* Of the load on the busiest link of fresh tables. */
#define TOLERATED_IMBALANCE 1.05

/* With no regard to the previous tables. */
void update_afresh(struct draft *draft);

/*
 * Moves only the routes that no longer work, and adds those that are missing. It looks first at
 * the `suspects`, by node; if all the damage shows there, the whole tables are read only once.
 * With no suspects, new routes leave room for `hosts_expected` hosts in all.
 */
void update_by_repair(struct draft *draft, const bool *suspects, uint32_t hosts_expected);

/*
 * Also moves the routes that fresh tables would send over the `gained` channels (NULL for none), or
 * by a shorter path. If that is still clearly less balanced than fresh tables, it takes those;
 * with `spare_routes`, only if moving some more off the busiest links does not help.
 */
void update_by_merge(struct draft *draft, const bool *gained, bool spare_routes);
