/* The FILTER of every list, and how it and other commands read what an operator typed. */
#pragma once

#include "smd/control/call.h"

#define FILTER_HELP                                                                                \
    "FILTER keeps the rows in which some field contains it, in any letter case. FIELD=VALUE and\n" \
    "FIELD!=VALUE compare one field, named as in --json, or its first word. Commas join them.\n\n"

/*
 * Takes the row, and adds it if it passes the argument "filter". Returns whether it did. An unknown
 * field fails the call.
 */
bool filter_add(struct call *call, json_t *rows, json_t *row);

/* Decimal, or hexadecimal after "0x". */
bool parse_number(const char *text, uint64_t *number);

/*
 * Whether `wanted` is the whole name or the host name in it, in any letter case. Hosts describe
 * themselves as "HOSTNAME[.DOMAIN] DEVICE", and NVIDIA's managed switches as
 * "MF0;HOSTNAME:MODEL/U1".
 */
bool is_named(const char *name, const char *wanted);
