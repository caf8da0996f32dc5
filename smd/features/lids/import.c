#include "smd/features/lids/import.h"

#include "smd/features/lids/lids.h"
#include "smd/manager/state.h"

#define ENTRIES_PER_ROUND 1000
#define IMPORT_TIMEOUT (60 * SECOND)

static struct bytes waiting_bytes(const struct control *control)
{
    return text_as_bytes(lids_waiting_text(control->fabric));
}

static void remember_waiting(const struct control *control)
{
    control->env.remember(control->env.context, MEMO_WAITING_LIDS, waiting_bytes(control));
}

void waiting_lids_send(const struct control *control, const char *member)
{
    Control__Relayed relayed = CONTROL__RELAYED__INIT;

    if (!lids_count_waiting(control->fabric))
        return;
    relayed.waiting_lids = lids_waiting_text(control->fabric);
    manager_send(control->env.manager, member, CHANNEL_COMMAND, &relayed.base);
    free(relayed.waiting_lids);
}

void waiting_lids_receive(struct control *control, const Control__Relayed *message)
{
    const char *text = message->waiting_lids;

    if (!text || strlen(text) > GUID2LID_SIZE_MAX)
        return;
    lids_add_waiting(control->fabric, text);
    remember_waiting(control);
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

json_t *import_some(struct import *import, struct fabric *fabric, size_t count)
{
    size_t end = MIN(import->cache.count, import->done + count);
    json_t *skipped = json_array();

    for (; import->done < end; import->done++) {
        struct cached_lid entry = import->cache.entries[import->done];
        struct error why;
        enum lid_outcome outcome = lids_offer(fabric, entry, import->waits, &why);

        import->imported += outcome == LID_IMPORTED;
        import->known += outcome == LID_KNOWN;
        if (outcome == LID_SKIPPED)
            json_array_append_new(skipped, json_pack("{so si so}", "guid", json_hex(entry.guid),
                                                     "lid", entry.lid, "why", json_text(why.text)));
    }
    return json_pack("{so}", "skipped", skipped);
}

json_t *import_conclude(const struct import *import, json_t *result)
{
    put_number(result, "imported", import->imported);
    put_number(result, "known", import->known);
    put_flag(result, "waiting", import->waits);
    return result;
}

static void run_import(struct call *call)
{
    struct import *import = call->state;

    if (call->round == 0)
        read_attached(call, import);
    else if (import->done < import->cache.count)
        call_part(call, import_some(import, call->fabric, ENTRIES_PER_ROUND));
    else if (call_is_committed(call))
        call_done(call, import_conclude(import, json_object()));
}

static void prepare_import(struct call *call)
{
    struct import *import = call->state;

    if (call->round == 0 && call->status->master) {
        call_done(call, NULL);
    } else if (call->round == 0) {
        import->waits = true;
        read_attached(call, import);
    } else if (import->done < import->cache.count) {
        call_part(call, import_some(import, call->fabric, ENTRIES_PER_ROUND));
    } else if (!import->spread) {
        import->spread = true; /* any member may be the first to lead */
        remember_waiting(call->control);
        for (size_t i = 0; i < call->status->node_count; i++)
            if (!call->status->nodes[i].self)
                waiting_lids_send(call->control, call->status->nodes[i].name);
    } else if (!call->env->is_remembering(call->env->context)) {
        call_finish(call, import_conclude(import, json_object()));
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
    call->attachment = waiting_bytes(call->control);
    call_done(call, NULL);
}

static void conclude_waiting(struct call *call)
{
    struct bytes waiting = waiting_bytes(call->control);
    size_t count = lids_count_waiting(call->fabric);
    size_t kept = (size_t)(number_of(call->result, "imported") + number_of(call->result, "known"));

    /* If more have come meanwhile, all are offered again. */
    if (bytes_equal(waiting, call->attachment)) {
        log_at(kept < count ? LEVEL_WARNING : LEVEL_NOTICE,
               "%zu of the %zu imported LIDs are stored%s", kept, count,
               kept < count ? "; the others clash with LIDs that ports have" : "");
        lids_forget_waiting(call->fabric);
        remember_waiting(call->control);
    }
    bytes_free(waiting);
    call_done(call, json_object());
}

/* Has the master store the LIDs that wait, and then forgets them. */
static const struct command store_waiting_command = {
    .name = "import-opensm",
    .prepare = prepare_waiting,
    .run = run_import,
    .conclude = conclude_waiting,
    .on_master = true,
    .timeout = IMPORT_TIMEOUT,
    .state_size = sizeof(struct import),
    .release = release_import,
};

usec_t waiting_lids_step(struct control *control, usec_t now)
{
    return background_repeat(control->state[FEATURE_LIDS], control, now, &store_waiting_command,
                             lids_count_waiting(control->fabric) > 0);
}

bool waiting_lids_are_settled(const struct control *control)
{
    return background_is_done(control->state[FEATURE_LIDS],
                              lids_count_waiting(control->fabric) > 0);
}

static void take_over(struct manager *manager)
{
    lids_import_waiting(manager->fabric);
}

const struct manager_feature lids_manager = {.take_over = take_over};
