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

/* It borrows the record's texts. */
struct policy_source source_of_record(const State__Policy *record);

/* Makes `record` the latest of them. `previous`, which may be NULL, is so now. */
void generations_push(struct fabric *fabric, const State__Policy *record,
                      const State__Policy *previous);

/* Gives a source for policy_source_free(), unless the generation is not kept. */
bool generations_restore(const State__Policy *previous, uint64_t generation,
                         struct policy_source *source, struct error *error);
