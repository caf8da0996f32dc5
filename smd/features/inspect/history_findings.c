/* What has happened at a port: the falls of its link, and a change of adapter. */
#include "smd/features/history/ports.h"
#include "smd/features/history/told.h"
#include "smd/features/inspect/findings.h"

/* Falls in a day. A host that boots takes its link down a few times, as does work on a switch. */
#define FALLS_OF_FLAPPING 5

static struct phrase time_since(const struct call *call, int64_t then_ms)
{
    return duration_phrase((double)MAX(history_clock(call->control) - then_ms, 0));
}

static void explain_falls(struct findings *findings, const struct port *port, bool tell_of_few)
{
    const struct call *call = findings->call;
    struct falls falls = history_falls(call->control, port, 0);

    if (falls.count >= FALLS_OF_FLAPPING)
        finding_put(findings, "flapping",
                    "The link at %s went down at least %u times in the last day, last %s ago",
                    link_name(call->fabric->policy, port).text, falls.count,
                    time_since(call, falls.last_ms).text);
    else if (falls.count && tell_of_few)
        append_text(findings->notes, "Its link went down %s in the last day, last %s ago",
                    counted(falls.count, "time", "times").text,
                    time_since(call, falls.last_ms).text);
}

static void explain_predecessor(struct findings *findings, const struct port *port)
{
    const struct call *call = findings->call;
    struct predecessor old;

    if (!history_predecessor(call->control, port, &old))
        return;

    json_t *steps = history_carry_over(call->fabric, old.port_guid, port->guid);
    struct phrase fact =
        phrase_of("It took the place of \"%s\" (" GUID_FORMAT ") %s ago", old.name.text,
                  old.port_guid, time_since(call, old.time_ms).text);

    if (json_array_size(steps))
        finding_put(findings, "replaced", "%s", fact.text);
    else
        append_text(findings->notes, "%s", fact.text);
    FOR_EACH_ITEM (step, steps)
        finding_put(findings, "replaced", "%s", json_string_value(step));
    json_decref(steps);
}

void explain_past(struct findings *findings, const struct port *port)
{
    struct error why;

    if (!fabric_may_use(findings->call->fabric, &told_nodes_table, &why))
        append_text(findings->not_examined, "Flaps and replaced adapters: %s", why.text);
    FOR_EACH_PORT_OF(each, port)
    explain_falls(findings, each, each == port);
    if (port->node->type != NODE_SWITCH)
        explain_predecessor(findings, port);
}
