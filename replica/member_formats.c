#include "replica/member_formats.h"

void member_formats_add(struct member_formats *formats, uint64_t name_hash, uint32_t format)
{
    if (formats->count < COUNT_OF(formats->list))
        formats->list[formats->count++] = (struct member_format){name_hash, format};
}

uint32_t member_formats_find(const struct member_formats *formats, uint64_t name_hash)
{
    for (size_t i = 0; i < formats->count; i++)
        if (formats->list[i].name_hash == name_hash)
            return formats->list[i].format;
    return 0;
}

Wire__MemberFormats *member_formats_message(const struct member_formats *formats)
{
    Wire__MemberFormats message = WIRE__MEMBER_FORMATS__INIT;

    message.n_members = formats->count;
    message.members = xcalloc(formats->count, sizeof(*message.members));
    for (size_t i = 0; i < formats->count; i++) {
        Wire__MemberFormat member = WIRE__MEMBER_FORMAT__INIT;
        member.name_hash = formats->list[i].name_hash;
        member.format = formats->list[i].format;
        message.members[i] = xmemdup(&member, sizeof(member));
    }
    return xmemdup(&message, sizeof(message));
}

struct member_formats member_formats_read(const Wire__MemberFormats *message)
{
    struct member_formats formats = {0};

    for (size_t i = 0; message && i < message->n_members; i++)
        member_formats_add(&formats, message->members[i]->name_hash, message->members[i]->format);
    return formats;
}
