/* What a drill meant to hosts: how their ports were told, and which node each is pointed at. */
#pragma once

#include "smd/control/call.h"

/* Counts the ports of running hosts by the member that they point at. */
json_t *hosts_by_member(const struct call *call);

/* On the new master: how it has told ports so far. */
json_t *hosts_told(const struct call *call);

/* Takes both objects, and returns the report's `hosts`. Adds to `faults` what should not be so. */
json_t *hosts_describe(const struct call *call, json_t *before, json_t *told, json_t *faults);
