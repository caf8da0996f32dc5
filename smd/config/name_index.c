#include "smd/config/name_index.h"

#include <ctype.h>
#include <uthash.h>

struct name_entry {
    size_t first, last;
    UT_hash_handle hh;
    char name[];
};

static char *fold(const char *name)
{
    char *folded = xstrdup(name);

    for (char *at = folded; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return folded;
}

static struct name_entry *find(struct name_entry *table, const char *name)
{
    struct name_entry *entry;

    HASH_FIND_STR(table, name, entry);
    return entry;
}

static void add(struct name_entry **table, const char *name, size_t number)
{
    struct name_entry *entry = find(*table, name);
    size_t length = strlen(name);

    if (!entry) {
        entry = xcalloc(1, sizeof(*entry) + length + 1);
        entry->first = number;
        memcpy(entry->name, name, length + 1);
        HASH_ADD_KEYPTR(hh, *table, entry->name, length, entry);
    }
    entry->last = number;
}

void name_index_add(struct name_index *index, const char *name, size_t number)
{
    char *folded = fold(name);

    add(&index->exact, name, number);
    add(&index->folded, folded, number);
    free(folded);
}

struct named name_index_find(const struct name_index *index, const char *name)
{
    char *folded = fold(name);
    const struct name_entry *exact = find(index->exact, name);
    const struct name_entry *similar = find(index->folded, folded);

    free(folded);
    return (struct named){exact ? exact->first : NOT_NAMED, similar ? similar->first : NOT_NAMED,
                          similar ? similar->last : NOT_NAMED};
}

static void clear(struct name_entry **table)
{
    struct name_entry *entry = *table;

    HASH_CLEAR(hh, *table);
    while (entry) {
        struct name_entry *next = entry->hh.next;

        free(entry);
        entry = next;
    }
}

void name_index_clear(struct name_index *index)
{
    clear(&index->exact);
    clear(&index->folded);
}
