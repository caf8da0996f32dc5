/* The formats of `smctl topology`. Each keeps a node's name from being read as anything else. */
#pragma once

#include "smd/features/inspect/subnet.h"

void write_slurm(FILE *out, const struct subnet *subnet);
void write_dot(FILE *out, const struct subnet *subnet);
