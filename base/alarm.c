#include "base/alarm.h"

#include <stdarg.h>
#include <stdio.h>
#include <uthash.h>

#include "base/log.h"

/* When a whole kind ends at once, the alarms past this many share one line of the log. */
#define ENDINGS_LOGGED_MAX 64

struct alarm_entry {
    uint64_t subject;
    size_t position; /* in the list */
    UT_hash_handle hh;
};

static struct alarm_group *find_group(const struct alarms *alarms, const char *kind)
{
    for (size_t i = 0; i < alarms->group_count; i++)
        if (strcmp(alarms->groups[i].kind->name, kind) == 0)
            return &alarms->groups[i];
    return NULL;
}

static struct alarm_entry *find_entry(const struct alarm_group *group, uint64_t subject)
{
    struct alarm_entry *entry = NULL;

    if (group)
        HASH_FIND(hh, group->index, &subject, sizeof(subject), entry);
    return entry;
}

static struct alarm_entry *add(struct alarms *alarms, const struct alarm_kind *kind,
                               uint64_t subject)
{
    struct alarm_group *group = find_group(alarms, kind->name);
    struct alarm_entry *entry = xcalloc(1, sizeof(*entry));

    if (!group) {
        alarms->groups =
            grow(alarms->groups, &alarms->group_capacity, alarms->group_count + 1, sizeof(*group));
        group = &alarms->groups[alarms->group_count++];
        *group = (struct alarm_group){.kind = kind};
    }
    entry->subject = subject;
    entry->position = alarms->count++;
    HASH_ADD(hh, group->index, subject, sizeof(subject), entry);
    group->count++;
    alarms->list = grow(alarms->list, &alarms->capacity, alarms->count, sizeof(*alarms->list));
    alarms->list[entry->position] = (struct alarm){kind->name, subject, .entry = entry};
    return entry;
}

static void forget(struct alarms *alarms, struct alarm_group *group, struct alarm_entry *entry)
{
    struct alarm *place = &alarms->list[entry->position];

    *place = alarms->list[--alarms->count];
    place->entry->position = entry->position;
    HASH_DEL(group->index, entry);
    group->count--;
    free(entry);
}

void alarms_free(struct alarms *alarms)
{
    for (size_t i = 0; i < alarms->group_count; i++)
        HASH_CLEAR(hh, alarms->groups[i].index);
    for (size_t i = 0; i < alarms->count; i++)
        free(alarms->list[i].entry);
    free(alarms->list);
    free(alarms->groups);
    *alarms = (struct alarms){0};
}

void alarm_raise(struct alarms *alarms, const struct alarm_kind *kind, uint64_t subject,
                 const char *format, ...)
{
    const struct alarm_entry *known = find_entry(find_group(alarms, kind->name), subject);
    size_t position = (known ? known : add(alarms, kind, subject))->position;
    struct alarm *alarm = &alarms->list[position];
    va_list args;

    va_start(args, format);
    vsnprintf(alarm->text, sizeof(alarm->text), format, args);
    va_end(args);
    if (!known)
        log_warning("alarm %s: %s", kind->name, alarm->text);
}

static void log_ending(const struct alarms *alarms, const char *kind, const char *text)
{
    if (alarms->passing_on)
        log_info("alarm %s is left to the next master: %s", kind, text);
    else
        log_notice("alarm %s is over. No longer true: %s", kind, text);
}

void alarm_clear(struct alarms *alarms, const struct alarm_kind *kind, uint64_t subject)
{
    struct alarm_group *group = find_group(alarms, kind->name);
    struct alarm_entry *entry = find_entry(group, subject);

    if (!entry)
        return;
    log_ending(alarms, kind->name, alarms->list[entry->position].text);
    forget(alarms, group, entry);
}

void alarm_clear_kind(struct alarms *alarms, const struct alarm_kind *kind)
{
    struct alarm_group *group = find_group(alarms, kind->name);
    char rest[48];

    for (size_t i = 0; group && group->index && i < ENDINGS_LOGGED_MAX; i++)
        alarm_clear(alarms, kind, group->index->subject);
    if (!group || !group->count)
        return;
    snprintf(rest, sizeof(rest), "%zu more of this kind", group->count);
    log_ending(alarms, kind->name, rest);
    while (group->index)
        forget(alarms, group, group->index);
}

void alarms_end_tenure(struct alarms *alarms)
{
    for (size_t i = 0; i < alarms->group_count; i++)
        if (alarms->groups[i].kind->of_tenure)
            alarm_clear_kind(alarms, alarms->groups[i].kind);
}

void alarms_end_port(struct alarms *alarms, uint64_t subject)
{
    for (size_t i = 0; i < alarms->group_count; i++)
        if (alarms->groups[i].kind->of_port)
            alarm_clear(alarms, alarms->groups[i].kind, subject);
}

const char *alarms_shortfall(const struct alarms *alarms)
{
    for (size_t i = 0; i < alarms->group_count; i++)
        if (alarms->groups[i].count && alarms->groups[i].kind->shortfall)
            return alarms->groups[i].kind->name;
    return NULL;
}

static const struct alarm *alarm_of(const struct alarms *alarms, const struct alarm_entry *entry)
{
    return entry ? &alarms->list[entry->position] : NULL;
}

const struct alarm *alarm_first(const struct alarms *alarms, const char *kind)
{
    const struct alarm_group *group = find_group(alarms, kind);

    return alarm_of(alarms, group ? group->index : NULL);
}

const struct alarm *alarm_next(const struct alarms *alarms, const struct alarm *alarm)
{
    return alarm_of(alarms, alarm->entry->hh.next);
}

bool alarm_is_raised(const struct alarms *alarms, const char *kind)
{
    return alarm_first(alarms, kind) != NULL;
}
