#include "smd/features/counters/describe.h"

const char *condition_name(enum condition condition)
{
    static const char *const names[] = {
        [CONDITION_ERRING] = "erring",         [CONDITION_ERRORS] = "errors",
        [CONDITION_CONGESTED] = "congested",   [CONDITION_UNREAD] = "unread",
        [CONDITION_SATURATED] = "saturated",   [CONDITION_HOST_LEFT] = "host-left",
        [CONDITION_OLD_ERRORS] = "old-errors", [CONDITION_WAITING] = "waiting",
        [CONDITION_DROPS] = "drops",           [CONDITION_OK] = "ok",
    };

    return names[condition];
}

json_t *describe_link(const struct fabric *fabric, const struct port *port)
{
    const struct port *peer = port->peer;
    json_t *result = json_object();

    put(result, "name", json_name(fabric, port->node));
    put(result, "guid", json_hex(port->node->guid));
    put_number(result, "port", port->number);
    put(result, "peer_name", json_name(fabric, peer ? peer->node : NULL));
    put(result, "peer_guid", peer ? json_hex(peer->node->guid) : json_null());
    put(result, "peer_port", peer ? json_integer(peer->number) : json_null());
    return result;
}

struct phrase peer_phrase(const json_t *link)
{
    if (!number_of(link, "peer_port"))
        return phrase_of("nothing");
    return phrase_of("%s port %lld", name_of(link, "peer_name", "peer_guid").text,
                     number_of(link, "peer_port"));
}

/* JSON's integers have a sign. */
static void put_count(json_t *object, enum counter counter, uint64_t count)
{
    put_number(object, counter_name(counter), MIN(count, (uint64_t)INT64_MAX));
}

void put_trend(json_t *object, const struct trend *trend)
{
    json_t *rising = json_object(), *totals = json_object(), *saturated = json_array();
    struct rise rise = trend_rise(trend);

    for (enum counter each = 0; each < COUNTER_COUNT; each++) {
        if (each < TROUBLES_END && rise.of[each])
            put_count(rising, each, rise.of[each]);
        if (trend->last.known & COUNTER_BIT(each))
            put_count(totals, each, trend->last.of[each]);
        if (trend->last.saturated & COUNTER_BIT(each))
            append_text(saturated, "%s", counter_name(each));
    }
    put_text(object, "state", condition_name(trend_condition(trend)));
    put(object, "errors_per_second", json_real(rise_per_second(&rise, 0, ERRORS_END)));
    put(object, "waits_per_second",
        json_real(rise_per_second(&rise, COUNTER_TRANSMIT_WAITS, COUNTER_TRANSMIT_WAITS + 1)));
    put(object, "window_ms", json_duration(trend->rose ? rise.length : NEVER));
    put(object, "rising", rising);
    put(object, "totals", totals);
    put(object, "saturated", saturated);
    put_text(object, "unread", trend->unread || trend->last.known ? trend->unread : NOT_READ_YET);
}

struct phrase counts_phrase(const json_t *object, const char *key, counter_set set)
{
    struct phrase phrase = {""};

    for (enum counter each = 0; each < COUNTER_COUNT; each++) {
        long long count = number_of(json_object_get(object, key), counter_name(each));

        if (count && set & COUNTER_BIT(each))
            phrase = phrase_of("%s%s%lld %s", phrase.text, phrase.text[0] ? ", " : "", count,
                               counter_name(each));
    }
    return phrase;
}
