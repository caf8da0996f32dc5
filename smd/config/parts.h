/* The parsers of a policy's parts, for use within this folder. Each fails through its reader. */
#pragma once

#include "smd/config/policy.h"
#include "smd/config/reader.h"

/* What holds when there is no partitions file. */
#define OPEN_PARTITIONS "Default=0x7fff, ipoib: ALL=full;"

/* Has the default settings, and is complete once every part has been parsed, in order. */
struct policy *policy_begin(void);

/* Takes the settings as they now stand, in place of parsing PART_SETTINGS. */
bool policy_close_settings(struct policy *policy, const struct origin *origin);

/* `text` is NULL if there is no such file. */
bool policy_parse_part(struct policy *policy, enum policy_part part, const char *text,
                       const struct origin *origin);

/* For a file that exists, after the origin's error has said why it cannot be read. Returns whether
 * the policy can do without it, in which case that error has become a warning. */
bool policy_part_unreadable(struct policy *policy, enum policy_part part,
                            const struct origin *origin);

size_t policy_source_size(const struct policy_source *source);

void partitions_parse(struct policy *policy, struct reader *reader);
void partitions_free(struct partitions *partitions);

void qos_levels_parse(struct policy *policy, struct reader *reader);
void qos_levels_free(struct qos_levels *levels);

void name_map_parse(struct policy *policy, struct reader *reader);
void name_map_free(struct name_map *map);

void root_guids_parse(struct policy *policy, struct reader *reader);
void fixed_routes_parse(struct policy *policy, struct reader *reader);

/* Sorts the list, and drops repeats. */
void guid_list_settle(struct guid_list *list);
