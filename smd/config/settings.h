/* `key value` lines, to and from the fields of a configuration and a policy. */
#pragma once

#include "smd/config/config.h"
#include "smd/config/keys.h"

/* Where keys put their values. Keys of a scope that is NULL here are left alone. */
struct settings {
    struct config *config;
    struct policy *policy;
};

void settings_default(struct settings settings);
void settings_free(struct settings settings);

/* Of two lines with one key the last counts. policy_close_settings judges the foreign keys. */
bool settings_parse(struct settings settings, const char *text, const struct origin *origin);
void settings_assign(struct settings settings, struct reader *reader, const char *name,
                     const char *value);

/* What is shown in place of M_Key, SM_Key and SA_Key. */
#define HIDDEN "(hidden)"

/* One value, and a line for every key. The caller frees them. */
char *settings_value(struct settings settings, const struct key *key);
char *settings_text(struct settings settings, bool with_secrets);

/* Only the cluster's keys. A policy that is complete may only be read through this. */
static inline struct settings settings_of(const struct policy *policy)
{
    return (struct settings){.policy = (struct policy *)policy};
}

void *settings_field(struct settings settings, const struct key *key);
