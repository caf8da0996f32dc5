/*
 * `smctl handover --to GUID`. It is a command of its own, because a release that does not know the
 * option would pass over it, and hand over to a member.
 */
#include "smd/config/reader.h"
#include "smd/control/command.h"

static bool read_target(struct call *call, uint64_t *guid)
{
    const char *text = call_text(call, "to");

    if (text && text_to_number(text, guid) && *guid)
        return true;
    call_fail(call, "--to takes the port GUID of a subnet manager, as smctl status shows it");
    return false;
}

static void run(struct call *call)
{
    bool dry_run = call_flag(call, "dry-run");
    struct error error;
    uint64_t guid;

    if (!read_target(call, &guid))
        return;
    if (!manager_hand_out(call->manager, call->now, guid, dry_run, &error)) {
        call_fail(call, "%s", error.text);
        return;
    }

    json_t *result = json_object();
    put_text(result, "from", call->status->self->name);
    put(result, "to", json_hex(guid));
    put(result, "old_epoch", json_hex(call->status->epoch));
    put_flag(result, "dry_run", dry_run);
    call_done(call, result);
}

static bool leads(const struct manager_status *status, uint64_t guid)
{
    for (size_t i = 0; i < status->foreign_count; i++)
        if (status->foreign[i].port_guid == guid)
            return status->foreign[i].state == SM_MASTER;
    return false;
}

static void conclude(struct call *call)
{
    const struct manager_status *status = call->status;
    uint64_t guid;

    if (!read_target(call, &guid))
        return;

    if (call_flag(call, "dry-run") || (!status->master && leads(status, guid)))
        call_done_with_result(call);
    else if (status->master && status->epoch != hex_of(call->result, "old_epoch"))
        call_fail(call, "port " GUID_FORMAT " did not take the fabric, and %s is master", guid,
                  status->master->name);
    else
        call_progress(call, "waiting for port " GUID_FORMAT " to take over", guid);
}

const struct command hand_out_command = {
    .name = "hand out",
    .run = run,
    .conclude = conclude,
    .on_master = true,
    .timeout = 60 * SECOND,
};
