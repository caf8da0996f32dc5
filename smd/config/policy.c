#include "smd/config/policy.h"

#include "smd/config/foreign.h"
#include "smd/config/settings.h"
#include "smd/features/feature.h"

#define OP_VLS_MAX 5

const char *policy_part_name(enum policy_part part)
{
    return part == PART_SETTINGS ? "settings" : policy_file(part)->name;
}

struct policy *policy_begin(void)
{
    struct policy *policy = xcalloc(1, sizeof(*policy));

    settings_default(settings_of(policy));
    for (int part = PART_SETTINGS + 1; part < PART_COUNT; part++)
        policy->parsed[part] = xcalloc(1, policy_file(part)->parsed_size);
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
    settings_free(settings_of(policy));
    for (int part = PART_SETTINGS + 1; part < PART_COUNT; part++) {
        policy_file(part)->clear(policy->parsed[part]);
        free(policy->parsed[part]);
        free(policy->missing[part]);
        free(policy->flaw[part]);
    }
    free(policy->summary);
    mentions_free(&policy->mentions);
    free(policy->found);
    free(policy);
}

bool policy_close_settings(struct policy *policy, const struct origin *origin)
{
    /* A stored policy means what it says. */
    if (policy->m_key && !origin->stored) {
        /* At level 0 a port shows its M_Key to anyone. */
        struct reader place = mentions_place(&policy->mentions, "m_key_protection_level", origin);

        if (!mentions_find(&policy->mentions, "m_key_protection_level"))
            policy->m_key_protection_level = 1;
        else if (policy->m_key_protection_level == 0)
            reader_warn(&place, "with m_key_protection_level 0 any host can read the m_key: "
                                "remove the line, to get level 1");
    }
    policy->max_op_vls = MIN(policy->max_op_vls, OP_VLS_MAX);
    FOR_EACH_FEATURE (feature, settle_keys)
        if (!feature->settle_keys(policy, origin))
            return false;
    policy->source.text[PART_SETTINGS] = settings_text(settings_of(policy), true);
    return origin->stored || foreign_judge(&policy->mentions, origin);
}

static bool parse_settings(struct policy *policy, const char *text, const struct origin *origin)
{
    if (!settings_parse(settings_of(policy), text ? text : "", origin) ||
        !policy_close_settings(policy, origin))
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

bool policy_uses_part(const struct policy *policy, enum policy_part part)
{
    return part == PART_SETTINGS || !policy_file(part)->is_used ||
           policy_file(part)->is_used(policy);
}

static bool is_dispensable(const struct policy *policy, enum policy_part part)
{
    return policy_file(part)->is_dispensable && policy_file(part)->is_dispensable(policy);
}

static void clear_parsed(struct policy *policy, enum policy_part part)
{
    policy_file(part)->clear(policy->parsed[part]);
    memset(policy->parsed[part], 0, policy_file(part)->parsed_size);
}

/* Turns the origin's error into a warning. */
static bool leave_out(struct policy *policy, enum policy_part part, const struct origin *origin)
{
    char *warning = xasprintf("%s; the file is left out", origin->error->text);

    warnings_add(origin->warnings, warning);
    free(warning);
    free(policy->source.text[part]);
    policy->source.text[part] = NULL;
    clear_parsed(policy, part);
    policy->missing[part] = xstrdup(origin->name);
    policy->flaw[part] = xstrdup(origin->error->text);
    return true;
}

bool policy_part_unreadable(struct policy *policy, enum policy_part part,
                            const struct origin *origin)
{
    return is_dispensable(policy, part) && leave_out(policy, part, origin);
}

bool policy_parse_part(struct policy *policy, enum policy_part part, const char *text,
                       const struct origin *origin)
{
    struct reader reader;

    if (part == PART_SETTINGS)
        return parse_settings(policy, text, origin);
    if (!text && !policy_file(part)->when_absent)
        return true;
    reader_start(&reader, origin, text ? text : policy_file(part)->when_absent);
    reader.dispensable = is_dispensable(policy, part);
    policy_file(part)->parse(policy, &reader);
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

struct policy *policy_load(const struct policy_source *source, struct error *error)
{
    struct policy *policy = policy_begin();

    for (int part = 0; part < PART_COUNT; part++) {
        struct origin origin = {.name = policy_part_name(part), .stored = true, .error = error};

        if (!policy_parse_part(policy, part, source->text[part], &origin)) {
            policy_free(policy);
            return NULL;
        }
    }
    return policy;
}

struct policy *policy_default(void)
{
    struct error ignored;

    return policy_load(&(struct policy_source){0}, &ignored);
}

enum policy_part policy_found_part(void)
{
    enum policy_part part = PART_SETTINGS + 1;

    while (!policy_file(part)->inheritance)
        part++;
    return part;
}

static bool parse_found(struct policy *policy, enum policy_part part, const char *text)
{
    struct error ignored;
    struct reader reader;

    clear_parsed(policy, part);
    reader_start(&reader, &(struct origin){"found", .stored = true, .error = &ignored}, text);
    policy_file(part)->parse(policy, &reader);
    return reader_close(&reader);
}

void policy_use_found(struct policy *policy, const char *text)
{
    enum policy_part part = policy_found_part();

    if (!text || policy->source.text[part])
        return;
    if (!parse_found(policy, part, text))
        parse_found(policy, part, text = policy_file(part)->inheritance->fallback);
    free(policy->found);
    policy->found = xstrdup(text);
}

const char *found_text_beside(const struct policy_source *source, const char *text)
{
    bool fits = !text || policy_source_size(source) + strlen(text) <= POLICY_SIZE_MAX;

    return fits ? text : policy_file(policy_found_part())->inheritance->fallback;
}

bool policy_comes_from(const struct policy *policy, const struct policy_source *source,
                       const char *found)
{
    for (int part = 0; part < PART_COUNT; part++)
        if (!texts_equal(policy->source.text[part], source->text[part]))
            return false;
    return source->text[policy_found_part()] || texts_equal(policy->found, found);
}

unsigned policy_differences(const struct policy *a, const struct policy *b)
{
    /* Sources that two releases wrote list other keys, or in another order, so compare what they
     * mean here. */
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

bool policy_may_replace(const struct policy *policy, const struct policy *in_force,
                        struct error *error)
{
    for (int part = PART_SETTINGS + 1; part < PART_COUNT; part++) {
        const char *path = policy->missing[part];

        if (policy_file(part)->may_replace &&
            !policy_file(part)->may_replace(policy, in_force, error))
            return false;
        if (policy->source.text[part] || !in_force->source.text[part])
            continue;
        if (policy->flaw[part])
            return fail_with(error, "%s; the cluster uses the file, so mend it",
                             policy->flaw[part]);
        if (path)
            return fail_with(error, "%s: the file is missing, but the cluster uses it: restore it",
                             path);
    }
    return true;
}
