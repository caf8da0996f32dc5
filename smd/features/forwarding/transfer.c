#include "smd/features/forwarding/transfer.h"

#include <stdio.h>

/* Each loss has already cost the window's own retries. */
#define LOSSES_MAX 4
/* Sets of one block that are lost, while Gets show that none applied. */
#define DROPS_MAX 2
#define TURNS_PER_SWITCH 2

/* A transfer's history, which travels as the tag of its requests. */
union history {
    uint64_t tag;
    struct {
        uint32_t at;
        uint8_t losses, drops;
        bool is_write : 1;
        bool after_loss : 1; /* the request before this one was lost */
        bool ignored : 1;    /* the Set was answered with other contents */
    };
};

static mad_callback on_result;

static bool submit(struct transfer_client *client, struct switch_state *state, uint8_t method,
                   const struct smp_request *smp, union history history)
{
    struct switches *switches = client->switches;
    struct mad_request request = {
        .smp = *smp,
        .device = state->guid,
        .callback = on_result,
        .context = client,
        .tag = history.tag,
    };

    request.smp.method = method;
    if (!switch_ask(switches, state, &request)) {
        trouble_note_silence(switches, state, TROUBLE_EXCUSED);
        return false;
    }
    switches->env->stats->lft_blocks_written += method == METHOD_SET && smp->attribute == ATTR_LFT;
    switches->env->stats->mft_blocks_written += method == METHOD_SET && smp->attribute == ATTR_MFT;
    return true;
}

/* A Get has shown that the Set did not apply. Returns whether it is sent again. */
static bool write_again(struct transfer_client *client, struct switch_state *state,
                        const struct smp_request *request, union history history)
{
    struct table_state *table = table_of(state, request->attribute);

    history.after_loss = false;
    if (history.ignored)
        trouble_note_refusal(client->switches, state, table, UPTAKE_REFUSES,
                             "and kept what it held");
    else if (history.drops >= DROPS_MAX || table->uptake >= UPTAKE_DROPS_SETS)
        trouble_note_refusal(client->switches, state, table, UPTAKE_DROPS_SETS,
                             "by answering only Gets");
    else
        return submit(client, state, METHOD_SET, request, history);
    return false;
}

/*
 * Returns whether the transfer goes on. A Set that is lost may have applied, so the block is read,
 * and written again only if it differs. Two losses in a row make the switch suspect.
 */
static bool try_again(struct transfer_client *client, struct switch_state *state,
                      const struct mad_result *result, union history history)
{
    const struct smp_request *request = result->request;

    if (result->outcome != MAD_LOST && request->method == METHOD_GET)
        return write_again(client, state, request, history);
    if (result->outcome != MAD_LOST) {
        history.ignored = true;
    } else if (switch_is_silent(client->switches, state) || history.after_loss ||
               history.losses == LOSSES_MAX) {
        table_of(state, request->attribute)->unanswered |= !result->abandoned;
        trouble_note_silence(client->switches, state, TROUBLE_BLAMED);
        return false;
    } else {
        history.drops += request->method == METHOD_SET && !result->abandoned;
        history.losses++;
        history.after_loss = true;
    }
    return submit(client, state, METHOD_GET, request, history);
}

/* A switch need not keep LID 0's entry, and may show port 0 where there is no route. */
static bool holds_routes(const struct smp_request *wanted, const uint8_t *held)
{
    for (unsigned i = wanted->modifier == 0; i < LIDS_PER_BLOCK; i++)
        if (held[i] != wanted->data[i] && (held[i] != 0 || wanted->data[i] != LFT_NO_PORT))
            return false;
    return true;
}

/* A switch need not keep its own port in a mask. */
static bool holds_masks(const struct smp_request *wanted, const uint8_t *held)
{
    uint64_t own_port = MFT_MODIFIER_POSITION(wanted->modifier) == 0;

    for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++)
        if ((ib_get(held, MFT_ENTRY(i)) ^ ib_get(wanted->data, MFT_ENTRY(i))) & ~own_port)
            return false;
    return true;
}

static bool needs_another_try(const struct mad_result *result, union history history)
{
    const struct smp_request *request = result->request;

    if (result->outcome == MAD_LOST || !history.is_write)
        return result->outcome == MAD_LOST;
    if (result->outcome == MAD_REFUSED)
        return request->method == METHOD_GET;
    if (memcmp(result->data, request->data, SMP_DATA_SIZE) == 0)
        return false;
    if (history.after_loss)
        return true;
    return !(request->attribute == ATTR_LFT ? holds_routes : holds_masks)(request, result->data);
}

static void on_result(void *context, const struct mad_result *result)
{
    struct transfer_client *client = context;
    struct switches *switches = client->switches;
    union history history = {result->tag};
    struct switch_state *state = switches_find(switches, result->device);
    struct transfer transfer = {history.at, state, result->request, NULL};
    char how[32];

    switches->now = result->now;
    if (state && needs_another_try(result, history)) {
        if (try_again(client, state, result, history))
            return;
    } else if (state && result->outcome == MAD_ANSWERED) {
        transfer.data = result->data;
        table_of(state, result->request->attribute)->unanswered_before = false;
    } else if (state && history.is_write) {
        snprintf(how, sizeof(how), "with status 0x%04x", result->status);
        trouble_note_refusal(switches, state, table_of(state, result->request->attribute),
                             UPTAKE_REFUSES, how);
    }
    if (state && state->writes > 0 && history.is_write)
        state->writes--;
    client->done(client->context, &transfer);
}

bool transfer_start(struct transfer_client *client, uint64_t guid, uint32_t at, uint16_t attribute,
                    uint32_t modifier, const uint8_t *data)
{
    struct switch_state *state = switches_find(client->switches, guid);
    struct smp_request request = {.attribute = attribute, .modifier = modifier};

    if (!state || switch_is_silent(client->switches, state))
        return false;

    const struct table_state *table = table_of(state, attribute);
    if (table->uptake >= (data ? UPTAKE_DROPS_SETS : UPTAKE_DROPS_ALL) ||
        (data && table->on_retrial)) {
        state->withheld = true;
        return false;
    }
    if (!data)
        return submit(client, state, METHOD_GET, &request, (union history){.at = at});
    memcpy(request.data, data, SMP_DATA_SIZE);
    if (!submit(client, state, METHOD_SET, &request, (union history){.at = at, .is_write = true}))
        return false;
    state->writes++;
    return true;
}

static void take_next_turn(void *context, const struct transfer *transfer)
{
    struct fanout *fanout = context;

    fanout->in_flight--;
    fanout->done(fanout->context, transfer);
    fanout->turns[fanout->waiting++] = transfer->at;
}

void fanout_start(struct fanout *fanout, struct switches *switches, size_t switch_count,
                  fanout_next *next, transfer_done *done, void *context)
{
    size_t capacity = switch_count * TURNS_PER_SWITCH;

    *fanout = (struct fanout){
        .client = {switches, fanout, take_next_turn},
        .next = next,
        .done = done,
        .context = context,
        .turns = xreallocarray(fanout->turns, capacity, sizeof(*fanout->turns)),
        .waiting = capacity,
    };
    for (size_t i = 0; i < capacity; i++)
        fanout->turns[i] = (capacity - 1 - i) / TURNS_PER_SWITCH;
}

bool fanout_step(struct fanout *fanout)
{
    while (fanout->waiting && !window_is_full(fanout->client.switches->env->requests->window)) {
        uint32_t at = fanout->turns[--fanout->waiting];

        fanout->in_flight += fanout->next(fanout->context, &fanout->client, at);
    }
    return !fanout->waiting && !fanout->in_flight;
}
