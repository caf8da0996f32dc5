/*
 * Gives the testbed's nodes what a daemon has: an LMDB store that a thread of its own syncs, and
 * ZeroMQ with CURVE over loopback. The model's clock then follows the wall's.
 */
#pragma once

#include "tests/bench/bench.h"

/* Before any thread starts. Until exit, the stores are in a new folder of the working directory. */
void real_io_open(struct bench *bench);
void real_io_close(void);

io_adapter real_io_adapt;

/* Transactions that the node has synced. */
uint64_t real_io_syncs(const struct machine *machine);

/* How many records of one table the node's store holds, once its write in progress has ended. */
size_t real_io_stored(const struct machine *machine, uint8_t table);
