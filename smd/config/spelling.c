#include "smd/config/spelling.h"

void spelling_check_word(struct reader *reader, const char *word, const char *proper,
                         const char *otherwise)
{
    if (strncmp(word, proper, strlen(word)) != 0)
        reader_warn_once(reader, "smd reads '%.64s' as '%s', but OpenSM %s", word, proper,
                         otherwise);
}

void spelling_check_code(struct reader *reader, const char *what, const char *text, uint8_t code,
                         uint8_t lowest, uint8_t highest)
{
    uint64_t theirs = strtoull(text, NULL, 0);

    if (theirs != code && theirs >= lowest && theirs <= highest)
        reader_warn_once(reader,
                         "smd reads %s=%.64s as the code %u, but OpenSM as the code %" PRIu64, what,
                         text, code, theirs);
}

/* Masks with bits that name no speed or width, for which OpenSM takes its default. */
static bool is_spare_mask(const struct key *key, const void *field)
{
    static const struct {
        const char *key;
        uint8_t first, last;
    } spares[] = {{"force_link_speed", 8, 14},
                  {"force_link_speed_ext", 16, 29},
                  {"force_link_width", 32, 254}};

    for (size_t i = 0; i < COUNT_OF(spares); i++)
        if (strcmp(spares[i].key, key->name) == 0)
            return *(const uint8_t *)field >= spares[i].first &&
                   *(const uint8_t *)field <= spares[i].last;
    return false;
}

/* What OpenSM makes of the value, if that is not what smd does; or NULL. */
static const char *other_reading(const struct key *key, const char *value, const void *field)
{
    const char *of_type =
        key->type->other_reading ? key->type->other_reading(key, value, field) : NULL;

    if (of_type || strcasecmp(value, UNSET) == 0)
        return of_type;
    if (strchr(value, '#'))
        return "is read whole by smd, but OpenSM ends it at the '#'";
    return is_spare_mask(key, field)
               ? "is a mask to smd, but OpenSM enables all that a port supports"
               : NULL;
}

void spelling_check_setting(struct reader *reader, const struct key *key, const char *name,
                            const char *value, const void *field)
{
    const char *other = other_reading(key, value, field);

    if (key->smd_only)
        return;
    spelling_check_word(reader, name, key->name, "ignores the line");
    if (other)
        reader_warn_once(reader, "'%s %.64s' %s", key->name, value, other);
}
