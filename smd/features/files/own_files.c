#include "smd/features/files/own_files.h"

#include "smd/control/health.h"

#define BASE_PATIENCE (2 * SECOND)
#define COMMIT_POLL_INTERVAL (2 * MSEC)

static const struct alarm_kind files_refused_alarm = {.name = "files-refused"};

/* The alarm's subjects. */
enum {
    UNREADABLE,
    UNAPPLIED,
};

struct own_files *own_files_of(struct control *control)
{
    struct own_files *files = control->state[FEATURE_FILES];

    files->env = &control->env;
    files->fabric = control->fabric;
    return files;
}

static void keep(struct config **place, struct config *config)
{
    struct config *former = *place;

    *place = config ? config_hold(config) : NULL;
    config_free(former);
}

static void set_alarm(struct own_files *files, uint64_t subject, const char *why)
{
    if (why)
        alarm_raise(&files->fabric->alarms, &files_refused_alarm, subject,
                    "this node's files are not in force: %s", why);
    else
        alarm_clear(&files->fabric->alarms, &files_refused_alarm, subject);
}

void own_files_refuse(struct own_files *files, const char *why)
{
    set_alarm(files, UNAPPLIED, why);
}

void own_files_on_read(struct own_files *files, struct config *config, const char *failure)
{
    set_alarm(files, UNREADABLE, config ? NULL : failure);
    if (!config)
        return;
    /* A reload that still waits for a master must not apply edits that were made after it. */
    if (files->cause && policy_differences(files->latest->policy, config->policy))
        files->cause = NULL;
    keep(&files->latest, config);
    files->base_is_due = true;
}

void own_files_close(struct control *control)
{
    struct own_files *files = own_files_of(control);

    base_clear(&files->base);
    keep(&files->in_force, NULL);
    keep(&files->latest, NULL);
    keep(&files->sent, NULL);
}

enum file_state own_files_state(const struct own_files *files, enum policy_part part)
{
    if (!files->latest || !fabric_policy_generation(files->fabric))
        return FILE_AGREES;
    return base_judge(&files->base, part, files->latest->policy, files->fabric->policy);
}

void own_files_take_up(struct own_files *files, struct config *config)
{
    files->sent_is_overtaken = config != files->sent;
    if (config == files->in_force)
        return;
    keep(&files->in_force, config);
    files->env->take_up(files->env->context, config);
}

struct config *own_files_send(struct own_files *files, bool changes_policy)
{
    keep(&files->sent, files->latest);
    files->sent_is_overtaken = false;
    files->senders++;
    files->sent_against = changes_policy ? fabric_policy_id(files->fabric) : 0;
    return config_hold(files->sent);
}

void own_files_sent(struct own_files *files, struct config *config)
{
    if (config == files->sent)
        files->sent_against = 0;
    files->senders--;
    files->base_is_due = true;
    config_free(config);
}

/* Makes a base of those `parts` of the files that agree. Returns whether that is news. */
static bool note_agreement(struct own_files *files, const struct config *config, unsigned parts)
{
    const struct fabric *fabric = files->fabric;
    bool news = false;

    parts &= ~policy_differences(config->policy, fabric->policy);
    for (int part = 0; part < PART_COUNT; part++)
        if (parts >> part & 1)
            news |= base_note(&files->base, part, config->policy, fabric_policy_generation(fabric));
    return news;
}

static void update_base(struct own_files *files, unsigned parts)
{
    bool news = files->sent && note_agreement(files, files->sent, parts);

    if (note_agreement(files, files->latest, parts) || news)
        files->env->remember(files->env->context, MEMO_BASE, base_encode(&files->base));
}

static unsigned baseless_parts(const struct own_files *files)
{
    unsigned parts = 0;

    for (int part = 0; part < PART_COUNT; part++)
        parts |= files->base.generation[part] ? 0 : 1U << part;
    return parts;
}

static void watch_policy(struct own_files *files)
{
    uint64_t id = fabric_policy_id(files->fabric);

    if (id == files->policy_id)
        return;
    files->policy_id = id;
    files->base_is_due = true;
    files->epoch = 0;
    /* Any base is better than none, with which the next edit would be passed over. */
    if (id && !files->sent && baseless_parts(files))
        update_base(files, baseless_parts(files));
}

/*
 * A generation that is not committed may be lost in a failover. Had it become the base, the edit
 * that made it would pass for a stale file, and would never be applied.
 */
static bool policy_is_committed(struct own_files *files, const struct manager_status *status)
{
    const struct journal *journal = &files->fabric->journal;

    if (files->epoch != status->epoch) {
        files->epoch = status->epoch;
        files->mark = journal_mark(journal);
    }
    return journal_committed(journal, files->mark);
}

usec_t own_files_step(struct own_files *files, usec_t now)
{
    struct manager_status status;

    if (!files->latest)
        return NEVER;
    watch_policy(files);
    if (!files->base_is_due || !files->policy_id)
        return NEVER;
    manager_status(files->env->manager, now, &status);
    if (!self_is_in_touch(&status))
        return NEVER;
    if (!policy_is_committed(files, &status))
        return now + COMMIT_POLL_INTERVAL;
    update_base(files, ~0U);
    files->base_is_due = false;
    if (!files->senders)
        keep(&files->sent, NULL);
    if (!policy_differences(files->latest->policy, files->fabric->policy))
        own_files_refuse(files, NULL);
    return NEVER;
}

bool own_files_are_settling(struct own_files *files, usec_t now)
{
    return own_files_step(files, now) != NEVER ||
           (files->sent_against && files->sent_against == files->policy_id);
}

bool own_files_await_base(struct own_files *files, usec_t now, usec_t *deadline)
{
    if (!*deadline)
        *deadline = now + BASE_PATIENCE;
    return now < *deadline &&
           (own_files_are_settling(files, now) || files->env->is_remembering(files->env->context));
}
