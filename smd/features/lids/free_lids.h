/* Finds LIDs for a port: the lowest free ones, else those of the port that was absent longest. */
#pragma once

#include "smd/topology/view.h"

/* A search starts as zeros, and lasts for one round. */
struct free_lids {
    uint32_t lowest[LMC_MAX + 1]; /* none below is free */
    struct absentee *absentees;   /* longest absent first; NULL until a port finds no LID free */
    size_t count, next[LMC_MAX + 1];
};

void free_lids_reset(struct free_lids *search);

/* Whether the range is valid, leaves master_sm_lid out, and so may be any port's. */
bool lids_may_be_given(const struct policy *policy, struct lid_range range);
bool lids_are_free_for(const struct device *device, struct lid_range range);

/* LID 0 if all are in use. `log` tells of those that are taken from an absent port. */
struct lid_range free_lids_find(struct free_lids *search, struct device *device, uint8_t lmc,
                                struct log_limit *log);
