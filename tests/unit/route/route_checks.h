/* Checks of routing's promises that share no code with it. They fail the current test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/support/graphs.h"

#define DEFAULTS ((struct route_options){0})

/* Walks a packet. Returns its hops between switches, or -1 if it is not delivered. */
int walk(const struct route_graph *graph, const struct route_tables *tables, uint32_t from,
         const struct route_destination *to, unsigned offset);

/*
 * Every LID arrives from every connected switch; multicast reaches each receiver once and no one
 * else; unicast and multicast together have no credit loop, or with inherited routes each alone;
 * and the writes turn the previous tables into the new ones without any new forwarding loop.
 */
void assert_sound(const struct route_graph *graph, struct route_result *result);

/* Counts the entries that changed though their old path still works. */
size_t count_needless_moves(const struct route_graph *graph, const struct route_tables *old,
                            const struct route_tables *new);

bool same_tables(const struct route_tables *a, const struct route_tables *b);
uint64_t busiest(const struct test_graph *fabric, const struct route_result *result);

/* Replaces `*result` with the next, which must be sound. */
void advance(struct test_graph *fabric, struct route_result *result, struct route_options options);
void finish(struct test_graph *fabric, struct route_result *result);
