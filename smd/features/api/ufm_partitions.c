#include "smd/features/api/ufm_partitions.h"

#include "smd/features/api/ufm_values.h"
#include "smd/features/tenants/requests.h"

/* That of the IPoIB group of a partition that sets none. */
#define USUAL_RATE 10

enum {
    WITH_GUIDS = 1,
    WITH_QOS = 2,
};

bool ufm_plan_read(struct exchange *exchange, const struct route_input *input)
{
    for (size_t i = 0; i < input->request->parameter_count; i++) {
        const struct http_parameter *parameter = &input->request->parameters[i];
        unsigned option = strcmp(parameter->name, "guids_data") == 0 ? WITH_GUIDS
                          : strcmp(parameter->name, "qos_conf") == 0 ? WITH_QOS
                                                                     : 0;
        bool wanted = false;

        if (option && !exchange_read_flag(exchange, parameter, &wanted))
            return false;
        exchange->options |= wanted ? option : 0;
    }
    exchange->order.command = &partition_read_command;
    put_flag(exchange->order.arguments, "members", exchange->options & WITH_GUIDS);
    return !input->words[0] || ufm_take_pkey(exchange, input->words[0]);
}

/* A client refuses the whole listing for one rate that UFM lacks, so such a rate is rounded down.
 */
static json_t *rate_limit(const json_t *rate)
{
    static const int known[] = {300, 200, 168, 120, 112, 100, 80, 60,
                                56,  40,  30,  25,  20,  14,  10, 5};
    double gbps = json_is_number(rate) ? json_number_value(rate) : USUAL_RATE;

    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i] <= gbps)
            return json_integer(known[i]);
    return json_real(2.5);
}

/* Likewise, UFM has no MTU below 2 KiB. */
static json_t *describe_qos(const json_t *row)
{
    return json_pack("{si sI so}", "mtu_limit", number_of(row, "mtu") == 4096 ? 4 : 2,
                     "service_level", (json_int_t)number_of(row, "sl"), "rate_limit",
                     rate_limit(json_object_get(row, "rate")));
}

static json_t *describe(const json_t *row, unsigned options)
{
    json_t *partition = json_object();

    put_text(partition, "partition", text_of(row, "name"));
    put_flag(partition, "ip_over_ib", flag_of(row, "ipoib"));
    if (json_is_string(json_object_get(row, "all")))
        put_text(partition, "membership", text_of(row, "all"));
    if (options & WITH_GUIDS)
        put(partition, "guids", json_array());
    if (options & WITH_QOS)
        put(partition, "qos_conf", describe_qos(row));
    return partition;
}

static struct phrase pkey_of(const json_t *row)
{
    return phrase_of("0x%" PRIx64, hex_of(row, "pkey"));
}

/* Keyed by P_Key. A member whose partition came after the walk had passed it is left out. */
static json_t *describe_all(const json_t *result, unsigned options)
{
    json_t *all = json_object();

    FOR_EACH_ITEM (row, json_object_get(result, "partitions"))
        put(all, pkey_of(row).text, describe(row, options));
    FOR_EACH_ITEM (row, json_object_get(result, "members"))
        json_array_append_new(json_object_get(json_object_get(all, pkey_of(row).text), "guids"),
                              json_pack("{so ss sb}", "guid", ufm_guid(hex_of(row, "guid")),
                                        "membership", text_of(row, "membership"), "index0",
                                        flag_of(row, "index0")));
    return all;
}

json_t *ufm_answer_partitions(struct exchange *exchange, json_t *result)
{
    if (exchange->options)
        return describe_all(result, exchange->options);

    json_t *pkeys = json_array();
    FOR_EACH_ITEM (row, json_object_get(result, "partitions"))
        json_array_append_new(pkeys, json_string(pkey_of(row).text));
    return pkeys;
}

/* One that is missing is an empty object, and no error. */
json_t *ufm_answer_partition(struct exchange *exchange, json_t *result)
{
    json_t *all = describe_all(result, exchange->options);
    json_t *partition = json_incref(json_object_iter_value(json_object_iter(all)));

    json_decref(all);
    return partition ? partition : json_object();
}
