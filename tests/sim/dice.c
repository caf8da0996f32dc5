#include "tests/sim/dice.h"

uint64_t roll(uint64_t *dice, uint64_t sides)
{
    assert(sides > 0);
    return random_next(dice) % sides;
}

struct machine *any_machine(struct testbed *bed, uint64_t *dice)
{
    return &bed->machines[roll(dice, bed->machine_count)];
}

struct machine *victim(struct testbed *bed, uint64_t *dice)
{
    struct machine *any = any_machine(bed, dice), *master = testbed_master(bed);

    return roll(dice, 3) && master ? master : any;
}

struct model_node *any_switch(struct testbed *bed, uint64_t *dice)
{
    size_t count = 1;

    while (model_switch(bed->model, count))
        count++;
    return model_switch(bed->model, roll(dice, count));
}

struct model_port *any_link(struct testbed *bed, uint64_t *dice)
{
    struct model_node *node = any_switch(bed, dice);
    struct model_port *port;

    for (unsigned tries = 0; tries < 8; tries++) {
        port = &node->ports[1 + roll(dice, node->port_count)];
        if (port->peer)
            break;
    }
    return port;
}

struct host *any_host(struct testbed *bed, uint64_t *dice)
{
    return bed->hosts[roll(dice, bed->host_count)];
}
