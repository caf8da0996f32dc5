/*
 * The generations before the policy in force. One record holds them all, since older releases know
 * no other: the latest whole, and each earlier one as a patch on its successor.
 */
#pragma once

#include "proto/policy.pb-c.h"
#include "smd/config/policy.h"
#include "smd/core/fabric.h"

#define EARLIER_MAX 62
#define PATCH_BYTES_MAX ((size_t)768 << 10)

#define TABLE_POLICY_HISTORY 6
extern const struct table previous_policy_table;

/* NULL if there is none. */
const State__Policy *generations_latest(const struct fabric *fabric);

/* On the master: makes `record` the latest. */
void generations_push(struct fabric *fabric, const State__Policy *record);

/* Gives a source for policy_source_free(), unless the generation is not kept. */
bool generations_restore(const State__Policy *previous, uint64_t generation,
                         struct policy_source *source, struct error *error);
