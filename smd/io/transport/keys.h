/*
 * The cluster's key: a CURVE key pair that every node holds, or two while it is being changed. The
 * file has the secret half of each, one to a line.
 */
#pragma once

#include "base/base.h"

#define CLUSTER_KEY_SIZE 32

#define CLUSTER_KEY_PAIRS_MAX 2

struct key_pair {
    uint8_t public_half[CLUSTER_KEY_SIZE];
    uint8_t secret_half[CLUSTER_KEY_SIZE];
};

/* A node uses the first pair, and accepts either. A pair that it lacks is all zeros. */
struct cluster_key {
    struct key_pair pairs[CLUSTER_KEY_PAIRS_MAX];
    size_t count;
};

/* Writes a new key that only the owner can read. It never replaces a file. */
bool cluster_key_generate(const char *path, struct error *error);

/* Refuses a file that everyone may read or write. */
bool cluster_key_load(const char *path, struct cluster_key *key, struct error *error);
