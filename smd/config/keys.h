/* Every key of the configuration file. */
#pragma once

#include "smd/config/config.h"

struct key;

/* `field` is where the value lives. A failed parse may leave part of the value there. */
struct key_type {
    bool (*parse)(struct reader *reader, const struct key *key, char *text, void *field);
    void (*print)(struct reader *writer, const struct key *key, const void *field);
    void (*reset)(void *field); /* optional: frees what the value holds */
};

enum key_scope {
    SCOPE_NODE,    /* a field of struct config */
    SCOPE_CLUSTER, /* a field of struct policy */
};

struct key {
    const char *name;
    enum key_scope scope;
    size_t offset, size;
    const struct key_type *type;
    const char *initial; /* the default, as text; NULL: zeros */
    uint64_t min, max;
};

/* Ends with an entry that has no name. */
extern const struct key keys[];

extern const struct key_type type_number, type_hex, type_secret, type_bool, type_text, type_path,
    type_endpoint, type_cluster_node, type_guids, type_engines, type_enforcement, type_rate_limit,
    type_fdr10, type_high_limit, type_vlarb, type_sl2vl, type_hazards;

#define NODE_NAME_RULE "use up to 63 letters, digits, dots, dashes and underscores"
bool node_name_is_valid(const char *name);
