/* Hosts of the SA's cluster, by number, in groups of their own. */
#pragma once

#include "tests/cluster/sa/sa_cluster.h"

const struct group *group_of(const struct question *join);
/* Returns the MLID. */
uint16_t join(size_t n, unsigned group, uint8_t states);
uint16_t leave(size_t n, unsigned group, uint8_t states);
bool exists(unsigned group);
bool is_delivered_to(size_t n, uint16_t mlid);
/* As IPoIB makes a join: from the answer to its broadcast join. */
struct question ipoib_question(struct client *client, uint64_t high, uint64_t low);
