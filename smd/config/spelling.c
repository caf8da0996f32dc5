#include "smd/config/spelling.h"

#include <ctype.h>

const struct line_habits settings_habits = {1022, true, "ignores the line"};
const struct line_habits partitions_habits = {
    4094, false, "drops the whole file, and lets every port talk to every other"};
const struct line_habits qos_habits = {0, false, "drops the whole file"};

void spelling_check_line(struct reader *reader, const struct raw_line *line)
{
    const struct line_habits *habits = reader->habits;

    if (line->has_unseen && !(line->is_blank && habits == &settings_habits))
        reader_warn_once(reader,
                         "smd passes over a byte-order mark or no-break space, but OpenSM %s",
                         habits->failure);
    if (line->ends_in_crlf && !habits->takes_crlf)
        reader_warn_once(reader, "smd takes Windows line ends, but OpenSM %s", habits->failure);
    if (line->ends_in_cr)
        reader_warn_once(reader, "smd ends a line at a carriage return, but OpenSM does not");
    if (habits->length_max && line->length > habits->length_max)
        reader_warn_once(reader, "smd reads the whole line, but OpenSM cuts it after %zu bytes",
                         habits->length_max);
}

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

static bool has_capital(const char *text)
{
    while (*text && !isupper((unsigned char)*text))
        text++;
    return *text != '\0';
}

/* No other manager has these, so no file has meant anything else by them. */
static bool is_our_own(const struct key *key)
{
    static const char *const names[] = {
        "device",    "port",           "accept_hazards", "cluster_node", "cluster_key_file",
        "state_dir", "control_socket", "metrics_listen", "pid_file",     "failover_timeout_ms",
        "standby_sa"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(names[i], key->name) == 0)
            return true;
    return false;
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
    bool unset = strcasecmp(value, UNSET) == 0;

    if (key->type == &type_bool)
        return *(const bool *)field && strcmp(value, "TRUE") != 0
                   ? "is TRUE to smd, but FALSE to OpenSM"
                   : NULL;
    if (unset && key->type == &type_path && has_capital(value))
        return "is the default to smd, but a file's name to OpenSM";
    if (unset && key->type == &type_high_limit && strcmp(key->name, "qos_high_limit") != 0)
        return "follows qos_high_limit in smd, but is 0 to OpenSM";
    if (unset)
        return NULL;
    if (key->type == &type_enforcement && has_capital(value) && strcasecmp(value, "both") != 0)
        return "counts in smd, but OpenSM knows only small letters, and takes 'both'";
    if (key->type == &type_engines && has_capital(value) && !strstr(value, "torus-2QoS"))
        return "counts in smd, but OpenSM knows only small letters, and falls back to minhop";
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

    if (is_our_own(key))
        return;
    spelling_check_word(reader, name, key->name, settings_habits.failure);
    if (other)
        reader_warn_once(reader, "'%s %.64s' %s", key->name, value, other);
}
