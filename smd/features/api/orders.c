#include "smd/features/api/orders.h"

#include <utlist.h>

#include "base/slice.h"
#include "smd/control/health.h"

#define RETRY_INTERVAL (20 * MSEC)

/* Running at once. They are counted apart, so that long lists never keep a change waiting. */
#define READS_MAX 16
#define CHANGES_MAX 64

static struct orders *orders_of(const struct control *control)
{
    return control->state[FEATURE_API];
}

void order_drop_parts(struct order *order)
{
    while (order->part_count)
        free(order->parts[--order->part_count]);
}

static void hear(struct background *background, const Control__Reply *reply)
{
    struct order *order = (struct order *)background;
    bool last = reply->kind == CONTROL__REPLY__KIND__DONE;

    if (reply->kind == CONTROL__REPLY__KIND__FAILED) {
        fail_with(&order->error, "%s", reply->text);
        order_drop_parts(order);
        if (!reply->temporary)
            order->status = HTTP_BAD_REQUEST;
    } else if (last || reply->kind == CONTROL__REPLY__KIND__PART) {
        order->parts =
            grow(order->parts, &order->part_capacity, order->part_count + 1, sizeof(char *));
        order->parts[order->part_count++] = xstrdup(reply->text);
        if (last)
            order->status = HTTP_OK;
    }
}

void order_submit(struct control *control, usec_t now, struct order *order)
{
    order->background = (struct background){.hear = hear, .due = now};
    order->deadline = now + ORDER_PATIENCE;
    DL_APPEND(orders_of(control)->list, order);
}

static void start(struct control *control, usec_t now, struct order *order,
                  const struct token *token)
{
    struct call *call = background_start(&order->background, control, now, order->command);

    json_object_update(call->arguments, order->arguments);
    call->for_program = true;
    if (order->changes) {
        put(call->arguments, "by", json_sprintf("token %s", token->name));
        call->deadline = order->deadline;
    }
    order->background.pause = RETRY_INTERVAL;
    order->epoch = control->status.epoch;
}

/* A master that has stalled may have a successor, which it does not yet know of. */
static bool is_current(const struct control *control)
{
    const struct manager_status *status = &control->status;

    return self_is_in_touch(status) &&
           (status->master != status->self || manager_may_write(control->env.manager));
}

/* Starts the order, or settles it, or leaves it waiting with a reason. */
static void consider(struct control *control, usec_t now, struct order *order, bool has_room)
{
    const struct token *token = token_match(control->fabric, &order->credentials);

    order->background.due = now + RETRY_INTERVAL;
    if (!is_current(control)) {
        fail_with(&order->error, "this node is not in sync with a master; try another, or later");
        if (!token) /* it may be newer than the replica, but a stranger gets no place to wait */
            order->status = HTTP_UNAVAILABLE;
    } else if (!token) {
        log_limited(&orders_of(control)->refusals, now, LEVEL_WARNING,
                    "the API refused a token from %s", order->from);
        fail_with(&order->error, "the token is not valid");
        order->status = HTTP_UNAUTHORIZED;
    } else if (token->read_only && order->changes) {
        fail_with(&order->error, "the token %s is read-only", token->name);
        order->status = HTTP_FORBIDDEN;
    } else if (!order->command) {
        order->status = HTTP_OK;
    } else if (!has_room) {
        fail_with(&order->error, "too many requests are running");
    } else {
        start(control, now, order, token);
    }
}

static void finish(struct control *control, struct order *order)
{
    DL_DELETE(orders_of(control)->list, order);
    order->done(order);
}

/* The control would wait seconds for a master that is gone, though its successor is known. */
static bool is_orphaned(const struct control *control, const struct order *order)
{
    return order->background.call->stage == CALL_AWAY && order->command->on_master &&
           control->status.master && control->status.epoch != order->epoch;
}

struct places {
    unsigned reads, changes; /* that are free */
};

static unsigned *places_for(struct places *places, const struct order *order)
{
    return order->changes ? &places->changes : &places->reads;
}

usec_t orders_step(struct control *control, usec_t now)
{
    struct orders *orders = orders_of(control);
    struct places places = {READS_MAX, CHANGES_MAX};
    struct order *order, *following;
    struct slice slice = {0};
    usec_t next = NEVER;

    if (orders->list)
        manager_status(control->env.manager, now, &control->status);
    DL_FOREACH (orders->list, order)
        *places_for(&places, order) -= order->background.call != NULL;
    DL_FOREACH_SAFE (orders->list, order, following) {
        unsigned *room = places_for(&places, order);

        if (order->background.call && is_orphaned(control, order)) {
            call_fail_for_now(order->background.call, "the master changed meanwhile");
            next = now;
        }
        if (order->background.call)
            continue;
        if (!order->status && now >= order->deadline)
            order->status = HTTP_UNAVAILABLE;
        if (!order->status && now >= order->background.due && slice_has_time(&slice))
            consider(control, now, order, *room > 0);
        *room -= order->background.call != NULL;
        if (order->status)
            finish(control, order);
        else
            next = MIN(next, order->background.call ? now : order->background.due);
    }
    return next;
}

/* The control has freed its calls. */
void orders_close(struct control *control)
{
    for (struct order *order; (order = orders_of(control)->list);) {
        if (!order->status) {
            fail_with(&order->error, "this node is stopping; try another");
            order->status = HTTP_UNAVAILABLE;
        }
        finish(control, order);
    }
}
