#include "replica/formats.h"

#include "replica/state.h"

uint32_t format_of_key(const struct replica *replica, struct bytes key)
{
    return MAX(replica->settings.table_formats[key.data[0]], FORMAT_FIRST);
}

uint32_t replica_held_format(const struct replica *replica)
{
    uint32_t format = FORMAT_FIRST;

    for (unsigned table = 0; table <= UINT8_MAX && format < replica->settings.newest_format;
         table++)
        if (replica->records.in_table[table])
            format = MAX(format, replica->settings.table_formats[table]);
    return format;
}

size_t replica_keys_of_table(const struct replica *replica, uint8_t table, const uint8_t **keys,
                             size_t max)
{
    size_t wanted = MIN(max, replica->records.in_table[table]), count = 0;

    for (const struct record *record = replica->records.first; count < wanted;
         record = record->next)
        if (record->key.data[0] == table)
            keys[count++] = record->key.data + 1;
    return count;
}

uint32_t format_written_after(const struct replica *replica, uint64_t sequence)
{
    uint32_t format = FORMAT_FIRST, held = replica_held_format(replica);

    for (const struct record *record = replica->records.first; record && format < held;
         record = record->next)
        if (record->sequence > sequence)
            format = MAX(format, format_of_key(replica, record->key));
    return format;
}

void formats_update(struct replica *replica)
{
    uint32_t lowest = replica->settings.newest_format;

    FOR_EACH_MEMBER (replica, member) {
        uint32_t said = member->said_format;
        uint32_t logged = member_formats_find(&replica->history.formats, member->name_hash);

        /* Of a member that is down, nothing tells whether we or a master had the later word. */
        member->peer.format =
            member->peer.alive || !logged ? said : MIN(said ? said : logged, logged);
        lowest = MIN(lowest, member->peer.format);
    }
    replica->allowed_format = MAX(lowest, replica_held_format(replica));
}

bool replica_allows_format(const struct replica *replica, uint32_t format, struct error *why)
{
    if (format <= replica->allowed_format)
        return true;
    FOR_EACH_MEMBER (replica, member) {
        const struct peer *peer = &member->peer;

        if (peer->format < format)
            return fail_with(why, "record format %u is needed, and %s %s", format, peer->name,
                             peer->format ? "cannot apply it: upgrade that node"
                                          : "has not said that it can apply it: start that node, "
                                            "or remove it from the cluster");
    }
    return fail_with(why, "record format %u is needed, and this node cannot apply it", format);
}

/* With every such member removed or rolled back, those records are no longer the cluster's. */
bool replica_is_outdated(const struct replica *replica)
{
    if (replica->rejected_format <= replica->settings.newest_format)
        return false;
    FOR_EACH_MEMBER (replica, member)
        if (member->peer.format >= replica->rejected_format)
            return true;
    return false;
}

struct member_formats formats_of_members(struct replica *replica)
{
    struct member_formats formats = {0};

    member_formats_add(&formats, replica->name_hash, replica->settings.newest_format);
    FOR_EACH_MEMBER (replica, member)
        if (member->peer.format)
            member_formats_add(&formats, member->name_hash, member->peer.format);
    return formats;
}

/* To be listed with the first format and not to be listed come to the same. */
static uint64_t digest_of(const struct member_formats *formats)
{
    uint64_t digest = 0;

    for (size_t i = 0; i < formats->count; i++)
        digest += formats->list[i].name_hash * (formats->list[i].format - FORMAT_FIRST);
    return digest;
}

bool formats_are_unlogged(struct replica *replica)
{
    struct member_formats present = formats_of_members(replica);

    return digest_of(&present) != digest_of(&replica->history.formats);
}
