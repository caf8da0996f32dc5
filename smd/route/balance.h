/* Moves routes off the busiest links, judged across the whole fabric and by speed. */
#pragma once

#include "smd/route/fill.h"

/*
 * After fill_afresh; or after fill_gaps, and then it moves only the routes of its `repairs`. It
 * lets be what would be in balance with `hosts_expected` hosts; with 0, it evens out all it can.
 */
void balance(struct draft *draft, const struct repairs *repairs, uint32_t hosts_expected);

/*
 * Moves what crosses a link with more load than `goal`, in any tables that keep to the turns.
 * Returns the highest load that is left.
 */
double balance_down_to(struct draft *draft, double goal);
