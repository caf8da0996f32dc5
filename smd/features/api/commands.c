#include "smd/features/api/commands.h"

#include <sodium.h>

#include "smd/control/list.h"
#include "smd/features/api/tokens.h"

#define RANDOM_SIZE 32

/* It stays on the node that was asked. Only its hash goes to the master. */
struct new_token {
    char text[sizeof(TOKEN_PREFIX) + 2 * (size_t)RANDOM_SIZE];
};

static void token_columns(struct row *row, const void *item)
{
    const struct token *token = item;

    COLUMN(row, "name", "NAME", json_text(token->name));
    COLUMN(row, "read_only", "READ ONLY", json_boolean(token->read_only));
    COLUMN(row, "created_ms", NULL, json_integer(token->created_ms));
}

static const void *next_token(struct call *call)
{
    const struct sorted *tokens = tokens_all(call->fabric);
    char *last = call->state;
    const struct token *token;

    while ((token = sorted_after(tokens, last, TOKEN_NAME_SIZE))) {
        memcpy(last, token->name, TOKEN_NAME_SIZE);
        if (!token->revoked)
            break;
    }
    return token;
}

const struct command token_list_command = {
    .name = "token list",
    .topic = TOPIC_NODE,
    .usage = "[FILTER]",
    .summary = "list the tokens of the HTTP API",
    .help = "The tokens themselves cannot be shown: the cluster keeps only their hashes.\n\n"
            "  smctl token list\n",
    .list = &(const struct list){"tokens", token_columns, next_token, NULL},
    .state_size = TOKEN_NAME_SIZE,
};

/* A token works from other machines, and outlasts its maker's place in the socket's group. */
static void draw_token(struct call *call)
{
    char *text = ((struct new_token *)call->state)->text, hex[2 * TOKEN_HASH_SIZE + 1];
    uint8_t random[RANDOM_SIZE], hash[TOKEN_HASH_SIZE];
    struct error error;

    if (call->uid != 0 && call->uid != call->env->owner) {
        call_fail(call, "only root may create a token; try sudo");
    } else if (!call->env->draw_secret(random, sizeof(random), &error)) {
        call_fail(call, "%s", error.text);
    } else {
        sodium_bin2hex(stpcpy(text, TOKEN_PREFIX), 2 * sizeof(random) + 1, random, sizeof(random));
        crypto_hash_sha256(hash, (const uint8_t *)text, strlen(text));
        put_text(call->arguments, "hash", sodium_bin2hex(hex, sizeof(hex), hash, sizeof(hash)));
        call_done(call, NULL);
    }
}

static const struct token *create(struct call *call, struct error *error)
{
    const char *hex = text_of(call->arguments, "hash");
    uint8_t hash[TOKEN_HASH_SIZE];
    size_t size;

    if (sodium_hex2bin(hash, sizeof(hash), hex, strlen(hex), NULL, &size, NULL) != 0 ||
        size != sizeof(hash)) {
        fail_with(error, "the token's hash is malformed");
        return NULL;
    }
    return token_create(call->fabric, call_text(call, "name"), hash, call_flag(call, "read-only"),
                        call->env->wall_clock_ms ? call->env->wall_clock_ms() : 0, error);
}

static const struct token *revoke(struct call *call, struct error *error)
{
    return token_revoke(call->fabric, call_text(call, "name"), error);
}

static void change_and_wait(struct call *call,
                            const struct token *(*change)(struct call *, struct error *))
{
    struct error error;

    if (call->round == 0) {
        const struct token *token = change(call, &error);

        if (!token) {
            call_fail(call, "%s", error.text);
            return;
        }
        log_notice("token %s was %s by user %" PRIu32 " on %s", token->name,
                   token->revoked ? "revoked" : "created", call->uid, call->asked);
        call->result = list_row(call, token_columns, token);
    }
    if (call_is_committed(call))
        call_done_with_result(call);
}

static void run_create(struct call *call)
{
    change_and_wait(call, create);
}

static void run_revoke(struct call *call)
{
    change_and_wait(call, revoke);
}

static void reveal_token(struct call *call)
{
    put_text(call->result, "token", ((const struct new_token *)call->state)->text);
    call_done_with_result(call);
}

static void show_token(const struct cli *cli, const json_t *result)
{
    print(cli, "%s\n", text_of(result, "token"));
}

const struct command token_create_command = {
    .name = "token create",
    .topic = TOPIC_NODE,
    .usage = "NAME [--read-only]",
    .summary = "make a token for the HTTP API, and print it once",
    .help = "It works on every node, until it is revoked. Without --read-only it may change any\n"
            "partition that the partitions file does not define. For HTTP Basic, the user is NAME\n"
            "and the password is the token. Only root may create one.\n\n"
            "  smctl token create kubernetes\n",
    .show = show_token,
    .prepare = draw_token,
    .run = run_create,
    .conclude = reveal_token,
    .on_master = true,
    .state_size = sizeof(struct new_token),
};

static void show_revoked(const struct cli *cli, const json_t *result)
{
    print(cli, "The token %s is revoked.\n", text_of(result, "name"));
}

const struct command token_revoke_command = {
    .name = "token revoke",
    .topic = TOPIC_NODE,
    .usage = "NAME",
    .summary = "end a token of the HTTP API, on every node",
    .help = "When this returns, no node of the cluster accepts the token.\n\n"
            "  smctl token revoke kubernetes\n",
    .show = show_revoked,
    .run = run_revoke,
    .on_master = true,
};
