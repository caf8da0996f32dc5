#include "tests/support/policies.h"

#include "base/log.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/qos/levels.h"

struct policy *policy_from_text(const char *settings, const char *partitions, const char *qos)
{
    const char *texts[PART_COUNT] = {settings, [PART_PARTITIONS] = partitions, [PART_QOS] = qos};
    struct policy *policy = policy_begin();
    struct error error;

    for (int part = 0; part < PART_COUNT; part++) {
        struct origin origin = {.name = policy_part_name(part), .error = &error};

        if (!policy_parse_part(policy, part, texts[part], &origin)) {
            log_error("%s", error.text);
            abort();
        }
    }
    return policy;
}

struct policy *policy_copy(const struct policy *policy)
{
    struct error error;
    struct policy *copy = policy_load(&policy->source, &error);

    assert(copy);
    policy_use_found(copy, policy->found);
    return copy;
}

bool fabric_policy_replace(struct fabric *fabric, const struct policy *policy)
{
    return fabric_policy_change(fabric, policy, &(struct policy_author){.uid = NO_USER});
}
