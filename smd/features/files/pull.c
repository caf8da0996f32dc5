/*
 * config pull. The service may not write /etc, so the daemon only says which files to renew, and
 * with what. smctl writes them, and then has them read again.
 */
#include "base/message.h"
#include "smd/config/settings.h"
#include "smd/features/files/change.h"
#include "smd/features/files/own_files.h"

#define ALL_PARTS ((1U << PART_COUNT) - 1)

struct pull {
    const struct config *config; /* names the files */
    unsigned renewed, edited;
};

static bool is_empty_or_gone(const struct config *config, enum policy_part part)
{
    const char *text = config->policy->source.text[part];

    return config_uses_part(config, part) && (!text || !text[0]);
}

static bool choose_parts(struct call *call, struct pull *pull)
{
    const struct policy *own = pull->config->policy, *cluster = call->fabric->policy;

    for (int part = 0; part < PART_COUNT; part++) {
        enum file_state state = base_judge(&own_files_of(call->control)->base, part, own, cluster);
        bool holds_edit = (state == FILE_EDITED || state == FILE_CLASHES) &&
                          !is_empty_or_gone(pull->config, part) && !call_flag(call, "force");
        const char *path = config_part_path(pull->config, part);

        if (holds_edit && state == FILE_CLASHES)
            return call_fail(call,
                             "%s holds an edit that was never applied: 'smctl config pull --force' "
                             "renews it, and keeps a copy",
                             path ? path : pull->config->path);
        if (state != FILE_AGREES)
            *(holds_edit ? &pull->edited : &pull->renewed) |= 1U << part;
    }
    /* A file that was not read until now would pass for an edit. */
    for (int part = 0; pull->renewed >> PART_SETTINGS & 1 && part < PART_COUNT; part++)
        if (policy_uses_part(cluster, part) && !policy_uses_part(own, part))
            pull->renewed |= 1U << part;
    return true;
}

/* After the pull, such a flag would pass for an edit. */
static bool flags_agree(struct call *call, const struct policy *own)
{
    const struct config_request *request = call->env->request;
    bool agree = true;

    for (size_t i = 0; agree && i < request->override_count; i++) {
        const struct key *key = key_find(request->overrides[i].key);

        if (!key || key->scope != SCOPE_CLUSTER)
            continue;

        char *flag = settings_value(settings_of(own), key);
        char *in_force = settings_value(settings_of(call->fabric->policy), key);
        agree = strcmp(flag, in_force) == 0;
        if (!agree)
            call_fail(call, "smd was started with %s, which no file can overrule: remove it first",
                      request->overrides[i].flag);
        free(flag);
        free(in_force);
    }
    return agree;
}

static void attach_files(struct call *call, const struct pull *pull)
{
    Control__Pull__File files[PART_COUNT], *list[PART_COUNT];
    Control__Pull message = CONTROL__PULL__INIT;
    const struct policy *cluster = call->fabric->policy;

    message.directory = (char *)call->env->directory;
    message.path = pull->config->path;
    message.last_good = own_files_of(call->control)->in_force->text;
    message.files = list;
    for (uint32_t part = 0; part < PART_COUNT; part++) {
        Control__Pull__File *file = &files[part];

        /* A file that is not used may be kept for later. */
        if (!(pull->renewed >> part & 1) || !policy_uses_part(cluster, part))
            continue;
        control__pull__file__init(list[message.n_files++] = file);
        file->kind = part;
        file->path = (char *)config_part_path(pull->config, part);
        file->text = cluster->source.text[part];
    }

    struct bytes packed = message_pack(&message.base);
    call_attach(call, packed);
    bytes_free(packed);
}

static bool may_pull(struct call *call)
{
    if (call->uid != 0 && call->uid != call->env->owner)
        return call_fail(call,
                         "the policy holds the fabric's keys, so only root may pull it; try sudo");
    return fabric_policy_generation(call->fabric) ||
           call_fail(call, "this node holds no stored policy yet");
}

static void run_pull(struct call *call)
{
    struct own_files *files = own_files_of(call->control);
    struct pull pull = {0};
    const char *mistake;

    if (!may_pull(call) || !call_try_files(call, false, &pull.config, &mistake) ||
        own_files_are_settling(files, call->now))
        return;
    if (mistake && !call_flag(call, "force")) {
        call_fail(call, "%s; 'smctl config pull --force' renews every file, and keeps copies",
                  mistake);
        return;
    }
    if (mistake)
        pull = (struct pull){.config = files->in_force, .renewed = ALL_PARTS};
    else if (!choose_parts(call, &pull) ||
             (pull.renewed >> PART_SETTINGS & 1 && !flags_agree(call, pull.config->policy)))
        return;
    attach_files(call, &pull);
    call_done(call,
              json_pack("{sI so}", "generation", (json_int_t)fabric_policy_generation(call->fabric),
                        "edited", json_policy_parts(pull.edited)));
}

const struct command config_pull_command = {
    .name = "config pull",
    .run = run_pull,
    .reads_replica = true,
};

/* Applies nothing, and takes up no key: files that now agree become the base. */
static void run_reread(struct call *call)
{
    struct own_files *files = own_files_of(call->control);
    struct config_plan plan;

    if (!call_read_files(call, true) || own_files_await_base(files, call->now, call->state))
        return;
    plan_make(&plan, call, files->latest, AS_EDITED);

    char *refusal = plan_refusal(&plan, call);
    if (!refusal)
        own_files_refuse(files, NULL);
    free(refusal);
    call_done(call, json_object());
}

const struct command config_reread_command = {
    .name = "config reread",
    .run = run_reread,
    .state_size = sizeof(usec_t),
};
