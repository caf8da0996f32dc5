/*
 * Tokens, of which the cluster keeps only hashes. A token has 256 random bits, so a plain hash is
 * as hard to reverse as the token is to guess.
 */
#pragma once

#include "base/cluster_limits.h"
#include "smd/control/state.h"

#define TOKENS_MAX 256
#define TOKEN_NAME_SIZE NODE_NAME_SIZE
#define TOKEN_HASH_SIZE 32
/* Base64 has no underscore, so no encoded name and password looks like a token. */
#define TOKEN_PREFIX "smd_"

struct token {
    char name[TOKEN_NAME_SIZE]; /* its key */
    uint8_t hash[TOKEN_HASH_SIZE];
    bool read_only;
    bool revoked; /* and kept only for the sake of a member that has not heard */
    uint64_t serial;
    int64_t created_ms;
};

/* What a client has presented. */
struct credentials {
    char name[TOKEN_NAME_SIZE]; /* empty if the token came alone */
    uint8_t hash[TOKEN_HASH_SIZE];
};

/* From an Authorization header, which may be NULL. False if it is of no known form. */
bool credentials_parse(const char *authorization, struct credentials *credentials);

/* In order of name, the revoked too. */
const struct sorted *tokens_all(const struct fabric *fabric);

/* The valid token that was presented, or NULL. The time taken tells nothing of any hash. */
const struct token *token_match(const struct fabric *fabric, const struct credentials *credentials);

/* On the master. They return the token, or NULL with a reason. */
const struct token *token_create(struct fabric *fabric, const char *name, const uint8_t *hash,
                                 bool read_only, int64_t now_ms, struct error *error);
const struct token *token_revoke(struct fabric *fabric, const char *name, struct error *error);

/* Erases revoked tokens once every member knows of them. Returns when it next needs a call. */
usec_t tokens_tidy(struct control *control, usec_t now);

#define TABLE_TOKENS 72
extern const struct table tokens_table;
