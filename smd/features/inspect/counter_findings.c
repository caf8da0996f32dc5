/* What the counters at both ends of a link say, read afresh. */
#include "smd/features/counters/examination.h"
#include "smd/features/inspect/findings.h"

void examine_counters(struct examination *examination, const struct port *port)
{
    FOR_EACH_PORT_OF(each, port)
    examination_add(examination, each);
}

/* Returns how many ends have a gap in what was seen, this one included. Only the first is told. */
static unsigned judge_counters(struct findings *findings, const struct examination *examination,
                               const struct port *end, unsigned gaps)
{
    json_t *result = examination_result(examination, findings->call, end);
    const char *trouble = json_string_value(json_object_get(result, "trouble"));
    const char *gap = json_is_null(result)
                          ? "The counters of a link that has only just come up"
                          : json_string_value(json_object_get(result, "not_examined"));

    if (trouble)
        finding_put(findings, "counters", "%s", trouble);
    if (gap && gaps++ == 0)
        append_text(findings->not_examined, "%s", gap);
    json_decref(result);
    return gaps;
}

void explain_counters(struct findings *findings, const struct examination *examination,
                      const struct port *port)
{
    unsigned gaps = 0;

    if (port->number && !port->peer)
        append_text(findings->not_examined, "The counters of a port that has no link");
    FOR_EACH_PORT_OF(each, port)
    {
        if (!each->peer)
            continue;
        gaps = judge_counters(findings, examination, each, gaps);
        gaps = judge_counters(findings, examination, each->peer, gaps);
    }
    if (gaps > 1)
        append_text(findings->not_examined, "Some or all of the counters of %u more port%s",
                    gaps - 1, gaps == 2 ? "" : "s");
}
