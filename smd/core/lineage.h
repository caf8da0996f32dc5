/*
 * The records of policies: which descends from which, which M_Keys went before, and which of two
 * prevails when nodes that were apart meet.
 */
#pragma once

#include "proto/policy.pb-c.h"
#include "smd/config/policy.h"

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
