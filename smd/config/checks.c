#include "smd/config/checks.h"

#include "smd/config/foreign.h"

#define IDLE_FILE_SIZE_MAX MEBIBYTE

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
                            const struct config_files *files, const struct origin *origin)
{
    char *path = idle_file_path(mentions, key, origin), *text;
    struct error ignored;
    struct origin file = {.name = path, .error = &ignored, .warnings = origin->warnings};
    struct reader reader;

    if (files->read(path, IDLE_FILE_SIZE_MAX, &text, &ignored) && text) {
        reader_start(&reader, &file, text);
        if (reader_line(&reader))
            reader_warn(&reader, "the entries of %s have no effect: %s", key, loss);
        free(reader_finish(&reader));
        free(text);
    }
    free(path);
}

bool config_check(const struct config *config, const struct config_files *files,
                  const struct origin *origin)
{
    const struct policy *policy = config->policy;
    struct reader place = mentions_place(&policy->mentions, "no_clients_rereg", origin);

    check_idle_file(&policy->mentions, "prefix_routes_file", "smd gives no path to another subnet",
                    files, origin);
    check_idle_file(&policy->mentions, "per_module_logging_file", "use log_flags", files, origin);
    if (policy->no_clients_rereg && !policy->master_sm_lid && config->cluster_node.count > 1)
        return reader_fail(&place, "with no_clients_rereg TRUE, hosts would keep asking a dead "
                                   "master after a failover: remove it, or set master_sm_lid");
    return true;
}
