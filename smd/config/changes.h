/* How two texts of one part of a policy differ. Both are canonical, or NULL for no such file. */
#pragma once

#include "smd/config/policy.h"

/* The settings alone, in a policy that lacks the other parts. NULL if the text has a mistake. */
struct policy *policy_of_settings(const char *text, bool stored);

/* Whether they mean the same to this release. */
bool part_is_same(enum policy_part part, const char *a, const char *b);

/* How many bytes both texts start with, and how many others both end with. */
struct common_ends {
    size_t head, tail;
};

struct common_ends common_ends_of(const char *a, const char *b);

/*
 * One line for a person, such as "sm_sl 0 -> 1; m_key" or "-0x0002c90300001234=full in storage". It
 * shows no secret, and counts what does not fit.
 */
struct change_line {
    char text[240];
};

struct change_line part_changes(enum policy_part part, const char *from, const char *to);

#define SUMMARY_SIZE 512

struct policy_summary {
    unsigned parts; /* as policy_differences() gives them */
    char text[SUMMARY_SIZE];
};

/* The changes of all parts, in one line. */
struct policy_summary policy_summarise(const struct policy *from, const struct policy *to);
