#include "smd/config/checks.h"

#include "smd/config/foreign.h"

#define IDLE_FILE_SIZE_MAX ((size_t)1 << 20)

bool policy_check_settings(const struct policy *policy, const struct origin *origin)
{
    struct reader place = mentions_place(&policy->mentions, "m_key_protection_level", origin);

    if (policy->m_key && policy->m_key_protection_level == 0)
        reader_warn(&place, "with m_key_protection_level 0 any host can read the m_key: "
                            "remove the line, to get level 1");
    return foreign_judge(&policy->mentions, origin);
}

static char *idle_file_path(const struct mentions *mentions, const char *key,
                            const struct origin *origin)
{
    const struct mention *mention = mentions_find(mentions, key);
    const char *name = mention ? mention->value : foreign_find(key)->quiet;
    const char *slash = strrchr(origin->name, '/');
    bool from_flag = mention && mention->line == 0;

    if (*name == '/' || from_flag || !slash)
        return xstrdup(name);
    return xasprintf("%.*s%s", (int)(slash + 1 - origin->name), origin->name, name);
}

/* A stock configuration names such a file, so only an entry in it shows that the site uses it. */
static void check_idle_file(const struct mentions *mentions, const char *key, const char *loss,
                            const struct origin *origin)
{
    char *path = idle_file_path(mentions, key, origin), *text;
    struct error ignored;
    struct origin file = {.name = path, .error = &ignored, .warnings = origin->warnings};
    struct reader reader;

    if (read_text_file(path, IDLE_FILE_SIZE_MAX, &text, &ignored) && text) {
        reader_start(&reader, &file, text);
        if (reader_line(&reader))
            reader_warn(&reader, "the entries of %s have no effect: %s", key, loss);
        free(reader_finish(&reader));
        free(text);
    }
    free(path);
}

bool config_check(const struct config *config, const struct origin *origin)
{
    const struct policy *policy = config->policy;
    struct reader place = mentions_place(&policy->mentions, "no_clients_rereg", origin);

    check_idle_file(&policy->mentions, "prefix_routes_file", "smd gives no path to another subnet",
                    origin);
    check_idle_file(&policy->mentions, "per_module_logging_file", "use log_flags", origin);
    if (policy->no_clients_rereg && !policy->master_sm_lid && config->cluster_node.count > 1)
        return reader_fail(&place, "with no_clients_rereg TRUE, hosts would keep asking a dead "
                                   "master after a failover: remove it, or set master_sm_lid");
    return true;
}
