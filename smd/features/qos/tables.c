#include "smd/features/qos/tables.h"

#define DATA_VLS 15
#define DEFAULT_WEIGHT 4

/* A VL that the port lacks folds onto one that it has. */
static uint8_t fold(uint8_t vl, uint8_t op_vls)
{
    return op_vls <= 1 ? 0 : vl & ((1 << (MIN(op_vls, 5) - 1)) - 1);
}

uint8_t policy_vl_high_limit(const struct policy *policy, enum port_kind kind)
{
    const struct qos_settings *qos = qos_settings(policy);

    return (uint8_t)(qos->kinds[kind].high_limit >= 0 ? qos->kinds[kind].high_limit
                                                      : MAX(qos->any.high_limit, 0));
}

void policy_sl_to_vl(const struct policy *policy, enum port_kind kind, uint8_t op_vls,
                     uint8_t table[SL_TO_VL_SIZE])
{
    static const struct sl2vl_list usual = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 7},
                                            SL_COUNT};
    const struct sl2vl_list *list = &qos_settings(policy)->kinds[kind].sl2vl;

    if (list->count == 0)
        list = &qos_settings(policy)->any.sl2vl;
    if (list->count == 0)
        list = &usual;
    memset(table, 0, SL_TO_VL_SIZE);
    for (unsigned sl = 0; sl < list->count; sl++)
        ib_set(table, IB_FIELD(4 * sl, 4),
               list->vls[sl] == VL_DROP ? VL_DROP : fold(list->vls[sl], op_vls));
}

/* If no key says otherwise, VL 0 has high priority, and the others share the low. */
static struct vlarb_list arbitration_list(const struct qos_settings *qos, enum port_kind kind,
                                          bool high)
{
    struct vlarb_list list = high ? qos->kinds[kind].vlarb_high : qos->kinds[kind].vlarb_low;

    if (list.count == 0)
        list = high ? qos->any.vlarb_high : qos->any.vlarb_low;
    if (list.count > 0)
        return list;
    for (; list.count < DATA_VLS; list.count++) {
        list.entries[list.count].vl = (uint8_t)list.count;
        list.entries[list.count].weight = high == (list.count == 0) ? DEFAULT_WEIGHT : 0;
    }
    return list;
}

size_t policy_vl_arbitration(const struct policy *policy, enum port_kind kind, uint8_t op_vls,
                             unsigned block, unsigned capacity,
                             uint8_t table[2 * VLARB_ENTRIES_PER_BLOCK])
{
    struct vlarb_list list = arbitration_list(qos_settings(policy), kind, block > 2);
    size_t first = block % 2 ? 0 : VLARB_ENTRIES_PER_BLOCK;
    size_t count = capacity > first ? MIN(capacity - first, VLARB_ENTRIES_PER_BLOCK) : 0;

    memset(table, 0, 2 * VLARB_ENTRIES_PER_BLOCK);
    for (size_t i = 0; i < count && first + i < list.count; i++) {
        table[2 * i] = fold(list.entries[first + i].vl, op_vls);
        table[2 * i + 1] = list.entries[first + i].weight;
    }
    return count;
}
