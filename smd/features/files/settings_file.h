/* Edits the text of a configuration file. Other lines, comments and line ends stay as they are. */
#pragma once

#include "smd/config/policy.h"

/* Each of these replaces `*text`, which is from malloc. */

/* A value of NULL comments the key's lines out. */
void settings_file_set(char **text, const char *key, const char *value);

/* Gives the policy's keys the wanted values. Returns whether it wrote a secret. */
bool settings_file_renew(char **text, const struct policy *wanted);
