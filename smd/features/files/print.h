/* What several of smctl's config commands print. */
#pragma once

#include "smd/control/render.h"

/* The result's `warnings`. */
void show_warnings(const struct cli *cli, const json_t *result);

/* A member that is an array of short texts: "a, b, ...". */
struct phrase joined(const json_t *object, const char *key);

/* The result of an apply or a rollback. */
void show_change(const struct cli *cli, const json_t *result);
