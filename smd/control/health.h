/* Judgements of a cluster's status, for every command that acts on one. */
#pragma once

#include "smd/elect/status.h"

/* "master", "standby", "discovering", "inactive" or "unreachable". */
const char *node_role(const struct node_status *node);
const char *sm_state_name(enum sm_state state);

/* Whether it could take over now, with nothing lost. */
bool node_is_ready(const struct node_status *node);
size_t count_ready(const struct manager_status *status);

/* Whether a subnet manager outside the cluster is master. */
bool is_led_from_outside(const struct manager_status *status);

/* Whether there is a master, and this node hears its reports of the subnet. */
bool master_is_heard(const struct manager_status *status);

/* Whether, moreover, this node holds all that the master has committed. */
bool self_is_in_touch(const struct manager_status *status);

/* Whether the master could die now, with nothing lost; if not, why. */
bool failover_is_safe(const struct manager_status *status, struct error *why);
