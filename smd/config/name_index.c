#include "smd/config/name_index.h"

#include <search.h>

struct name_entry {
    const char *name;
    size_t first, last;
    char copy[];
};

static int by_exact_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int by_folded_name(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

static void add(void **tree, comparison_fn_t compare, const char *name, size_t number)
{
    struct name_entry *entry = xcalloc(1, sizeof(*entry) + strlen(name) + 1);

    entry->name = memcpy(entry->copy, name, strlen(name) + 1);
    entry->first = number;

    struct name_entry **kept = tsearch(entry, tree, compare);
    assert(kept);
    (*kept)->last = number;
    if (*kept != entry)
        free(entry);
}

void name_index_add(struct name_index *index, const char *name, size_t number)
{
    add(&index->exact, by_exact_name, name, number);
    add(&index->folded, by_folded_name, name, number);
}

struct named name_index_find(const struct name_index *index, const char *name)
{
    struct name_entry **exact = tfind(&name, &index->exact, by_exact_name);
    struct name_entry **similar = tfind(&name, &index->folded, by_folded_name);

    return (struct named){exact ? (*exact)->first : NOT_NAMED,
                          similar ? (*similar)->first : NOT_NAMED,
                          similar ? (*similar)->last : NOT_NAMED};
}

void name_index_clear(struct name_index *index)
{
    tdestroy(index->exact, free);
    tdestroy(index->folded, free);
}
