/* What a key is, and the common kinds of value. What a kind prints, it parses back the same. */
#pragma once

#include "base/cluster_limits.h"
#include "smd/config/reader.h"
#include "smd/features/list.h"

struct key;

/* `field` is where the value lives. A failed parse may leave part of the value there. */
struct key_type {
    bool (*parse)(struct reader *reader, const struct key *key, char *text, void *field);
    void (*print)(struct reader *writer, const struct key *key, const void *field);

    /* The rest is optional. */
    void (*reset)(void *field); /* frees what the value holds */
    /* For a warning: what OpenSM makes of a text that smd has parsed, if that differs; or NULL. */
    const char *(*other_reading)(const struct key *key, const char *text, const void *field);
    bool accumulates; /* each line adds to the value */
};

enum key_scope {
    SCOPE_NODE,    /* each node has its own value, in struct config */
    SCOPE_CLUSTER, /* the value is part of the policy */
};

/* Stored policies hold keys by name, so a range may grow but never shrink. */
struct key {
    const char *name;
    enum key_scope scope;
    size_t offset, size, owner_size; /* of the value, and of the struct that holds it */
    const struct key_type *type;
    const char *initial; /* the default, as text; NULL: zeros */
    uint64_t min, max;
    const char *writes_to;   /* for `config diff`: the ports that a change is written to; or NULL */
    bool smd_only;           /* no other manager has the key, so none reads its value otherwise */
    enum feature_id feature; /* filled in by keys_all() */
};

/*
 * A row of a table of keys. `...` is the type, and then the members that follow it above. A feature
 * has one `owner` in each scope, which is policy->settings[ID] or config->settings[ID].
 */
#define KEY_AT(text, where, owner, member, ...)                                                    \
    {                                                                                              \
        .name = (text), .scope = (where), .offset = offsetof(struct owner, member),                \
        .size = sizeof(((struct owner *)0)->member), .owner_size = sizeof(struct owner),           \
        .type = __VA_ARGS__                                                                        \
    }
#define NODE_KEY(owner, name, ...) KEY_AT(#name, SCOPE_NODE, owner, name, __VA_ARGS__)
#define CLUSTER_KEY(owner, name, ...) KEY_AT(#name, SCOPE_CLUSTER, owner, name, __VA_ARGS__)

#define TO_ALL_PORTS .writes_to = "all ports"
#define TO_END_PORTS .writes_to = "end ports"
#define TO_SWITCHES .writes_to = "switches"
#define TO_LEAF_PORTS .writes_to = "switch ports that face hosts"
#define TO_TRUNK_PORTS .writes_to = "ports between switches"

/* Unsigned integers of any size. A secret has 64 bits, and is never shown. */
extern const struct key_type type_number, type_hex, type_secret;
/* A bool; a `char *`; one that is relative to the configuration file; a struct guid_list. */
extern const struct key_type type_bool, type_text, type_path, type_guids;

void key_print_number(struct reader *writer, const struct key *key, const void *field);

/* Sorted, with no repeats. */
struct guid_list {
    uint64_t *guids;
    size_t count;
};

bool guid_list_has(const struct guid_list *list, uint64_t guid);

/* Sorts the list, and drops repeats. */
void guid_list_settle(struct guid_list *list);

struct endpoint {
    char host[256]; /* a name or an address; IPv6 without its brackets */
    uint16_t port;  /* 0: not set */
};

bool same_endpoint(const struct endpoint *a, const struct endpoint *b);

struct cluster_node {
    char name[NODE_NAME_SIZE];
    struct endpoint addresses[CLUSTER_PATHS_MAX]; /* the second is optional */
    int priority;                                 /* -1: that node's own sm_priority */
};

struct cluster_nodes {
    struct cluster_node list[CLUSTER_NODES_MAX];
    size_t count; /* 0: a single node. Otherwise this node is among them */
};

/* Either may be 0, but there is no spare without a first. */
struct port_guids {
    uint64_t first, spare;
};

extern const struct key_type type_endpoint, type_cluster_node, type_port_guids;

#define NODE_NAME_RULE "use up to 63 letters, digits, dots, dashes and underscores"
bool node_name_is_valid(const char *name);
