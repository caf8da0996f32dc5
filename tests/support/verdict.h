/* What must come true once faults stop. */
#pragma once

#include "tests/support/testbed.h"

/*
 * Each subnet with a running machine has one master, which is not in doubt. Its ports are active
 * and its routes sound. Its hosts know the master's LID and have what they asked for, and their
 * groups reach them. They hold their groups' present values, and are in no group that they forgot
 * without a leave. Standbys that the network joins to it are in sync.
 */
bool testbed_judge(struct testbed *bed, struct error *why);

/* Runs until that verdict holds and every host has had a path query answered. */
bool testbed_settle(struct testbed *bed, usec_t patience, struct error *why);
