/* Draws what a fault strikes. */
#pragma once

#include "tests/support/testbed.h"

uint64_t roll(uint64_t *dice, uint64_t sides);

struct machine *any_machine(struct testbed *bed, uint64_t *dice);
/* The master two times in three, since its faults matter most. */
struct machine *victim(struct testbed *bed, uint64_t *dice);
struct model_node *any_switch(struct testbed *bed, uint64_t *dice);
/* A switch's port, which has a link unless the dice keep missing. */
struct model_port *any_link(struct testbed *bed, uint64_t *dice);
struct host *any_host(struct testbed *bed, uint64_t *dice);
