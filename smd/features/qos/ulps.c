#include "smd/features/qos/ulps.h"

#include "base/bits.h"
#include "smd/features/qos/syntax.h"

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

static void read_ports(struct reader *reader, struct qos_levels *qos, char *guids, bool as_source,
                       bool as_target)
{
    size_t group = qos->group_count++;

    qos_read_ranges(reader, guids, OF_GUIDS, &qos->groups[TRAIT_GUID], group);
    if (as_source)
        range_set_add(&qos->rules[BY_SOURCE], group, group, qos->rule_count);
    if (as_target)
        range_set_add(&qos->rules[BY_DESTINATION], group, group, qos->rule_count);
    if (as_source && as_target) {
        bit_set(qos->either_end + SUMMARY_WORDS, (unsigned)qos->rule_count);
        reader_warn_once(reader, "smd matches source-target-port-guid at either end, but "
                                 "OpenSM only at both: write a line for each end");
    }
}

static void read_criterion(struct reader *reader, struct qos_levels *qos, enum ulp ulp, char *text)
{
    static const char *const names[] = {"pkey",
                                        "target-port-guid",
                                        "source-port-guid",
                                        "source-target-port-guid",
                                        "service-id",
                                        "port-num",
                                        NULL};
    size_t rule = qos->rule_count;
    int index = qos_read_keyword(reader, "criterion", text_cut(&text, " \t"), names);
    if (index < 0)
        return;

    const char *by = names[index];
    if (!text || texts_equal(by, "port-num") != (ulp >= ULP_SDP)) {
        reader_fail(reader, "bad use of %s: write 'sdp, port-num 30000 : 1' or 'any, pkey 0x8 : 1'",
                    by);
        return;
    }
    reader_emit(reader, ", %s", by);
    if (texts_equal(by, "pkey"))
        qos_read_ranges(reader, text, OF_PKEYS, &qos->rules[BY_PKEY], rule);
    else if (texts_equal(by, "service-id"))
        qos_read_ranges(reader, text, OF_SERVICE_IDS, &qos->rules[BY_SERVICE_ID], rule);
    else if (texts_equal(by, "port-num"))
        qos_read_ranges(reader, text, ulp == ULP_SDP ? OF_SDP_PORTS : OF_TCP_PORTS,
                        &qos->rules[BY_SERVICE_ID], rule);
    else
        read_ports(reader, qos, text, strstr(by, "source"), strstr(by, "target"));
}

static void match_whole_ulp(struct reader *reader, struct qos_levels *qos, enum ulp ulp)
{
    uint64_t service = IP_SERVICES + (ulp == ULP_RDS ? RDS_PORT : ISER_PORT);
    size_t rule = qos->rule_count;

    if (ulp == ULP_IPOIB)
        range_set_add(&qos->rules[BY_PKEY], PKEY_BASE, PKEY_BASE, rule);
    else if (ulp == ULP_SDP)
        range_set_add(&qos->rules[BY_SERVICE_ID], SDP_SERVICES, SDP_SERVICES + UINT16_MAX, rule);
    else if (ulp == ULP_RDS || ulp == ULP_ISER)
        range_set_add(&qos->rules[BY_SERVICE_ID], service, service, rule);
    else
        reader_fail(reader, "say what to match, as in 'srp, target-port-guid 0x1234 : 1'");
}

/* "ULP [, CRITERION VALUES] : SL" */
void qos_read_ulp(struct reader *reader, struct qos_levels *qos, char *line)
{
    static const char *const names[] = {"default", "any", "ipoib", "srp",
                                        "sdp",     "rds", "iser",  NULL};
    char *criterion = text_cut(&line, ":");
    int ulp = read_word(reader, "ULP", text_cut(&criterion, ","), names);
    uint64_t sl;

    if (!line || (ulp == ULP_DEFAULT && criterion))
        reader_fail(reader, "write 'default : SL' or 'ULP, CRITERION : SL'");
    if (!line || ulp < 0 || !read_number(reader, "SL", text_trim(line), 0, 15, &sl))
        return;
    reader_emit(reader, "  %s", names[ulp]);
    if (ulp == ULP_DEFAULT) {
        qos->default_level = qos->level_count;
    } else {
        if (criterion)
            read_criterion(reader, qos, ulp, text_trim(criterion));
        else
            match_whole_ulp(reader, qos, ulp);
        qos->rule_levels[qos->rule_count++] = (uint16_t)qos->level_count;
    }
    qos_add_level(qos)->sl = (int)sl;
    reader_emit(reader, ": %" PRIu64 "\n", sl);
}
