#include "smd/config/guids.h"

#include "base/compare.h"

bool guid_list_has(const struct guid_list *list, uint64_t guid)
{
    return list->count && bsearch(&guid, list->guids, list->count, sizeof(guid), compare_uint64);
}

void guid_list_settle(struct guid_list *list)
{
    size_t kept = 1;

    if (list->count == 0)
        return;
    qsort(list->guids, list->count, sizeof(*list->guids), compare_uint64);
    for (size_t i = 1; i < list->count; i++)
        if (list->guids[i] != list->guids[kept - 1])
            list->guids[kept++] = list->guids[i];
    list->count = kept;
}
