#include "smd/features/qos/ulps.h"

#define SDP_SERVICES 0x10000
#define IP_SERVICES 0x1060000 /* rdma_cm's, for TCP ports */
#define RDS_PORT 0x48ca
#define ISER_PORT 0x0cbc

enum ulp {
    ULP_DEFAULT,
    ULP_ANY,
    ULP_IPOIB,
    ULP_SRP,
    ULP_SDP,
    ULP_RDS,
    ULP_ISER
};
enum criterion {
    BY_PKEY,
    BY_TARGET,
    BY_SOURCE,
    BY_EITHER,
    BY_SERVICE_ID,
    BY_TCP_PORT
};

static void read_ulp_criterion(struct parser *parser, enum ulp ulp, char *text,
                               struct qos_rule *rule)
{
    static const char *const names[] = {"pkey",
                                        "target-port-guid",
                                        "source-port-guid",
                                        "source-target-port-guid",
                                        "service-id",
                                        "port-num",
                                        NULL};
    struct reader *reader = parser->reader;
    int by = qos_read_keyword(reader, "criterion", text_cut(&text, " \t"), names);

    if (by < 0)
        return;
    if (!text || (by == BY_TCP_PORT) != (ulp >= ULP_SDP)) {
        reader_fail(reader, "bad use of %s: write 'sdp, port-num 30000 : 1' or 'any, pkey 0x8 : 1'",
                    names[by]);
        return;
    }
    reader_emit(reader, ", %s", names[by]);
    if (by == BY_PKEY) {
        qos_read_ranges(reader, text, OF_PKEYS, 0, &rule->pkeys);
    } else if (by == BY_SERVICE_ID) {
        qos_read_ranges(reader, text, OF_SERVICE_IDS, 0, &rule->service_ids);
    } else if (by == BY_TCP_PORT) {
        qos_read_ranges(reader, text, OF_TCP_PORTS, ulp == ULP_SDP ? SDP_SERVICES : IP_SERVICES,
                        &rule->service_ids);
    } else {
        size_t group = parser->qos->group_count;

        qos_read_ranges(reader, text, OF_GUIDS, 0, &qos_add_group(parser->qos)->guids);
        if (by != BY_TARGET)
            range_set_add(&rule->sources, group, group);
        if (by != BY_SOURCE)
            range_set_add(&rule->destinations, group, group);
        rule->either_end = by == BY_EITHER;
        if (rule->either_end)
            reader_warn_once(reader, "smd matches source-target-port-guid at either end, but "
                                     "OpenSM only at both: write a line for each end");
    }
}

static void match_whole_ulp(struct reader *reader, enum ulp ulp, struct qos_rule *rule)
{
    uint64_t service = IP_SERVICES + (ulp == ULP_RDS ? RDS_PORT : ISER_PORT);

    if (ulp == ULP_IPOIB)
        range_set_add(&rule->pkeys, PKEY_BASE, PKEY_BASE);
    else if (ulp == ULP_SDP)
        range_set_add(&rule->service_ids, SDP_SERVICES, SDP_SERVICES + UINT16_MAX);
    else if (ulp == ULP_RDS || ulp == ULP_ISER)
        range_set_add(&rule->service_ids, service, service);
    else
        reader_fail(reader, "say what to match, as in 'srp, target-port-guid 0x1234 : 1'");
}

/* "ULP [, CRITERION VALUES] : SL" */
void qos_read_ulp(struct parser *parser, char *line)
{
    static const char *const names[] = {"default", "any", "ipoib", "srp",
                                        "sdp",     "rds", "iser",  NULL};
    struct reader *reader = parser->reader;
    struct qos_levels *qos = parser->qos;
    char *criterion = text_cut(&line, ":");
    int ulp = read_word(reader, "ULP", text_cut(&criterion, ","), names);
    uint64_t sl;

    if (!line || (ulp == ULP_DEFAULT && criterion))
        reader_fail(reader, "write 'default : SL' or 'ULP, CRITERION : SL'");
    if (!line || ulp < 0 || !read_number(reader, "SL", text_trim(line), 0, 15, &sl))
        return;
    reader_emit(reader, "  %s", names[ulp]);
    struct qos_level *level = qos_add_level(qos);
    level->name = xasprintf("qos-ulps %s", names[ulp]);
    level->sl = (int)sl;
    if (ulp == ULP_DEFAULT) {
        qos->default_level = qos->level_count - 1;
    } else {
        struct qos_rule *rule = qos_add_rule(qos);

        rule->level = qos->level_count - 1;
        if (criterion)
            read_ulp_criterion(parser, ulp, text_trim(criterion), rule);
        else
            match_whole_ulp(reader, ulp, rule);
    }
    reader_emit(reader, ": %" PRIu64 "\n", sl);
}
