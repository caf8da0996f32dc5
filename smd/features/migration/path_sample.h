/* Pairs of ports whose paths, between them, cross every kind of link that they can. */
#pragma once

#include "smd/sa/access.h"

#define LINK_KINDS_MAX 64
#define PATH_SAMPLE_MAX 256

struct link_kind {
    struct link_mode mode;
    uint8_t mtu;
    bool between_switches;
    bool routed; /* some route uses one, as none does a cable from a switch to itself */
    size_t links;
};

struct path_sample {
    struct link_kind kinds[LINK_KINDS_MAX]; /* of the whole fabric */
    size_t kind_count;
    struct sampled_path {
        const struct port *from, *to;
        uint16_t pkey;
        uint64_t kinds; /* a bit for each that it crosses */
    } paths[PATH_SAMPLE_MAX];
    size_t path_count;
};

/* An SA tells only of ports that share a partition with the asker, which holds `pkeys`. */
void path_sample_choose(struct path_sample *sample, const struct fabric *fabric,
                        const struct port *asker, struct pkeys pkeys);
