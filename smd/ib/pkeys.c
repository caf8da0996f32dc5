#include "smd/ib/pkeys.h"

#include "base/bits.h"

/* One of the first entries usually serves, so a map is made only after this many searches. */
#define PKEY_SEARCHES_MAX 4

uint16_t pkeys_find(struct pkeys pkeys, uint16_t pkey)
{
    uint16_t limited = pkey & PKEY_BASE, found = 0;

    for (size_t i = 0; limited && i < pkeys.count && !(found & PKEY_FULL); i++)
        if ((pkeys.list[i] & PKEY_BASE) == limited)
            found = pkeys.list[i];
    return found;
}

void pkey_map_fill(struct pkey_map *map, struct pkeys pkeys)
{
    memset(map, 0, sizeof(*map));
    for (size_t i = 0; i < pkeys.count; i++)
        if (pkeys.list[i] & PKEY_BASE)
            bit_set(map->held, pkeys.list[i]);
}

uint16_t pkey_map_find(const struct pkey_map *map, uint16_t pkey)
{
    if (bit_test(map->held, pkey | PKEY_FULL))
        return pkey | PKEY_FULL;
    return bit_test(map->held, pkey & PKEY_BASE) ? pkey & PKEY_BASE : 0;
}

uint16_t pkeys_common(struct pkeys a, struct pkeys b)
{
    struct pkey_map map;

    for (size_t i = 0; i < a.count; i++) {
        if (i == PKEY_SEARCHES_MAX)
            pkey_map_fill(&map, b);

        uint16_t theirs =
            i < PKEY_SEARCHES_MAX ? pkeys_find(b, a.list[i]) : pkey_map_find(&map, a.list[i]);
        if (theirs && pkeys_match(a.list[i], theirs))
            return a.list[i];
    }
    return 0;
}
