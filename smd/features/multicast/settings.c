#include "smd/features/multicast/settings.h"

#include "smd/config/keys.h"
#include "smd/config/units.h"
#include "smd/features/partitions/settings.h"

#define NO_RATE_LIMIT 63
#define ORIGINAL_RATE_MAX 18 /* 300 Gb/s */

static bool parse_rate_limit(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t code;

    if (!text_to_number(text, &code) || code != NO_RATE_LIMIT)
        return read_rate(reader, key->name, text, field);
    *(uint8_t *)field = NO_RATE_LIMIT;
    return true;
}

static const struct key_type type_rate_limit = {.parse = parse_rate_limit,
                                                .print = key_print_number};

static const struct key keys[] = {
    CLUSTER_KEY(multicast_settings, disable_multicast, &type_bool, "FALSE", TO_SWITCHES),
    CLUSTER_KEY(multicast_settings, consolidate_ipv6_snm_req, &type_bool, "FALSE"),
    CLUSTER_KEY(multicast_settings, mcgroup_join_validation, &type_bool, "TRUE"),
    CLUSTER_KEY(multicast_settings, ipoib_mcgroup_creation_validation, &type_bool, "TRUE"),
    CLUSTER_KEY(multicast_settings, max_rate_enum, &type_rate_limit, "63"),
    CLUSTER_KEY(multicast_settings, use_original_extended_sa_rates_only, &type_bool, "FALSE"),
    {0},
};

static bool settle(struct policy *policy, const struct origin *origin UNUSED)
{
    struct multicast_settings *settings = policy->settings[FEATURE_MULTICAST];
    struct partitions_settings *partitions = policy->settings[FEATURE_PARTITIONS];

    if (settings->use_original_extended_sa_rates_only)
        settings->max_rate_enum = MIN(settings->max_rate_enum, ORIGINAL_RATE_MAX);
    partitions->groups_apply = !settings->disable_multicast;
    return true;
}

const struct config_schema multicast_schema = {
    .keys = keys,
    .cluster_size = sizeof(struct multicast_settings),
    .settle = settle,
};
