/*
 * The records of policies: which descends from which, which M_Keys went before, and which of two
 * prevails when nodes that were apart meet.
 */
#pragma once

#include "proto/policy.pb-c.h"
#include "smd/config/policy.h"
#include "smd/core/fabric.h"

#define ANCESTORS_MAX 1024
#define M_KEYS_MAX 16
#define OLD_M_KEYS_MAX (M_KEYS_MAX - 2)

/* The source borrows the record's texts. */
struct policy_source source_of_record(const State__Policy *record);

static inline bool is_same_generation(const State__Policy *a, const State__Policy *b)
{
    return a && b && a->id == b->id && a->generation == b->generation;
}

/* As fabric_m_keys(). `record` may be NULL. */
size_t lineage_m_keys(const State__Policy *record, uint64_t wanted, uint64_t own,
                      uint64_t m_keys[M_KEYS_MAX]);

/* A record that is being made. It borrows its texts. */
struct policy_draft {
    State__Policy record;
    State__PolicyPart parts[PART_COUNT], *part_list[PART_COUNT];
    uint64_t ancestors[ANCESTORS_MAX];
    uint64_t old_m_keys[OLD_M_KEYS_MAX];
};

/*
 * The generation after `parent`, which may be NULL, and as yet without ancestors. The id is a hash,
 * so nodes that make the same edit while apart agree when they meet.
 */
void lineage_start(struct policy_draft *draft, const State__Policy *parent,
                   const struct policy_source *source);
void lineage_add_parent(struct policy_draft *draft, const State__Policy *parent,
                        uint64_t its_m_key);

struct merge_verdict {
    const State__Policy *winner, *loser;
    bool adopt; /* the winner is theirs */
    bool differ, conflict;
    const char *found; /* the found text that the winner is left with */
};

/* `differ` says whether the two policies mean anything different. */
struct merge_verdict lineage_judge(const State__Policy *ours, const State__Policy *theirs,
                                   bool differ);

/* The winner, as a descendant of both. */
void lineage_merge(struct policy_draft *draft, const struct merge_verdict *verdict,
                   uint64_t losers_m_key);

/*
 * The generations before the policy in force. One record holds them all, since older releases know
 * no other: the latest whole, and each earlier one as a patch on its successor.
 */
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
