#include "smd/features/lids/guid2lid.h"

#include "smd/config/reader.h"
#include "smd/ib/mad.h"

static bool read_entry(struct reader *reader, char *line, struct cached_lid *entry)
{
    const char *guid = text_item(&line);
    const char *first = text_item(&line);
    const char *last = text_item(&line);
    uint64_t lid, top;

    if (!last || text_item(&line))
        return reader_fail(reader, "this is no line of guid2lid: write 'GUID FIRST-LID LAST-LID'");
    if (!read_guid(reader, guid, &entry->guid) ||
        !read_number(reader, "LID", first, 1, LID_UNICAST_MAX, &lid) ||
        !read_number(reader, "last LID", last, lid, LID_UNICAST_MAX, &top))
        return false;
    entry->lid = (uint16_t)lid;
    entry->lmc = (uint8_t)__builtin_ctzll(top - lid + 1);
    if (top - lid + 1 != 1U << entry->lmc || entry->lmc > 7)
        return reader_fail(reader, "bad range of LIDs: a port has 1, 2, 4 and so on up to 128");
    return true;
}

bool guid2lid_parse(const char *name, const char *text, struct guid2lid *cache, struct error *error)
{
    struct reader reader;
    size_t capacity = 0;

    *cache = (struct guid2lid){0};
    reader_start(&reader, &(struct origin){.name = name, .error = error}, text);
    for (char *line; (line = reader_line(&reader));) {
        cache->entries = grow(cache->entries, &capacity, cache->count + 1, sizeof(*cache->entries));
        cache->count += read_entry(&reader, line, &cache->entries[cache->count]);
    }
    if (cache->count == 0)
        reader_fail(&reader, "the file holds no LID");
    return reader_close(&reader);
}
