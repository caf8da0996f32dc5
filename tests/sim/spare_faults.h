/* Second addresses and spare ports: giving them to a cluster, and their faults. */
#pragma once

#include "tests/sim/faults.h"

/* Before any machine starts. Most schedules get neither. */
void spares_equip(struct testbed *bed, uint64_t seed);

/* For a cluster that has them. */
extern const struct fault second_path_faults[], spare_port_faults[];
bool has_spare_ports(const struct testbed *bed);

/* On a settled cluster: one fault that a second path or a spare must make harmless. */
void lose_one_cable_cleanly(struct testbed *bed, uint64_t *dice);

void mend_second_network(struct testbed *bed);
