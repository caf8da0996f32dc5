#include "smd/features/qos/settings.h"

static bool parse_high_limit(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t limit = 0;
    bool unset = strcmp(text, "-1") == 0;

    if (!unset && !read_number(reader, key->name, text, 0, 255, &limit))
        return false;
    *(int16_t *)field = (int16_t)(unset ? -1 : (int)limit);
    return true;
}

static void print_high_limit(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    reader_emit(writer, "%d", *(const int16_t *)field);
}

static const char *high_limit_to_opensm(const struct key *key, const char *text,
                                        UNUSED const void *field)
{
    return strcasecmp(text, UNSET) == 0 && strcmp(key->name, "qos_high_limit") != 0
               ? "follows qos_high_limit in smd, but is 0 to OpenSM"
               : NULL;
}

static const struct key_type type_high_limit = {
    .parse = parse_high_limit, .print = print_high_limit, .other_reading = high_limit_to_opensm};

static bool parse_vlarb(struct reader *reader, const struct key *key, char *text, void *field)
{
    struct vlarb_list *list = field;

    while (text && *text) {
        char *weight_text = text_cut(&text, ",");
        const char *vl_text = text_cut(&weight_text, ":");
        uint64_t vl, weight;

        if (!weight_text || list->count == VLARB_ENTRIES_MAX)
            return reader_fail(reader, "bad %s: write up to %d of VL:WEIGHT, like 0:64,1:192",
                               key->name, VLARB_ENTRIES_MAX);
        if (!read_number(reader, "VL", vl_text, 0, 14, &vl) ||
            !read_number(reader, "weight", text_trim(weight_text), 0, 255, &weight))
            return false;
        list->entries[list->count].vl = (uint8_t)vl;
        list->entries[list->count++].weight = (uint8_t)weight;
    }
    return true;
}

static void print_vlarb(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const struct vlarb_list *list = field;

    for (size_t i = 0; i < list->count; i++)
        reader_emit(writer, "%s%u:%u", i ? "," : "", list->entries[i].vl, list->entries[i].weight);
}

static const struct key_type type_vlarb = {.parse = parse_vlarb, .print = print_vlarb};

static bool parse_sl2vl(struct reader *reader, const struct key *key, char *text, void *field)
{
    struct sl2vl_list *list = field;

    while (text && *text) {
        uint64_t vl;

        if (list->count == SL_COUNT)
            return reader_fail(reader, "bad %s: write one VL for each of the %d SLs", key->name,
                               SL_COUNT);
        if (!read_number(reader, "VL", text_cut(&text, ","), 0, 15, &vl))
            return false;
        list->vls[list->count++] = (uint8_t)vl;
    }
    return true;
}

static void print_sl2vl(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const struct sl2vl_list *list = field;

    for (size_t i = 0; i < list->count; i++)
        reader_emit(writer, "%s%u", i ? "," : "", list->vls[i]);
}

static const struct key_type type_sl2vl = {.parse = parse_sl2vl, .print = print_sl2vl};

#define QOS_KEY(prefix, set, name, ...)                                                            \
    KEY_AT(prefix #name, SCOPE_CLUSTER, qos_settings, set.name, __VA_ARGS__)
#define QOS_KEYS(prefix, set, ports)                                                               \
    QOS_KEY(prefix, set, high_limit, &type_high_limit, "-1", .writes_to = (ports)),                \
        QOS_KEY(prefix, set, vlarb_high, &type_vlarb, .writes_to = (ports)),                       \
        QOS_KEY(prefix, set, vlarb_low, &type_vlarb, .writes_to = (ports)),                        \
        QOS_KEY(prefix, set, sl2vl, &type_sl2vl, .writes_to = (ports))

const struct key qos_keys[] = {
    CLUSTER_KEY(qos_settings, qos, &type_bool, "FALSE", TO_ALL_PORTS),
    QOS_KEYS("qos_", any, "all ports"),
    QOS_KEYS("qos_ca_", kinds[PORT_KIND_ADAPTER], "adapter ports"),
    QOS_KEYS("qos_sw0_", kinds[PORT_KIND_SWITCH_PORT0], "switches"),
    QOS_KEYS("qos_swe_", kinds[PORT_KIND_SWITCH_EXTERNAL], "switch ports"),
    QOS_KEYS("qos_rtr_", kinds[PORT_KIND_ROUTER], "router ports"),
    {0},
};
