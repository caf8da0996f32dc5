#include "smd/config/config.h"

#include "smd/config/foreign.h"
#include "smd/config/settings.h"

#define IDLE_FILE_SIZE_MAX MEBIBYTE
#define LOG_FLAG_INFO 0x02
#define LOG_FLAGS_DEBUG 0x3c /* verbose, debug, functions and frames */

/* A path that the configuration file gives is relative to that file. */
static char *anchored(const struct config *config, const char *path)
{
    int directory = *path == '/' ? 0 : (int)(basename(config->path) - config->path);

    return xasprintf("%.*s%s", directory, config->path, path);
}

static void anchor_paths(struct config *config)
{
    for (const struct key *key = keys_all(); key->name; key++) {
        char **path = settings_field((struct settings){.config = config}, key);

        if (key->type != &type_path || !*path ||
            (path == &config->log_file &&
             (strcmp(*path, "stdout") == 0 || strcmp(*path, "stderr") == 0)))
            continue;
        char *whole = anchored(config, *path);
        free(*path);
        *path = whole;
    }
}

bool policy_holds_keys(const struct policy *policy)
{
    return policy->m_key != 0 || policy->sm_key > 1 || policy->sa_key > 1;
}

bool config_text_is_blank(const char *text)
{
    struct error ignored;
    struct reader reader;

    reader_start(&reader, &(struct origin){.name = "", .error = &ignored}, text);
    reader.keep_comments = true;

    bool blank = !reader_line(&reader);
    return reader_close(&reader) && blank;
}

static bool apply_override(struct config *config, const struct config_override *override,
                           struct error *error)
{
    struct reader reader = {
        .origin = {.name = override->flag, .error = error, .warnings = &config->warnings}};

    /* The command line's way of naming the port replaces the file's. */
    if (strcmp(override->key, "guid") == 0) {
        free(config->device);
        config->device = NULL;
        config->port = 0;
    } else if (strcmp(override->key, "device") == 0) {
        config->guid = (struct port_guids){0};
    }
    settings_assign((struct settings){config, config->policy}, &reader, override->key,
                    override->value);
    return !reader.failed;
}

static struct cluster_node *find_node(struct config *config, const char *name, size_t length)
{
    for (size_t i = 0; i < config->cluster_node.count; i++) {
        struct cluster_node *node = &config->cluster_node.list[i];

        if (strlen(node->name) == length && strncasecmp(node->name, name, length) == 0)
            return node;
    }
    return NULL;
}

bool config_request_overrides(const struct config_request *request, const char *key)
{
    for (size_t i = 0; i < request->override_count; i++)
        if (strcmp(request->overrides[i].key, key) == 0)
            return true;
    return false;
}

static bool name_node(struct config *config, const struct config_request *request,
                      const struct origin *origin)
{
    const char *name = request->node_name ? request->node_name : request->host_name;

    if (!name)
        return true;
    if (request->node_name && !node_name_is_valid(name))
        return fail_with(origin->error, "bad node name '%.64s': " NODE_NAME_RULE, name);
    size_t length = request->node_name ? strlen(name) : strcspn(name, ".");
    snprintf(config->node_name, sizeof(config->node_name), "%.*s", (int)length, name);
    if (config->cluster_node.count == 0)
        return true;

    struct cluster_node *node = find_node(config, name, strlen(name));
    if (!node)
        node = find_node(config, name, length);
    if (!node)
        return fail_with(origin->error,
                         "%s: no cluster_node line names this node, %s: add one, or use --node",
                         origin->name, name);
    memcpy(config->node_name, node->name, sizeof(node->name));
    if (config_request_overrides(request, "sm_priority"))
        node->priority = config->sm_priority;
    else if (node->priority >= 0)
        config->sm_priority = (uint8_t)node->priority;
    return true;
}

const char *config_part_key(enum policy_part part)
{
    return part == PART_SETTINGS ? NULL : policy_file(part)->key;
}

const char *config_part_path(const struct config *config, enum policy_part part)
{
    return part == PART_SETTINGS ? config->path : config->paths[part];
}

bool config_uses_part(const struct config *config, enum policy_part part)
{
    return config_part_path(config, part) && policy_uses_part(config->policy, part);
}

static bool read_part(struct config *config, enum policy_part part,
                      const struct config_files *files, struct error *error)
{
    const struct policy_file *file = policy_file(part);
    const char *path = config_uses_part(config, part) ? config->paths[part] : NULL;
    struct origin origin = {.name = path, .error = error, .warnings = &config->warnings};
    char *text = NULL;

    if (path && !files->read(path, file->size_limit, &text, error))
        return policy_part_unreadable(config->policy, part, &origin);
    if (path && !text) {
        config->policy->missing[part] = xstrdup(path);
        /* Stock configurations name a key's default file whether or not it exists. */
        if (!texts_equal(basename(path), file->usual_name))
            reader_warn(&(struct reader){.origin = origin}, "the file does not exist");
    }
    bool parsed = policy_parse_part(config->policy, part, text, &origin);
    free(text);
    return parsed;
}

/* A stock configuration names such a file, so only an entry in it shows that the site uses it. */
static void check_idle_file(struct config *config, const char *key, const char *loss,
                            const struct config_files *files)
{
    const struct mention *mention = mentions_find(&config->policy->mentions, key);
    const char *name = mention ? mention->value : foreign_find(key)->quiet;
    bool from_flag = mention && mention->line == 0;
    char *path = from_flag ? xstrdup(name) : anchored(config, name), *text;
    struct error ignored;
    struct origin file = {.name = path, .error = &ignored, .warnings = &config->warnings};
    struct reader reader;

    if (files->read(path, IDLE_FILE_SIZE_MAX, &text, &ignored) && text) {
        reader_start(&reader, &file, text);
        if (reader_line(&reader))
            reader_warn(&reader, "the entries of %s have no effect: %s", key, loss);
        reader_close(&reader);
        free(text);
    }
    free(path);
}

static bool fill_keys(struct config *config, const struct config_request *request, bool is_public,
                      const struct origin *origin)
{
    if (!settings_parse((struct settings){config, config->policy}, config->text, origin))
        return false;
    if (is_public && policy_holds_keys(config->policy))
        reader_warn(&(struct reader){.origin = *origin},
                    "the file holds keys, and every user can read it: run chmod o-r on it");
    anchor_paths(config);
    for (size_t i = 0; i < request->override_count; i++)
        if (!apply_override(config, &request->overrides[i], origin->error))
            return false;
    if (config->guid.first && config->device)
        return fail_with(origin->error, "%s: guid and device both name the port: keep one",
                         origin->name);
    return name_node(config, request, origin);
}

static bool fill_policy(struct config *config, const struct config_files *files,
                        const struct origin *origin)
{
    struct policy *policy = config->policy;
    struct reader place = mentions_place(&policy->mentions, "no_clients_rereg", origin);

    if (!policy_close_settings(policy, origin))
        return false;
    check_idle_file(config, "prefix_routes_file", "smd gives no path to another subnet", files);
    check_idle_file(config, "per_module_logging_file", "use log_flags", files);
    if (policy->no_clients_rereg && !policy->master_sm_lid && config->cluster_node.count > 1)
        return reader_fail(&place, "with no_clients_rereg TRUE, hosts would keep asking a dead "
                                   "master after a failover: remove it, or set master_sm_lid");
    for (int part = PART_SETTINGS + 1; part < PART_COUNT; part++)
        if (!read_part(config, part, files, origin->error))
            return false;
    return true;
}

const char *config_request_path(const struct config_request *request)
{
    return request->path ? request->path : CONFIG_DEFAULT_PATH;
}

static struct config *config_begin(const struct config_request *request, const char *text)
{
    struct config *config = xcalloc(1, sizeof(*config));

    settings_default((struct settings){.config = config});
    config->policy = policy_begin();
    config->path = xstrdup(config_request_path(request));
    config->text = xstrdup(text);
    config->blank = config_text_is_blank(text);
    return config_hold(config);
}

struct config *config_parse(const struct config_request *request, const struct config_files *files,
                            struct error *error)
{
    struct config *config = config_begin(request, files->text);
    struct origin origin = {.name = config->path, .error = error, .warnings = &config->warnings};

    if (!fill_keys(config, request, files->is_public, &origin) ||
        !fill_policy(config, files, &origin)) {
        config_free(config);
        return NULL;
    }
    return config;
}

struct config *config_parse_node(const struct config_request *request, const char *text,
                                 struct error *error)
{
    struct config *config = config_begin(request, text);

    if (!fill_keys(config, request, false,
                   &(struct origin){.name = config->path, .error = error})) {
        config_free(config);
        return NULL;
    }
    policy_free(config->policy);
    config->policy = policy_default();
    return config;
}

char *config_drop_mistakes(const char *text)
{
    struct config *scratch = config_begin(&(struct config_request){0}, text);
    struct error ignored;
    struct origin origin = {.name = scratch->path, .error = &ignored};
    struct reader writer = {0};

    for (char *rest = scratch->text, *line; (line = strsep(&rest, "\r\n"));)
        if (settings_parse((struct settings){scratch, scratch->policy}, line, &origin))
            reader_emit(&writer, "%s\n", line);
    config_free(scratch);
    return reader_finish(&writer);
}

struct config *config_hold(struct config *config)
{
    config->holders++;
    return config;
}

void config_free(struct config *config)
{
    if (!config || --config->holders > 0)
        return;
    settings_free((struct settings){.config = config});
    policy_free(config->policy);
    warnings_free(&config->warnings);
    free(config->path);
    free(config->text);
    free(config);
}

bool config_refuse_blank(const struct config *config, struct error *error)
{
    return fail_with(error,
                     "%s: the file is empty or gone: for the defaults, leave a comment in it",
                     config->path);
}

enum log_level config_log_level(const struct config *config)
{
    if (config->log_flags & LOG_FLAGS_DEBUG)
        return LEVEL_DEBUG;
    if (config->log_flags & LOG_FLAG_INFO)
        return LEVEL_INFO;
    return config->log_flags ? LEVEL_WARNING : LEVEL_ERROR;
}

char *config_text(const struct config *config)
{
    char *node = settings_text((struct settings){.config = (struct config *)config}, true);
    char *text =
        xasprintf("# This node's settings.\n%s\n"
                  "# The cluster's policy. After a change, reload, or run: smctl config apply\n%s",
                  node, config->policy->source.text[PART_SETTINGS]);

    free(node);
    return text;
}
