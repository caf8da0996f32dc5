/* Conditions that need an operator. Each is logged when it starts and ends, and shown between. */
#pragma once

#include "base/base.h"

/* Declared where it is raised. */
struct alarm_kind {
    const char *name; /* scripts may rely on it: "store-failed", for example */
    bool of_tenure;   /* it ends with the tenure, and the next master finds out for itself */
    bool of_port;     /* its subject is a port, and it ends when that leaves the fabric */
    bool shortfall;   /* it says that some device lacks what it should hold */
};

struct alarm {
    const char *kind;
    uint64_t subject; /* tells alarms of one kind apart: a GUID, say, or 0 */
    char text[256];
    struct alarm_entry *entry; /* in its group's index */
};

/* The alarms of one kind. */
struct alarm_group {
    const struct alarm_kind *kind;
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
void alarm_raise(struct alarms *alarms, const struct alarm_kind *kind, uint64_t subject,
                 const char *format, ...);
void alarm_clear(struct alarms *alarms, const struct alarm_kind *kind, uint64_t subject);
void alarm_clear_kind(struct alarms *alarms, const struct alarm_kind *kind);
void alarms_end_tenure(struct alarms *alarms);
void alarms_end_port(struct alarms *alarms, uint64_t subject);

/* The name of a raised kind that is a shortfall, or NULL. */
const char *alarms_shortfall(const struct alarms *alarms);

bool alarm_is_raised(const struct alarms *alarms, const char *kind);

/* The alarms of one kind, oldest first. Raising or clearing any alarm outdates the pointer. */
const struct alarm *alarm_first(const struct alarms *alarms, const char *kind);
const struct alarm *alarm_next(const struct alarms *alarms, const struct alarm *alarm);
