/* smctl config pull. Every file is written in full before the first takes its place. */
#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#include "cli/commands.h"
#include "smd/config/changes.h"
#include "smd/config/keys.h"
#include "smd/config/settings.h"
#include "smd/io/config_files.h"
#include "store/draft.h"

/* One key's value can be another's default, or overrule it. */
#define PASSES 3
#define FILE_SIZE_MAX ((size_t)32 << 20)

/* Reads the line as the daemon would, so that every spelling of a key is found. */
static bool line_sets(const char *line, const char *key)
{
    struct error ignored;
    struct reader reader;

    reader_start(&reader, &(struct origin){.name = key, .error = &ignored}, line);

    char *words = reader_line(&reader);
    bool sets = words && strcasecmp(text_cut(&words, " \t"), key) == 0;
    free(reader_finish(&reader));
    return sets;
}

/* Replaces `*text`, keeping other lines, comments and line ends. NULL comments the key out. */
static void settings_file_set(char **text, const char *key, const char *value)
{
    const char *newline = strstr(*text, "\r\n") ? "\r\n" : "\n";
    struct reader out = {0};
    bool found = false, ended = true;

    for (const char *rest = *text; *rest;) {
        size_t length = strcspn(rest, "\r\n"), breaks = strspn(rest + length, "\r\n");
        char *line = xasprintf("%.*s", (int)length, rest);
        const char *comment = strchrnul(line, '#');
        bool sets = strcasestr(line, key) && line_sets(line, key);

        if (sets && value)
            reader_emit(&out, "%s %s%s%s", key, value, *comment ? " " : "", comment);
        else
            reader_emit(&out, "%s%s", sets ? "# " : "", line);
        reader_emit(&out, "%.*s", (int)breaks, rest + length);
        found |= sets;
        ended = breaks > 0;
        rest += length + breaks;
        free(line);
    }
    if (value && !found)
        reader_emit(&out, "%s%s %s%s", ended ? "" : newline, key, value, newline);
    free(*text);
    *text = reader_finish(&out);
}

static bool has_line(const char *text, const char *key)
{
    char *copy = xstrdup(text), *rest = copy;
    bool found = false;

    for (char *line; !found && (line = strsep(&rest, "\r\n"));)
        found = strcasestr(line, key) && line_sets(line, key);
    free(copy);
    return found;
}

/* `current` is NULL if the text has a mistake, which may then be in any key's line. */
static bool needs_renewal(const char *text, const struct policy *current, const struct key *key,
                          const char *wanted)
{
    if (!current)
        return has_line(text, key->name);

    char *value = settings_value(settings_of(current), key);
    bool differs = strcmp(value, wanted) != 0;
    free(value);
    return differs;
}

/* Stops at the first key that it renews. Returns that key, or NULL. */
static const struct key *renew_from(char **text, const struct policy *wanted, const struct key *key)
{
    struct policy *current = policy_of_settings(*text, false);
    const struct key *renewed = NULL;

    for (; key->name && !renewed; key++) {
        char *value = key->scope == SCOPE_CLUSTER ? settings_value(settings_of(wanted), key) : NULL;

        if (value && needs_renewal(*text, current, key, value)) {
            settings_file_set(text, key->name, value);
            renewed = key;
        }
        free(value);
    }
    policy_free(current);
    return renewed;
}

/* Gives the policy's keys the wanted values. Returns whether it wrote a secret. */
static bool settings_file_renew(char **text, const struct policy *wanted)
{
    bool secret = false;

    for (int pass = 0; pass < PASSES; pass++)
        for (const struct key *key = keys_all(); (key = renew_from(text, wanted, key)); key++)
            secret |= key->type == &type_secret;
    return secret;
}

struct renewal {
    char *path; /* with links followed; NULL if the file stays */
    bool exists, removed;
    struct draft draft;
    char *saved;
};

struct pull {
    const Control__Pull *order;
    char *settings;   /* the configuration file, as it is to be */
    struct stat like; /* that file, whose mode and owner new ones get */
    bool has_like, gains_secret;
    struct renewal renewals[PART_COUNT];
    struct error error;
};

static char *locate(const struct pull *pull, const char *path)
{
    char *whole = *path == '/' ? xstrdup(path) : xasprintf("%s/%s", pull->order->directory, path);
    char *real = realpath(whole, NULL);

    if (!real)
        return whole;
    free(whole);
    return real;
}

static bool holds(const char *path, const char *text)
{
    struct error ignored;
    char *found;
    bool same = read_text_file(path, FILE_SIZE_MAX, &found, &ignored) && texts_equal(found, text);

    free(found);
    return same;
}

/* With no text, the file is to be removed. */
static bool prepare(struct pull *pull, enum policy_part part, const char *name, const char *text)
{
    struct renewal *renewal = &pull->renewals[part];
    char *path = locate(pull, name);
    struct stat like = pull->like;

    if (holds(path, text)) {
        free(path);
        return true;
    }
    *renewal = (struct renewal){.path = path, .exists = stat(path, &like) == 0, .removed = !text};
    if (renewal->exists && !S_ISREG(like.st_mode))
        return fail_with(&pull->error, "%s is not a regular file", path);
    if (part == PART_SETTINGS && pull->gains_secret)
        like.st_mode &= ~(mode_t)S_IRWXO;
    return !text || draft_write(&renewal->draft, path, text_as_bytes(text),
                                renewal->exists || pull->has_like ? &like : NULL, &pull->error);
}

/* For a part that the node names no file for: one beside the configuration, under a new key. */
static bool prepare_new(struct pull *pull, enum policy_part part, const char *text)
{
    char *name = xasprintf("%s.conf", policy_part_name(part)), *copy = xstrdup(pull->order->path);
    char *path = xasprintf("%s/%s", dirname(copy), name);
    bool prepared = prepare(pull, part, path, text);

    settings_file_set(&pull->settings, config_part_key(part), name);
    free(path);
    free(copy);
    free(name);
    return prepared;
}

static bool is_sound(const struct pull *pull)
{
    struct error ignored;
    struct config *config = config_load_node(&(struct config_request){.path = pull->order->path},
                                             pull->settings, &ignored);
    bool sound = config && !config->blank;

    config_free(config);
    return sound;
}

/* A file that is blank, or has a mistake in another line, starts again from the last good one. */
static bool renew_settings(struct pull *pull, const char *text)
{
    struct policy *wanted = policy_of_settings(text, true);

    if (!wanted)
        return fail_with(&pull->error, "this smctl cannot read the cluster's settings");

    bool blank = config_text_is_blank(pull->settings);
    bool secret = settings_file_renew(&pull->settings, wanted);
    if (blank || !is_sound(pull)) {
        free(pull->settings);
        pull->settings = xstrdup(pull->order->last_good);
        settings_file_renew(&pull->settings, wanted);
        secret = true;
    }
    pull->gains_secret = secret && policy_holds_keys(wanted);
    policy_free(wanted);
    return true;
}

static bool prepare_part(struct pull *pull, const Control__Pull__File *file)
{
    enum policy_part part = file->kind;

    if (file->kind >= PART_COUNT)
        return fail_with(&pull->error, "the daemon is of a later release than this smctl");
    if (part == PART_SETTINGS)
        return renew_settings(pull, file->text);
    if (!file->path)
        return !file->text || prepare_new(pull, part, file->text);
    if (file->text || key_find(config_part_key(part))->initial)
        return prepare(pull, part, file->path, file->text);
    /* Other tools may read the file too, so it is the key that goes. */
    settings_file_set(&pull->settings, config_part_key(part), NULL);
    return true;
}

static bool prepare_all(struct pull *pull)
{
    char *path = locate(pull, pull->order->path);
    struct error ignored;

    pull->has_like = stat(path, &pull->like) == 0 && S_ISREG(pull->like.st_mode);
    read_text_file(path, FILE_SIZE_MAX, &pull->settings, &ignored);
    if (!pull->settings)
        pull->settings = xstrdup("");
    free(path);
    for (size_t i = 0; i < pull->order->n_files; i++)
        if (!prepare_part(pull, pull->order->files[i]))
            return false;
    return !pull->settings[0] || prepare(pull, PART_SETTINGS, pull->order->path, pull->settings);
}

/* The policy has no comments, so even a stale file holds something that would be lost. */
static bool save_former(struct renewal *renewal, struct error *error)
{
    for (unsigned number = 1; renewal->exists && !renewal->saved; number++) {
        char *name = xasprintf("%s.before-pull-%u", renewal->path, number);

        if (link(renewal->path, name) == 0) {
            renewal->saved = name;
            continue;
        }
        bool taken = errno == EEXIST ||
                     fail_with(error, "cannot keep a copy as %s: %s", name, strerror(errno));
        free(name);
        if (!taken)
            return false;
    }
    return true;
}

static bool install(struct renewal *renewal, struct error *error)
{
    if (!renewal->removed)
        return draft_install(&renewal->draft, error);
    return unlink(renewal->path) == 0 ||
           fail_with(error, "cannot remove %s: %s", renewal->path, strerror(errno));
}

/* The configuration comes last, since it may name a file that is new. */
static bool install_all(struct pull *pull)
{
    for (int part = 0; part < PART_COUNT; part++)
        if (!save_former(&pull->renewals[part], &pull->error))
            return false;
    for (int part = PART_COUNT; part-- > 0;)
        if (pull->renewals[part].path && !install(&pull->renewals[part], &pull->error))
            return false;
    return true;
}

/* Returns a row for each file that it changed; or NULL, with an error. */
static json_t *renew_files(const Control__Pull *order, struct error *error)
{
    struct pull pull = {.order = order};
    json_t *rows = prepare_all(&pull) && install_all(&pull) ? json_array() : NULL;

    for (int part = 0; part < PART_COUNT; part++) {
        struct renewal *renewal = &pull.renewals[part];

        if (rows && renewal->path)
            json_array_append_new(
                rows, json_pack("{ss so sb so?}", "part", policy_part_name(part), "file",
                                json_text(renewal->path), "removed", renewal->removed, "saved",
                                renewal->saved ? json_text(renewal->saved) : NULL));
        draft_close(&renewal->draft);
        free(renewal->path);
        free(renewal->saved);
    }
    free(pull.settings);
    *error = pull.error;
    return rows;
}

static int dialogue(struct cli *cli)
{
    json_t *result = cli->ask(cli, "config pull", cli->arguments);
    struct error error = {"the daemon's answer holds no files"};

    if (!result)
        return cli->failure;

    Control__Pull *order = control__pull__unpack(NULL, cli->received.size, cli->received.data);
    json_t *files = order ? renew_files(order, &error) : NULL;
    json_t *reread = files ? cli->ask(cli, "config reread", NULL) : NULL;
    control__pull__free_unpacked(order, NULL);
    if (!files)
        cli_fail(cli, "%s", error.text);
    put(result, "files", files);
    if (!reread) {
        json_decref(result);
        return cli->failure;
    }
    json_decref(reread);
    return cli_print(cli, result);
}

static void show(const struct cli *cli, const json_t *result)
{
    const json_t *files = json_object_get(result, "files");

    FOR_EACH_ITEM (item, files) {
        print(cli, "%s %s", flag_of(item, "removed") ? "Removed" : "Renewed",
              text_of(item, "file"));
        if (json_is_string(json_object_get(item, "saved")))
            print(cli, "; what it held is in %s", text_of(item, "saved"));
        print(cli, ".\n");
    }
    FOR_EACH_ITEM (item, json_object_get(result, "edited"))
        print_in(cli, WARN, "Left alone, since it holds an edit that is not applied yet: %s.\n",
                 json_string_value(item));
    if (!json_array_size(json_object_get(result, "edited")))
        print(cli, "This node's files match generation %lld.\n", number_of(result, "generation"));
}

const struct command pull_files_command = {
    .name = "config pull",
    .topic = TOPIC_POLICY,
    .usage = "[--force]",
    .summary = "renew this node's files from the cluster's policy",
    .help =
        "It rewrites the files that are stale, and keeps each as FILE.before-pull-N. In the\n"
        "configuration only the policy's keys change. A file with an edit that is not applied,\n"
        "or with a mistake, is renewed only with --force. It needs root.\n\n"
        "  smctl config pull\n",
    .dialogue = dialogue,
    .show = show,
};
