#include "smd/features/files/base.h"

#include <xxhash.h>

#include "base/message.h"
#include "proto/policy.pb-c.h"
#include "smd/config/changes.h"

enum file_state base_judge(const struct policy_base *base, enum policy_part part,
                           const struct policy *own, const struct policy *cluster)
{
    const char *file = own->source.text[part], *in_force = cluster->source.text[part];

    if (part_is_same(part, file, in_force))
        return FILE_AGREES;
    if (!base->generation[part])
        return FILE_BASELESS;
    if (part_is_same(part, file, base->source.text[part]))
        return FILE_STALE;
    return part_is_same(part, in_force, base->source.text[part]) ? FILE_EDITED : FILE_CLASHES;
}

const char *file_state_name(enum file_state state)
{
    static const char *const names[FILE_STATE_COUNT] = {
        [FILE_AGREES] = "agrees",    [FILE_STALE] = "stale",      [FILE_EDITED] = "edited",
        [FILE_CLASHES] = "conflict", [FILE_BASELESS] = "no base",
    };

    return names[state];
}

static void set_part(struct policy_base *base, uint32_t part, const char *text, uint64_t generation)
{
    free(base->source.text[part]);
    base->source.text[part] = text ? xstrdup(text) : NULL;
    base->generation[part] = generation;
}

bool base_note(struct policy_base *base, enum policy_part part, const struct policy *own,
               uint64_t generation)
{
    if (base->generation[part] == generation &&
        texts_equal(base->source.text[part], own->source.text[part]))
        return false;
    set_part(base, part, own->source.text[part], generation);
    return true;
}

/* A text that damage had altered would make its file pass for edited. */
static uint64_t checksum_of(const State__PolicyBase__Part *part)
{
    return XXH64(part->text ? part->text : "", part->text ? strlen(part->text) + 1 : 0, part->kind);
}

struct bytes base_encode(const struct policy_base *base)
{
    State__PolicyBase__Part parts[PART_COUNT], *list[PART_COUNT];
    State__PolicyBase message = STATE__POLICY_BASE__INIT;

    for (uint32_t kind = 0; kind < PART_COUNT; kind++) {
        state__policy_base__part__init(list[kind] = &parts[kind]);
        parts[kind].kind = kind;
        parts[kind].generation = base->generation[kind];
        parts[kind].text = base->source.text[kind];
        parts[kind].checksum = checksum_of(&parts[kind]);
    }
    message.parts = list;
    message.n_parts = PART_COUNT;
    return message_pack(&message.base);
}

void base_decode(struct policy_base *base, struct bytes bytes)
{
    State__PolicyBase *message = state__policy_base__unpack(NULL, bytes.size, bytes.data);

    base_clear(base);
    for (size_t i = 0; message && i < message->n_parts; i++) {
        const State__PolicyBase__Part *part = message->parts[i];

        if (part->kind < PART_COUNT && part->checksum == checksum_of(part))
            set_part(base, part->kind, part->text, part->generation);
    }
    state__policy_base__free_unpacked(message, NULL);
}

void base_clear(struct policy_base *base)
{
    for (uint32_t part = 0; part < PART_COUNT; part++)
        set_part(base, part, NULL, 0);
}
