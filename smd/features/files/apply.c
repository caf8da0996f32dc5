/*
 * config apply, and its like at a start and a reload. The node that is asked judges its files by
 * its replica. The master accepts the outcome only if the policy is still the one that was judged
 * by; if it is not, the node judges again. So of two applies at once, neither undoes the other.
 */
#include "smd/features/files/apply.h"

#include "smd/control/health.h"
#include "smd/features/files/change.h"
#include "smd/features/files/own_files.h"

#define CATCH_UP_PATIENCE (10 * SECOND)

struct apply {
    struct change change; /* on the master */

    struct own_files *files;
    struct config *sent;
    uint64_t judged_by, outdated; /* ids of policies */
    usec_t catch_up_by, base_by;  /* 0 until the wait starts */
};

static void stop_sending(struct apply *apply)
{
    if (apply->sent)
        own_files_sent(apply->files, apply->sent);
    apply->sent = NULL;
}

static void send_plan(struct call *call, const struct config_plan *plan, const char *cause)
{
    struct own_files *files = own_files_of(call->control);
    struct apply *apply = call->state;

    config_attach_plan(call, plan);
    apply->files = files;
    apply->sent = own_files_send(files, plan->taken != 0);
    apply->judged_by = fabric_policy_id(call->fabric);
    apply->catch_up_by = 0;
    put_text(call->arguments, "cause", cause);
    put(call->arguments, "replaces",
        plan->insistence == BY_FORCE ? json_null() : json_hex(apply->judged_by));
    call_done(call, NULL);
}

/* Fails the call if it returns false. */
static bool passes(struct call *call, const struct config_plan *plan)
{
    struct own_files *files = own_files_of(call->control);
    char *refusal = plan_refusal(plan, call);
    struct error error;

    if (!refusal)
        own_files_refuse(files, NULL);
    else if (!plan_has_sound_files(plan, call, &error))
        own_files_refuse(files, error.text);
    else if (plan->insistence == AS_EDITED) /* otherwise an operator hears of it */
        own_files_refuse(files, "one was edited here, but the cluster's part changed too: "
                                "'smctl config diff' shows both");
    if (refusal)
        call_fail(call, "%s", refusal);
    free(refusal);
    return !refusal;
}

static bool is_behind(const struct call *call)
{
    const struct apply *apply = call->state;
    uint64_t id = fabric_policy_id(call->fabric);

    return !self_is_in_touch(call->status) || !id || id == apply->outdated;
}

static void await_sync(struct call *call)
{
    struct apply *apply = call->state;

    if (!apply->catch_up_by)
        apply->catch_up_by = call->now + CATCH_UP_PATIENCE;
    if (call->now < apply->catch_up_by)
        call_progress(call, "waiting for %s to be in sync", call->asked);
    else
        call_fail(call, "%s is not in sync with the master, so it cannot tell what was edited",
                  call->asked);
}

static void finish_here(struct call *call, const struct config_plan *plan)
{
    struct own_files *files = own_files_of(call->control);
    struct change change = {.generation = fabric_policy_generation(call->fabric)};

    own_files_take_up(files, files->latest);
    config_attach_plan(call, plan);
    append_text(json_object_get(call->arguments, "warnings"),
                "this node hears no master of its cluster, so only the node "
                "itself has taken up its files");
    call_finish(call, change_result(call, &change));
}

static void prepare_asked(struct call *call)
{
    struct own_files *files = own_files_of(call->control);
    enum insistence insistence = call_flag(call, "force") ? BY_FORCE : AS_ASKED;
    struct config_plan plan;

    if (!call_read_files(call, true) || own_files_are_settling(files, call->now))
        return;
    if (insistence != BY_FORCE && master_is_heard(call->status) && is_behind(call)) {
        await_sync(call);
        return;
    }
    plan_make(&plan, call, files->latest, insistence);
    if (!passes(call, &plan))
        return;
    if (plan.taken || master_is_heard(call->status))
        send_plan(call, &plan, insistence == BY_FORCE ? "config apply --force" : "config apply");
    else
        finish_here(call, &plan);
}

/*
 * A node that is behind takes up its own keys, since they may be what brings it a master, and
 * judges again when it has caught up.
 */
static void carry_out(struct call *call, const struct config_plan *plan, bool behind)
{
    struct own_files *files = own_files_of(call->control);
    json_t *remarks = behind ? NULL : plan_remarks(plan);

    FOR_EACH_ITEM (line, remarks)
        log_warning("%s", json_string_value(line));
    json_decref(remarks);
    if (plan->taken && !behind) {
        call->uid = files->uid;
        send_plan(call, plan, files->cause);
        return;
    }
    if (plan->taken)
        log_info("the edited policy is applied once this node is in sync with a master");
    own_files_take_up(files, files->latest);
    call_finish(call, json_object());
}

static void prepare_resume(struct call *call)
{
    struct own_files *files = own_files_of(call->control);
    struct config_plan plan;

    if (own_files_are_settling(files, call->now))
        return;
    if (!files->cause) {
        call_finish(call, json_object());
        return;
    }
    plan_make(&plan, call, files->latest, AS_EDITED);

    bool behind = is_behind(call), sound = passes(call, &plan);
    if (sound)
        carry_out(call, &plan, behind);
    if (!behind && !(sound && plan.taken))
        files->cause = NULL;
}

static void prepare_reload(struct call *call)
{
    struct own_files *files = own_files_of(call->control);
    const struct config *config = call_read_files(call, true);

    if (config && config == files->latest) {
        files->cause = "reload";
        files->uid = call->uid;
    }
    if (config)
        prepare_resume(call);
}

/* A request that names no policy to replace is forced, or is an older release's. */
static bool judged_by_another(const struct call *call)
{
    return call_text(call, "replaces") &&
           hex_of(call->arguments, "replaces") != fabric_policy_id(call->fabric);
}

static void run_apply(struct call *call)
{
    struct change *change = &((struct apply *)call->state)->change;
    const char *given = call_text(call, "cause");
    char cause[32];

    snprintf(cause, sizeof(cause), "%s", given ? given : "config apply");
    if (call->round == 0) {
        candidate_clear(&change->candidate);
        change->archived = change->started = false;
    }
    if (change->started)
        change_await(call, change);
    else if (judged_by_another(call))
        call_done(call, json_pack("{sb}", "outdated", true));
    else if (candidate_await_attached(call, &change->candidate))
        change_start(
            call, change,
            &(struct policy_author){.cause = cause, .node = call->asked, .uid = call->uid});
}

static void conclude_apply(struct call *call)
{
    struct own_files *files = own_files_of(call->control);
    struct apply *apply = call->state;

    if (json_object_get(call->result, "outdated")) {
        apply->outdated = apply->judged_by;
        stop_sending(apply);
        call_restart(call);
        return;
    }
    if (call->round == 0) {
        if (apply->sent == files->latest)
            files->cause = NULL;
        if (apply->sent == files->sent && !files->sent_is_overtaken)
            own_files_take_up(files, apply->sent);
        stop_sending(apply);
    }
    if (!own_files_await_base(files, call->now, &apply->base_by))
        call_done_with_result(call);
}

static void release_apply(void *state)
{
    struct apply *apply = state;

    stop_sending(apply);
    candidate_clear(&apply->change.candidate);
}

#define APPLY_STAGES(preparation)                                                                  \
    .prepare = (preparation), .run = run_apply, .conclude = conclude_apply, .on_master = true,     \
    .timeout = CHANGE_TIMEOUT, .state_size = sizeof(struct apply), .release = release_apply

const struct command config_apply_command = {
    .name = "config apply",
    .topic = TOPIC_POLICY,
    .usage = "[--force]",
    .summary = "make the edits in this node's files the cluster's policy",
    .help =
        "A file that is merely stale is left out. An edit is refused if another node has changed\n"
        "the same part meanwhile. --force applies every file as it is, over such changes too.\n"
        "It returns when the new generation is committed and written to the fabric, and a\n"
        "refusal changes nothing. SIGHUP and a restart apply edits too.\n\n"
        "  smctl config diff && smctl config apply\n",
    .show = show_change,
    APPLY_STAGES(prepare_asked),
};

/* These two run for nobody. The first reads the files; the second applies those last read. */
static const struct command config_reload_command = {.name = "config apply",
                                                     APPLY_STAGES(prepare_reload)};
static const struct command config_resume_command = {.name = "config apply",
                                                     APPLY_STAGES(prepare_resume)};

void files_on_start(struct control *control, usec_t now, struct config *config, const char *fault,
                    struct bytes base)
{
    struct own_files *files = own_files_of(control);

    base_decode(&files->base, base);
    files->in_force = config_hold(config);
    own_files_on_read(files, fault ? NULL : config, fault);
    if (fault)
        return;
    files->cause = "start";
    files->uid = NO_USER;
    background_start(&files->applying, control, now, &config_resume_command);
}

void files_on_reload(struct control *control, usec_t now, uint32_t uid)
{
    struct own_files *files = own_files_of(control);

    files->applying.pause = 0;
    background_start(&files->applying, control, now, &config_reload_command)->uid = uid;
}

void files_on_read(struct control *control, uint64_t call, struct config *config,
                   const char *failure)
{
    if (control_give_files(control, call, config, failure))
        own_files_on_read(own_files_of(control), config, failure);
}

bool files_are_settled(struct control *control)
{
    return background_is_done(&own_files_of(control)->applying, own_files_of(control)->cause);
}

usec_t files_step(struct control *control, usec_t now)
{
    struct own_files *files = own_files_of(control);
    usec_t base = own_files_step(files, now);
    usec_t applying =
        background_repeat(&files->applying, control, now, &config_resume_command, files->cause);

    return MIN(base, applying);
}
