#include "smd/config/policy.h"

#include "smd/config/checks.h"
#include "smd/config/name_index.h"
#include "smd/config/parts.h"
#include "smd/config/settings.h"

#define OP_VLS_MAX 5
#define ORIGINAL_RATE_MAX 18 /* 300 Gb/s */

static const struct {
    const char *name;
    void (*parse)(struct policy *policy, struct reader *reader);
} parts[PART_COUNT] = {
    [PART_SETTINGS] = {"settings", NULL},
    [PART_PARTITIONS] = {"partitions", partitions_parse},
    [PART_QOS] = {"qos-policy", qos_levels_parse},
    [PART_NAMES] = {"node-names", name_map_parse},
    [PART_ROOTS] = {"root-guids", root_guids_parse},
    [PART_ROUTES] = {"routes", fixed_routes_parse},
};

const char *policy_part_name(enum policy_part part)
{
    return parts[part].name;
}

struct policy *policy_begin(void)
{
    struct policy *policy = xcalloc(1, sizeof(*policy));

    settings_default((struct settings){.policy = policy});
    return policy;
}

struct policy_source policy_source_copy(const struct policy_source *source)
{
    struct policy_source copy;

    for (int part = 0; part < PART_COUNT; part++)
        copy.text[part] = source->text[part] ? xstrdup(source->text[part]) : NULL;
    return copy;
}

void policy_source_free(struct policy_source *source)
{
    for (int part = 0; part < PART_COUNT; part++)
        free(source->text[part]);
    *source = (struct policy_source){0};
}

struct policy *policy_hold(const struct policy *policy)
{
    struct policy *held = (struct policy *)policy;

    held->other_holders++;
    return held;
}

void policy_free(struct policy *policy)
{
    if (!policy || policy->other_holders-- > 0)
        return;
    policy_source_free(&policy->source);
    settings_free((struct settings){.policy = policy});
    for (int part = 0; part < PART_COUNT; part++) {
        free(policy->missing[part]);
        free(policy->flaw[part]);
    }
    free(policy->summary);
    mentions_free(&policy->mentions);
    partitions_free(&policy->partitions);
    free(policy->found_partitions);
    qos_levels_free(policy->qos_levels);
    name_map_free(&policy->names);
    free(policy->root_guids.guids);
    free(policy->routes.entries);
    free(policy);
}

bool policy_close_settings(struct policy *policy, const struct origin *origin)
{
    if (policy->master_sm_lid % (1U << policy->lmc) != 0)
        return fail_with(origin->error, "%s: with lmc %u, make master_sm_lid a multiple of %u",
                         origin->name, policy->lmc, 1U << policy->lmc);
    /* At level 0 a port shows its M_Key to anyone. A stored policy means what it says. */
    if (policy->m_key && !origin->stored &&
        !mentions_find(&policy->mentions, "m_key_protection_level"))
        policy->m_key_protection_level = 1;
    policy->max_op_vls = MIN(policy->max_op_vls, OP_VLS_MAX);
    if (policy->no_partition_enforcement)
        policy->part_enforce = 0;
    if (policy->use_original_extended_sa_rates_only)
        policy->max_rate_enum = MIN(policy->max_rate_enum, ORIGINAL_RATE_MAX);
    policy->source.text[PART_SETTINGS] = settings_text(settings_of(policy), true);
    return origin->stored || policy_check_settings(policy, origin);
}

static bool parse_settings(struct policy *policy, const char *text, const struct origin *origin)
{
    struct reader reader;

    reader_start(&reader, origin, text ? text : "");
    settings_parse((struct settings){.policy = policy}, &reader);
    free(reader_finish(&reader));
    if (reader.failed || !policy_close_settings(policy, origin))
        return false;
    if (origin->stored && text) {
        free(policy->source.text[PART_SETTINGS]);
        policy->source.text[PART_SETTINGS] = xstrdup(text);
    }
    return true;
}

size_t policy_source_size(const struct policy_source *source)
{
    size_t size = 0;

    for (int part = 0; part < PART_COUNT; part++)
        size += source->text[part] ? strlen(source->text[part]) : 0;
    return size;
}

static bool lists_engine(const struct policy *policy, enum routing_engine engine)
{
    for (size_t i = 0; i < policy->routing_engine.count; i++)
        if (policy->routing_engine.engines[i] == engine)
            return true;
    return false;
}

/* Names are only shown, and routes deliver and are free of credit loops with any roots or none. */
static bool is_harmless(const struct policy *policy, enum policy_part part)
{
    return part == PART_NAMES || part == PART_ROOTS ||
           (part == PART_ROUTES && !lists_engine(policy, ENGINE_FILE));
}

static void forget_part(struct policy *policy, enum policy_part part)
{
    free(policy->source.text[part]);
    policy->source.text[part] = NULL;
    if (part == PART_QOS) {
        qos_levels_free(policy->qos_levels);
        policy->qos_levels = NULL;
    } else if (part == PART_NAMES) {
        name_map_free(&policy->names);
        policy->names = (struct name_map){0};
    } else if (part == PART_ROOTS) {
        free(policy->root_guids.guids);
        policy->root_guids = (struct guid_list){0};
    } else if (part == PART_ROUTES) {
        free(policy->routes.entries);
        policy->routes = (struct fixed_routes){0};
    }
}

/* Turns the origin's error into a warning. */
static bool leave_out(struct policy *policy, enum policy_part part, const struct origin *origin)
{
    char *warning = xasprintf("%s; the file is left out", origin->error->text);

    warnings_add(origin->warnings, warning);
    free(warning);
    forget_part(policy, part);
    policy->missing[part] = xstrdup(origin->name);
    policy->flaw[part] = xstrdup(origin->error->text);
    return true;
}

bool policy_part_unreadable(struct policy *policy, enum policy_part part,
                            const struct origin *origin)
{
    return is_harmless(policy, part) && leave_out(policy, part, origin);
}

bool policy_parse_part(struct policy *policy, enum policy_part part, const char *text,
                       const struct origin *origin)
{
    struct reader reader;

    if (part == PART_SETTINGS)
        return parse_settings(policy, text, origin);
    if (!text && part != PART_PARTITIONS)
        return true;
    reader_start(&reader, origin, text ? text : OPEN_PARTITIONS);
    reader.dispensable = is_harmless(policy, part);
    parts[part].parse(policy, &reader);
    char *canonical = reader_finish(&reader);
    if (text)
        policy->source.text[part] = canonical;
    else
        free(canonical);
    if (policy_source_size(&policy->source) > POLICY_SIZE_MAX)
        fail_with(origin->error, "%s: with this file, the policy is over its limit of %zu MiB",
                  origin->name, POLICY_SIZE_MAX >> 20);
    else if (!reader.failed)
        return true;
    return reader.dispensable && !origin->stored && leave_out(policy, part, origin);
}

static struct policy *parse_source(const char *const *texts, bool stored, struct error *error)
{
    struct policy *policy = policy_begin();

    for (int part = 0; part < PART_COUNT; part++) {
        struct origin origin = {.name = parts[part].name, .stored = stored, .error = error};

        if (!policy_parse_part(policy, part, texts[part], &origin)) {
            policy_free(policy);
            return NULL;
        }
    }
    return policy;
}

struct policy *policy_load(const struct policy_source *source, struct error *error)
{
    return parse_source((const char *const *)source->text, true, error);
}

struct policy *policy_from_text(const char *settings, const char *partitions, const char *qos)
{
    const char *texts[PART_COUNT] = {settings, partitions, qos};
    struct error error;
    struct policy *policy = parse_source(texts, false, &error);

    if (!policy) {
        log_error("%s", error.text);
        abort();
    }
    return policy;
}

struct policy *policy_default(void)
{
    return policy_from_text(NULL, NULL, NULL);
}

struct policy *policy_copy(const struct policy *policy)
{
    struct error error;
    struct policy *copy = policy_load(&policy->source, &error);

    assert(copy);
    policy_use_found(copy, policy->found_partitions);
    for (int part = 0; part < PART_COUNT; part++) {
        copy->missing[part] = policy->missing[part] ? xstrdup(policy->missing[part]) : NULL;
        copy->flaw[part] = policy->flaw[part] ? xstrdup(policy->flaw[part]) : NULL;
    }
    return copy;
}

unsigned policy_differences(const struct policy *a, const struct policy *b)
{
    /* Sources that two releases wrote list different keys, so compare what they mean here. */
    char *a_settings = settings_text(settings_of(a), true),
         *b_settings = settings_text(settings_of(b), true);
    unsigned differences = texts_equal(a_settings, b_settings) ? 0 : 1U << PART_SETTINGS;

    free(a_settings);
    free(b_settings);
    for (int part = PART_SETTINGS + 1; part < PART_COUNT; part++)
        if (!texts_equal(a->source.text[part], b->source.text[part]))
            differences |= 1U << part;
    return differences;
}

/* Running hosts would find their partition under another P_Key, or another tenant under theirs. */
static bool keeps_chosen_pkeys(const struct partitions *partitions,
                               const struct partitions *in_force, struct error *error)
{
    struct name_index chosen = {0};
    bool kept = true;

    for (size_t i = 0; i < partitions->count; i++)
        if (partitions->list[i].pkey_is_chosen)
            name_index_add(&chosen, partitions->list[i].name, i);
    for (size_t i = 0; kept && i < in_force->count; i++) {
        const struct partition *old = &in_force->list[i];
        size_t new = name_index_find(&chosen, old->name).exact;

        if (new != NOT_NAMED && partitions->list[new].pkey != old->pkey)
            kept =
                fail_with(error,
                          "partition %s names no P_Key, and would move from 0x%04x to "
                          "0x%04x: write %s=0x%04x",
                          old->name, old->pkey, partitions->list[new].pkey, old->name, old->pkey);
    }
    name_index_clear(&chosen);
    return kept;
}

bool policy_may_replace(const struct policy *policy, const struct policy *in_force,
                        struct error *error)
{
    for (int part = PART_SETTINGS + 1; part < PART_COUNT; part++) {
        const char *path = policy->missing[part];

        if (policy->source.text[part] || !in_force->source.text[part])
            continue;
        if (part == PART_PARTITIONS)
            return fail_with(error,
                             "%s: the file is missing, but the cluster has partitions: restore it, "
                             "or for an open fabric write '" OPEN_PARTITIONS "' in it",
                             path ? path : "partition_config_file");
        if (policy->flaw[part])
            return fail_with(error, "%s; the cluster uses the file, so mend it",
                             policy->flaw[part]);
        if (path)
            return fail_with(error, "%s: the file is missing, but the cluster uses it: restore it",
                             path);
    }
    return keeps_chosen_pkeys(&policy->partitions, &in_force->partitions, error);
}
