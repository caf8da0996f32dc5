#include "smd/io/start.h"

#include <sys/stat.h>

#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/io/config_files.h"
#include "store/memo.h"
#include "store/store.h"

/* The memo is the file, under this line. It serves no daemon that was given another file. */
#define MEMO_HEADING "# What smd last took up from %s\n"

struct bytes start_memo_of(const struct config *config)
{
    return text_as_bytes(xasprintf(MEMO_HEADING "%s", config->path, config->text));
}

/* From the state directory that the flags name, or what is left of the file, or the default. */
static struct config *recall(const struct config_request *request, const char *sound_lines)
{
    struct config_request nameless = *request;
    struct config *remains, *recalled = NULL;
    struct error ignored;

    nameless.node_name = nameless.host_name = NULL;
    if (!(remains = config_load_node(&nameless, sound_lines, &ignored)))
        return NULL;

    struct bytes memo = memo_read(remains->state_dir, MEMO_CONFIG);
    char *heading = xasprintf(MEMO_HEADING, remains->path);
    if (memo.data && strncmp((const char *)memo.data, heading, strlen(heading)) == 0)
        recalled = config_load_node(request, (const char *)memo.data + strlen(heading), &ignored);
    free(heading);
    bytes_free(memo);
    config_free(remains);
    return recalled;
}

/* Then the file may have named a state directory, and nothing else tells where that is. */
static bool may_hide_a_store(const struct config_request *request)
{
    struct stat file;

    return request->path && stat(request->path, &file) == 0 && S_ISREG(file.st_mode) &&
           !config_request_overrides(request, "state_dir");
}

static void read_blank(struct start *start, const struct config_request *request)
{
    struct config *recalled = recall(request, "");

    if (recalled ? recalled->blank : !may_hide_a_store(request)) {
        start->guessed = !recalled;
        config_free(recalled);
        return;
    }
    config_refuse_blank(start->config, &start->fault);
    config_free(start->config);
    start->config = recalled;
}

/* The mistake may be in another file, and then this one's node keys are sound. */
static void read_faulty(struct start *start, const struct config_request *request)
{
    struct error ignored;

    start->config = config_load_node(request, NULL, &ignored);
    if (start->config && !start->config->blank)
        return;
    config_free(start->config);

    char *sound_lines = config_sound_lines(request);
    start->config = recall(request, sound_lines);
    start->guessed = !start->config;
    if (start->guessed && (sound_lines[0] || config_request_overrides(request, "state_dir")))
        start->config = config_load_node(request, sound_lines, &ignored);
    free(sound_lines);
}

bool start_read(struct start *start, const struct config_request *request, struct error *error)
{
    *start = (struct start){0};
    start->config = config_load(request, error);
    if (!start->config) {
        start->fault = *error;
        read_faulty(start, request);
    } else if (start->config->blank) {
        read_blank(start, request);
    }
    if (!start->fault.text[0] || (start->config && store_exists(start->config->state_dir)))
        return true;
    config_free(start->config);
    *error = start->fault;
    return false;
}

/* A member that has forgotten the others would lead beside them. */
static bool knows_its_members(const struct config *config, const struct fabric *fabric)
{
    const char *name;
    size_t listed = 0;

    for (size_t i = 0; i < config->cluster_node.count; i++)
        for (size_t j = 0; (name = cluster_name_at(fabric, j)); j++)
            listed += strcmp(config->cluster_node.list[i].name, name) == 0;
    return !cluster_name_at(fabric, 1) || !cluster_name_at(fabric, listed);
}

bool start_suits(const struct start *start, const struct fabric *fabric, struct error *error)
{
    bool members_known = !start->guessed || knows_its_members(start->config, fabric);

    if (!start->fault.text[0])
        return members_known || config_refuse_blank(start->config, error);
    return (members_known && fabric_policy_generation(fabric)) ||
           fail_with(error, "%s", start->fault.text);
}
