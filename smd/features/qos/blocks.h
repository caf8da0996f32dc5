/* The blocks of qos-policy.conf: port groups, levels and match rules, with a field on each line. */
#pragma once

#include "smd/features/qos/syntax.h"

void qos_read_block(struct parser *parser, enum section section, const char *opening, size_t *at);

/* An index, or NO_LEVEL. */
size_t qos_find_level(const struct parser *parser, const char *name);
