/* import-opensm: remembers the LIDs in an attached guid2lid file. */
#include "smd/features/lids/import.h"

#include "smd/features/history/recorder.h"
#include "smd/features/lids/lids.h"

#define ENTRIES_PER_ROUND 1000
#define IMPORT_TIMEOUT (60 * SECOND)

struct import {
    struct guid2lid cache;
    size_t done, imported, known;
    bool waits, stored;
    uint64_t mark;
};

static struct bytes waiting_bytes(const struct control_env *env)
{
    char *text = lids_waiting_text(manager_fabric(env->manager));

    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static void remember_waiting(const struct control_env *env)
{
    env->remember(env->context, MEMO_WAITING_LIDS, waiting_bytes(env));
}

void waiting_lids_send(const struct control_env *env, const char *peer)
{
    Control__Relayed relayed = CONTROL__RELAYED__INIT;

    if (!lids_count_waiting(manager_fabric(env->manager)))
        return;
    relayed.waiting_lids = lids_waiting_text(manager_fabric(env->manager));
    relay_to(env->manager, peer, &relayed);
    free(relayed.waiting_lids);
}

void waiting_lids_receive(const struct control_env *env, const char *text)
{
    if (strlen(text) > GUID2LID_SIZE_MAX)
        return;
    lids_add_waiting(manager_fabric(env->manager), text);
    remember_waiting(env);
}

static void read_attached(struct call *call, struct import *import)
{
    struct error error;

    if (call->attachment.size == 0 || call->attachment.size > GUID2LID_SIZE_MAX) {
        call_fail(call, "the request holds no guid2lid file");
        return;
    }
    char *text = xasprintf("%.*s", (int)call->attachment.size, call->attachment.data);
    if (!guid2lid_parse("guid2lid", text, &import->cache, &error))
        call_fail(call, "%s", error.text);
    free(text);
}

static void import_some(struct call *call, struct import *import)
{
    size_t end = MIN(import->cache.count, import->done + ENTRIES_PER_ROUND);
    json_t *skipped = json_array();

    for (; import->done < end; import->done++) {
        struct cached_lid entry = import->cache.entries[import->done];
        struct error why;
        enum lid_outcome outcome = lids_offer(call->fabric, entry, import->waits, &why);

        import->imported += outcome == LID_IMPORTED;
        import->known += outcome == LID_KNOWN;
        if (outcome == LID_SKIPPED)
            json_array_append_new(skipped, json_pack("{so si so}", "guid", json_hex(entry.guid),
                                                     "lid", entry.lid, "why", json_text(why.text)));
    }
    import->mark = journal_mark(&call->fabric->journal);
    call_part(call, json_pack("{so}", "skipped", skipped));
}

static json_t *outcome_of(const struct import *import)
{
    return json_pack("{sI sI sb}", "imported", (json_int_t)import->imported, "known",
                     (json_int_t)import->known, "waiting", import->waits);
}

static void run_import(struct call *call)
{
    struct import *import = call->state;

    if (call->round == 0)
        read_attached(call, import);
    else if (import->done < import->cache.count)
        import_some(call, import);
    else if (journal_committed(&call->fabric->journal, import->mark))
        call_done(call, outcome_of(import));
}

/* Any member may be the first to lead. */
static void spread(struct call *call, const struct manager_status *status)
{
    remember_waiting(call->env);
    for (size_t i = 0; i < status->node_count; i++)
        if (!status->nodes[i].self)
            waiting_lids_send(call->env, status->nodes[i].name);
}

static void prepare_import(struct call *call)
{
    struct import *import = call->state;
    struct manager_status status;

    manager_status(call->manager, call->now, &status);
    if (call->round == 0 && status.master) {
        call_done(call, NULL);
    } else if (call->round == 0) {
        import->waits = true;
        read_attached(call, import);
    } else if (import->done < import->cache.count) {
        import_some(call, import);
    } else if (!import->stored) {
        import->stored = true;
        spread(call, &status);
    } else if (!call->env->is_remembering(call->env->context)) {
        call_finish(call, outcome_of(import));
    }
}

static void release_import(void *state)
{
    free(((struct import *)state)->cache.entries);
}

const struct command import_opensm_command = {
    .name = "import-opensm",
    .prepare = prepare_import,
    .run = run_import,
    .on_master = true,
    .timeout = IMPORT_TIMEOUT,
    .state_size = sizeof(struct import),
    .release = release_import,
};

static void prepare_waiting(struct call *call)
{
    call->attachment = waiting_bytes(call->env);
    call_done(call, NULL);
}

static void conclude_waiting(struct call *call)
{
    struct bytes waiting = waiting_bytes(call->env);
    size_t count = lids_count_waiting(call->fabric);
    size_t kept = (size_t)(json_integer_value(json_object_get(call->result, "imported")) +
                           json_integer_value(json_object_get(call->result, "known")));

    /* If more have come meanwhile, all are offered again. */
    if (bytes_equal(waiting, call->attachment)) {
        log_at(kept < count ? LEVEL_WARNING : LEVEL_NOTICE,
               "%zu of the %zu imported LIDs are stored%s", kept, count,
               kept < count ? "; the others clash with LIDs that ports have" : "");
        lids_forget_waiting(call->fabric);
        remember_waiting(call->env);
    }
    bytes_free(waiting);
    call_done(call, json_object());
}

const struct command import_waiting_command = {
    .name = "import-opensm",
    .prepare = prepare_waiting,
    .run = run_import,
    .conclude = conclude_waiting,
    .on_master = true,
    .timeout = IMPORT_TIMEOUT,
    .state_size = sizeof(struct import),
    .release = release_import,
};
