/*
 * Alias GUIDs: the entries of a port's GUIDInfo after its own. They outlast the port's absence,
 * and whoever programs ports writes them again when it returns.
 */
#pragma once

#include "base/sorted.h"
#include "smd/core/fabric.h"
#include "smd/ib/attributes.h"

/* The key of TABLE_ALIASES, which a watcher can read with ib_get. */
#define ALIAS_KEY_SIZE 9
enum {
    ALIAS_KEY_PORT = IB_FIELD(0, 64),
    ALIAS_KEY_INDEX = IB_FIELD(64, 8), /* from 1; the block is this over GUIDS_PER_BLOCK */
};

struct alias {
    uint8_t key[ALIAS_KEY_SIZE];
    uint64_t guid;
};

/* struct alias, in order of port and index. */
const struct sorted *aliases_all(const struct fabric *fabric);

bool aliases_is_taken(const struct fabric *fabric, uint64_t alias_guid);

/* The GUID of the port that has this alias; 0 if there is none, or the port has refused it. */
uint64_t aliases_port(const struct fabric *fabric, uint64_t alias_guid);

/* The alias at an index, or 0. */
uint64_t aliases_get(const struct fabric *fabric, uint64_t port_guid, uint8_t index);

/* The port's aliases, without those that it has refused. */
void aliases_visit(const struct fabric *fabric, uint64_t port_guid,
                   void (*visit)(void *context, uint64_t guid), void *context);

/* A bit for each GUIDInfo block in which the port has an alias. */
uint32_t aliases_blocks(const struct fabric *fabric, uint64_t port_guid);

/* One block of GUIDInfo as it should be. Block 0 starts with the port's own GUID. */
void aliases_block(const struct fabric *fabric, uint64_t port_guid, unsigned block,
                   uint8_t data[8 * GUIDS_PER_BLOCK]);

/* The same, but of a port that has refused its GUIDInfo, what it holds. */
void aliases_served_block(const struct fabric *fabric, uint64_t port_guid, unsigned block,
                          uint8_t data[8 * GUIDS_PER_BLOCK]);

/* On the master. Alias 0 frees the index. */
void aliases_set(struct fabric *fabric, uint64_t port_guid, uint8_t index, uint64_t alias_guid);

#define TABLE_ALIASES 52
extern const struct table aliases_table;
