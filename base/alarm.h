/* Conditions that need an operator. Each is logged when it starts and ends, and shown between. */
#pragma once

#include "base/base.h"

struct alarm {
    const char *kind; /* a string literal that scripts may rely on, such as "store-failed" */
    uint64_t subject; /* tells alarms of one kind apart: a GUID, say, or 0 */
    char text[256];
    struct alarm_entry *entry; /* in its group's index */
};

/* The alarms of one kind. */
struct alarm_group {
    const char *kind;
    size_t count; /* may be 0 */
    struct alarm_entry *index;
};

/* Starts as zeros. Clearing an alarm moves the last one of the list into its place. */
struct alarms {
    struct alarm *list;
    size_t count, capacity;
    struct alarm_group *groups;
    size_t group_count, group_capacity;
    bool passing_on; /* while a master steps down: what it clears is not over */
};

/* Forgets them all, and logs nothing. */
void alarms_free(struct alarms *alarms);

PRINTF_LIKE(4, 5)
void alarm_raise(struct alarms *alarms, const char *kind, uint64_t subject, const char *format,
                 ...);
void alarm_clear(struct alarms *alarms, const char *kind, uint64_t subject);
void alarm_clear_kind(struct alarms *alarms, const char *kind);
bool alarm_is_raised(const struct alarms *alarms, const char *kind);

/* The alarms of one kind, oldest first. Raising or clearing any alarm outdates the pointer. */
const struct alarm *alarm_first(const struct alarms *alarms, const char *kind);
const struct alarm *alarm_next(const struct alarms *alarms, const struct alarm *alarm);
