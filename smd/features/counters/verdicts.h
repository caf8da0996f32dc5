/* The ports that keep erring or are congested. Samples are never replicated, but these are. */
#pragma once

#include "proto/counters.pb-c.h"
#include "smd/core/fabric.h"

#define VERDICT_KEY_SIZE 9
#define ERRING_MAX 1024
#define CONGESTED_MAX 256
#define VERDICTS_MAX (ERRING_MAX + CONGESTED_MAX)

struct verdict {
    uint8_t key[VERDICT_KEY_SIZE];
    uint64_t guid; /* of the node */
    uint8_t number;
    bool erring, congested;
    size_t place;   /* in the report that it came with, which has the most congested first */
    char cause[32]; /* if it is erring, the name of the counter that showed it */
};

/* These work on any list of verdicts, which owns its items. */
const struct verdict *verdict_find(const struct sorted *list, uint64_t guid, uint8_t number);
struct verdict *verdict_put(struct sorted *list, uint64_t guid, uint8_t number,
                            const State__Verdict *record);

const struct sorted *verdicts_stored(const struct fabric *fabric);

/* On the master: makes the table hold just these. */
void verdicts_store(struct fabric *fabric, const struct sorted *list);

#define TABLE_VERDICTS 88
extern const struct table verdicts_table;
