#include "smd/features/api/tokens.h"

#include <sodium.h>
#include <stdio.h>

#include "proto/api.pb-c.h"

#define TIDY_INTERVAL SECOND

struct tokens {
    struct sorted list;
    size_t revoked;
};

static struct tokens *tokens_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_TOKENS];
}

static bool is_sound(const uint8_t *key, const State__Token *record)
{
    return memchr(key, '\0', TOKEN_NAME_SIZE) && node_name_is_valid((const char *)key) &&
           (!record->has_hash || record->hash.len == TOKEN_HASH_SIZE);
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Token *record = (const State__Token *)value;
    struct tokens *tokens = tokens_in(fabric);

    if (record && !is_sound(key, record))
        return false;

    struct token *token = sorted_remove(&tokens->list, key, TOKEN_NAME_SIZE);
    tokens->revoked -= token && token->revoked;
    free(token);
    if (record) {
        token = xcalloc(1, sizeof(*token));
        *token = (struct token){.read_only = record->read_only,
                                .revoked = !record->has_hash,
                                .serial = record->serial,
                                .created_ms = record->created_ms};
        memcpy(token->name, key, TOKEN_NAME_SIZE);
        if (record->has_hash)
            memcpy(token->hash, record->hash.data, TOKEN_HASH_SIZE);
        tokens->revoked += token->revoked;
        sorted_insert(&tokens->list, token, TOKEN_NAME_SIZE);
    }
    return true;
}

/* The later change stays; of two that are as late, a revocation. */
static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Token *theirs = (const State__Token *)value;
    const struct token *ours = sorted_find(tokens_all(fabric), key, TOKEN_NAME_SIZE);

    if (is_sound(key, theirs) && (!ours || theirs->serial > ours->serial ||
                                  (theirs->serial == ours->serial && !theirs->has_hash)))
        fabric_put(fabric, &tokens_table, key, value);
}

static void close_tokens(struct fabric *fabric)
{
    sorted_free_all(&tokens_in(fabric)->list);
}

const struct table tokens_table = {
    .id = TABLE_TOKENS,
    .name = "tokens",
    .format = 2,
    .message = &state__token__descriptor,
    .key_size = TOKEN_NAME_SIZE,
    .part_size = sizeof(struct tokens),
    .close = close_tokens,
    .apply = apply,
    .merge = merge,
};

const struct sorted *tokens_all(const struct fabric *fabric)
{
    return &tokens_in(fabric)->list;
}

/* HTTP Basic: "NAME:TOKEN" in base64. */
static bool parse_pair(const char *text, struct credentials *credentials)
{
    uint8_t pair[256];
    size_t size;

    if (sodium_base642bin(pair, sizeof(pair), text, strlen(text), NULL, &size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0)
        return false;

    const uint8_t *colon = memchr(pair, ':', MIN(size, TOKEN_NAME_SIZE));
    if (!colon)
        return false;
    memcpy(credentials->name, pair, (size_t)(colon - pair));
    crypto_hash_sha256(credentials->hash, colon + 1, size - (size_t)(colon + 1 - pair));
    return true;
}

bool credentials_parse(const char *authorization, struct credentials *credentials)
{
    *credentials = (struct credentials){0};
    if (!authorization || (strncasecmp(authorization, "Basic ", strlen("Basic ")) != 0 &&
                           strncasecmp(authorization, "Bearer ", strlen("Bearer ")) != 0))
        return false;

    const char *text = strchr(authorization, ' ');
    text += strspn(text, " ");
    if (strncmp(text, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) != 0)
        return parse_pair(text, credentials);
    crypto_hash_sha256(credentials->hash, (const uint8_t *)text, strlen(text));
    return true;
}

const struct token *token_match(const struct fabric *fabric, const struct credentials *credentials)
{
    const struct sorted *list = tokens_all(fabric);
    const struct token *found = NULL;

    for (size_t i = 0; i < list->count; i++) {
        const struct token *token = list->items[i];

        if (!token->revoked && sodium_memcmp(token->hash, credentials->hash, TOKEN_HASH_SIZE) == 0)
            found = token;
    }
    return found && (!credentials->name[0] || strcmp(credentials->name, found->name) == 0) ? found
                                                                                           : NULL;
}

/* The name must be valid. */
static const struct token *find(const struct fabric *fabric, const char *name)
{
    return sorted_find(tokens_all(fabric), name, strlen(name) + 1);
}

static const struct token *write_token(struct fabric *fabric, const char *name,
                                       State__Token *record, struct error *error)
{
    const struct token *earlier = find(fabric, name);
    char key[TOKEN_NAME_SIZE] = {0};

    if (!fabric_may_use(fabric, &tokens_table, error))
        return NULL;
    snprintf(key, sizeof(key), "%s", name);
    record->serial = earlier ? earlier->serial + 1 : 1;
    fabric_put(fabric, &tokens_table, (const uint8_t *)key, &record->base);
    return find(fabric, key);
}

static bool may_create(const struct fabric *fabric, const char *name, struct error *error)
{
    const struct tokens *tokens = tokens_in(fabric);

    if (!name || !node_name_is_valid(name))
        return fail_with(error, "that is no name for a token: " NODE_NAME_RULE);
    if (find(fabric, name) && !find(fabric, name)->revoked)
        return fail_with(error, "there is a token %s already; revoke it, or use another name",
                         name);
    return tokens->list.count - tokens->revoked < TOKENS_MAX ||
           fail_with(error, "there are %d tokens already", TOKENS_MAX);
}

const struct token *token_create(struct fabric *fabric, const char *name, const uint8_t *hash,
                                 bool read_only, int64_t now_ms, struct error *error)
{
    State__Token record = STATE__TOKEN__INIT;

    record.has_hash = true;
    record.hash = (ProtobufCBinaryData){TOKEN_HASH_SIZE, (uint8_t *)hash};
    record.read_only = read_only;
    record.created_ms = now_ms;
    return may_create(fabric, name, error) ? write_token(fabric, name, &record, error) : NULL;
}

/* An erasure would be lost in a merge with a member that had led without it. A record is not. */
const struct token *token_revoke(struct fabric *fabric, const char *name, struct error *error)
{
    const struct token *token = name && node_name_is_valid(name) ? find(fabric, name) : NULL;
    State__Token record = STATE__TOKEN__INIT;

    if (!token) { /* the name is not repeated, since it may be a token given by mistake */
        fail_with(error, "no token has that name; see smctl token list");
        return NULL;
    }
    record.read_only = token->read_only;
    record.created_ms = token->created_ms;
    return write_token(fabric, name, &record, error);
}

static bool all_members_hold_everything(struct control *control, usec_t now)
{
    const struct journal *journal = &control->fabric->journal;

    manager_status(control->env.manager, now, &control->status);
    for (size_t i = 0; i < control->status.node_count; i++)
        if (!control->status.nodes[i].in_sync)
            return false;
    return journal_committed(journal, journal_mark(journal));
}

usec_t tokens_tidy(struct control *control, usec_t now)
{
    const struct tokens *tokens = tokens_in(control->fabric);

    if (!tokens->revoked || !manager_may_write(control->env.manager))
        return NEVER;
    if (!all_members_hold_everything(control, now))
        return next_multiple(now, TIDY_INTERVAL);
    for (size_t i = tokens->list.count; i-- > 0;) {
        const struct token *token = tokens->list.items[i];

        if (token->revoked)
            fabric_erase(control->fabric, &tokens_table, (const uint8_t *)token->name);
    }
    return NEVER;
}
