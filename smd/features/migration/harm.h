/* Compares what a running port holds with what the policy would give it, and names the harm. */
#pragma once

#include "smd/program/state.h"

/* The feature keeps one with each port: a hash of the P_Keys that it was last granted, or 0. */
typedef uint64_t grant_hash;

void harm_examine(struct device *device);
