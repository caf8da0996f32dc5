/* Link training, and the faults that take links down. */
#include "tests/model/internal.h"
#include "tests/model/pma.h"

static unsigned top_bit(unsigned bits)
{
    return bits ? 1U << (31 - __builtin_clz(bits)) : 0;
}

static unsigned common(const struct model_port *a, const struct model_port *b, ib_field field)
{
    return ib_get(a->info, field) & ib_get(b->info, field);
}

static unsigned common_width(const struct model_port *a, const struct model_port *b)
{
    unsigned widths = common(a, b, PI_WIDTH_ENABLED);

    /* The bit for 2x was added last, and so is out of order. */
    return top_bit(widths & 14 ? widths & 14 : widths);
}

static unsigned common_speeds(const struct model_port *a, const struct model_port *b)
{
    return common(a, b, PI_SPEED_ENABLED) | common(a, b, PI_SPEED_EXT_ENABLED) |
           common(a, b, PI_SPEED_EXT2_ENABLED);
}

static void take_mode(struct model_port *port, const struct model_port *peer)
{
    unsigned extended = top_bit(common(port, peer, PI_SPEED_EXT_ENABLED));
    unsigned legacy = top_bit(common(port, peer, PI_SPEED_ENABLED));

    ib_set(port->info, PI_WIDTH_ACTIVE, common_width(port, peer));
    ib_set(port->info, PI_SPEED_ACTIVE, MAX(legacy, 1));
    ib_set(port->info, PI_SPEED_EXT_ACTIVE, extended);
    ib_set(port->info, PI_SPEED_EXT2_ACTIVE, top_bit(common(port, peer, PI_SPEED_EXT2_ENABLED)));
    port->fdr10 &= ~VENDOR_SPEED_ACTIVE;
    if (!extended && legacy == 4 && port->fdr10 & peer->fdr10 & VENDOR_SPEED_ENABLED)
        port->fdr10 |= VENDOR_SPEED_ACTIVE;
}

void model_link_choose_mode(struct model_port *port)
{
    struct model_port *peer = port->number ? port->peer : port;

    take_mode(port, peer);
    take_mode(peer, port);
}

/* A switch does not report a change that a Set asked of it. */
static void enter_state(struct model_port *port, enum port_state state, bool asked)
{
    enum port_state old = model_state(port);

    ib_set(port->info, PI_STATE, state);
    if (old > PORT_DOWN) {
        port->link_downs++;
        model_count(port, MODEL_LINK_DOWNS, 1);
    }
    kernel_notify(port, MODEL_PORT_DOWN); /* mlx5 raises it for Init too */
    if (port->node->type == NODE_SWITCH && !asked) {
        ib_set(port->node->switch_info, SI_PORT_STATE_CHANGE, 1);
        model_trap_link_state(port->node);
    }
}

static bool is_polling(const struct model_port *port)
{
    return !port->cut && !port->node->off &&
           ib_get(port->info, PI_PHYSICAL_STATE) == PHYSICAL_POLLING;
}

void model_link_trained(void *context)
{
    struct model_port *port = context, *peer = port->peer;

    if (!peer || !is_polling(port) || !is_polling(peer) || !common_width(port, peer) ||
        !common_speeds(port, peer))
        return;
    model_link_choose_mode(port);
    ib_set(port->info, PI_PHYSICAL_STATE, PHYSICAL_LINK_UP);
    ib_set(peer->info, PI_PHYSICAL_STATE, PHYSICAL_LINK_UP);
    enter_state(port, PORT_INIT, false);
    enter_state(peer, PORT_INIT, false);
}

static void start_training(struct model_port *port)
{
    struct model *model = port->node->model;

    if (port->peer)
        fake_timer_set(&model->clock, &model_port_timers(port)->training,
                       model_now(model) + model->training_time);
}

static void take_down(struct model_port *port, bool asked)
{
    if (!model_port_is_linked(port))
        return;
    ib_set(port->info, PI_PHYSICAL_STATE, PHYSICAL_POLLING);
    ib_set(port->peer->info, PI_PHYSICAL_STATE, PHYSICAL_POLLING);
    enter_state(port, PORT_DOWN, asked);
    enter_state(port->peer, PORT_DOWN, false);
}

void model_link_reset(struct model_port *port)
{
    if (!port->number) {
        enter_state(port, PORT_INIT, true);
    } else if (model_port_is_linked(port)) {
        enter_state(port, PORT_INIT, true);
        enter_state(port->peer, PORT_INIT, false);
    }
}

void model_link_retrain(struct model_port *port, enum physical_state state)
{
    take_down(port, true);
    ib_set(port->info, PI_PHYSICAL_STATE, state);
    start_training(port);
}

void model_connect(struct model_port *a, struct model_port *b)
{
    assert(a->number && b->number && a != b && !a->peer && !b->peer);
    a->peer = b;
    b->peer = a;
    a->cut = b->cut = false;
    model_link_trained(a);
}

void model_cut(struct model_port *port)
{
    if (!port->peer)
        return;
    port->cut = port->peer->cut = true;
    take_down(port, false);
}

void model_mend(struct model_port *port)
{
    if (!port->peer)
        return;
    port->cut = port->peer->cut = false;
    start_training(port);
}

void model_disconnect(struct model_port *port)
{
    if (!port->peer)
        return;
    model_cut(port);
    port->peer->peer = NULL;
    port->peer = NULL;
}

void model_link_flap(void *context)
{
    struct model_port *port = context;
    struct model_port_timers *timers = port->timers;
    struct model *model = port->node->model;

    if (!timers->flaps_left)
        return;
    if (timers->flaps_left-- % 2)
        model_mend(port);
    else
        model_cut(port);
    fake_timer_set(&model->clock, &timers->flap, model_now(model) + timers->flap_interval);
}

void model_flap(struct model_port *port, unsigned times, usec_t interval)
{
    model_port_timers(port)->flaps_left = 2 * times;
    port->timers->flap_interval = interval;
    model_link_flap(port);
}

void model_power(struct model_node *node, bool on)
{
    if (node->off != on)
        return;
    node->off = !on;
    for (unsigned i = 1; i <= node->port_count; i++) {
        if (on)
            start_training(&node->ports[i]);
        else
            take_down(&node->ports[i], true);
    }
    if (!on)
        model_node_forget(node);
}

void model_reboot(struct model_node *node)
{
    model_power(node, false);
    model_power(node, true);
}
