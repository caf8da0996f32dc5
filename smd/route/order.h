/* Chooses the order of switches from which the allowed turns follow. */
#pragma once

#include "smd/route/shape.h"

/* The order that should carry traffic best. `old_root`, unless NO_NODE, wins if nearly as good. */
uint32_t *order_choose(const struct net *net, const struct shape *shape, uint32_t old_root);

/* By distance from the operator's roots. NULL if none of them is in the fabric. */
uint32_t *order_from_roots(const struct net *net, const struct route_roots *roots);

/* Keeps the first `count` nodes, and puts the rest after them, nearest first. */
void order_complete(const struct net *net, uint32_t *order, uint32_t count);

/* An estimate of congestion, to compare orders of one fabric. Lower is better. */
double order_cost(const struct net *net, const uint32_t *order);
