/* config show: one part of the policy in force, as the text of a file. */
#include "smd/config/settings.h"
#include "smd/features/files/change.h"

#define LINES_PER_ROUND 4000

struct listing {
    char *text, *rest;
};

static bool start_listing(struct call *call, struct listing *listing)
{
    const struct policy *policy = call->fabric->policy;
    const char *name = call_text(call, "part"), *names[PART_COUNT + 1] = {0};
    struct error error;
    struct reader reader = {.origin = {.name = "config show", .error = &error}};

    for (int part = 0; part < PART_COUNT; part++)
        names[part] = policy_part_name(part);
    int part = name ? read_word(&reader, "part", name, names) : PART_SETTINGS;
    if (part < 0)
        return call_fail(call, "%s", error.text);
    const char *text = part == (int)policy_found_part() && policy->found
                           ? policy->found
                           : policy->source.text[part];
    if (!text)
        return call_fail(call, "the cluster's policy has no file of %s", names[part]);
    listing->text = listing->rest =
        part == PART_SETTINGS ? settings_text(settings_of(policy), false) : xstrdup(text);
    call_part(call, json_pack("{sI ss s[]}", "generation",
                              (json_int_t)fabric_policy_generation(call->fabric), "part",
                              names[part], "lines"));
    return true;
}

static void run_show(struct call *call)
{
    struct listing *listing = call->state;

    if (call->round == 0 && !start_listing(call, listing))
        return;
    json_t *lines = json_array();
    while (listing->rest && *listing->rest && json_array_size(lines) < LINES_PER_ROUND)
        json_array_append_new(lines, json_text(strsep(&listing->rest, "\n")));
    (listing->rest && *listing->rest ? call_part : call_done)(call,
                                                              json_pack("{so}", "lines", lines));
}

static void release_listing(void *state)
{
    free(((struct listing *)state)->text);
}

static void show_lines(const struct cli *cli, const json_t *result)
{
    print(cli, "# %s, generation %lld\n", text_of(result, "part"), number_of(result, "generation"));
    FOR_EACH_ITEM (line, json_object_get(result, "lines"))
        print(cli, "%s\n", json_string_value(line));
}

const struct command config_show_command = {
    .name = "config show",
    .topic = TOPIC_POLICY,
    .usage = "[PART]",
    .summary = "print a part of the cluster's policy",
    .help = "PART is settings (the default), partitions, qos-policy, node-names, root-guids or\n"
            "routes. M_Key, SM_Key and SA_Key are hidden.\n\n"
            "  smctl config show partitions\n",
    .show = show_lines,
    .run = run_show,
    .state_size = sizeof(struct listing),
    .release = release_listing,
    .changes_nothing = true,
};
