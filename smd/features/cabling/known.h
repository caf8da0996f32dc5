/*
 * The switches that the cluster remembers, and the links between them. While the table may not be
 * used, the master keeps them in its own memory instead, and they end with its tenure.
 */
#pragma once

#include "smd/core/fabric.h"
#include "smd/features/cabling/wirings.h"

#define KNOWN_SWITCHES_MAX 16384 /* forgotten ones give way */

/* The fields are those of proto/cabling.proto. */
struct known_port {
    struct cable_end peer;
    struct link_mode best;
    uint32_t revision;
};

struct known_switch {
    uint8_t key[KEY_GUID_SIZE];
    uint64_t guid;
    uint32_t revision;
    bool forgotten;
    uint8_t description[NODE_DESCRIPTION_SIZE];
    uint8_t last_port;
    struct known_port ports[]; /* by number */
};

/* In order of GUID, forgotten ones too. Any write outdates a pointer to one. */
const struct sorted *known_all(const struct fabric *fabric);

/* NULL if it was never seen, or is forgotten. */
const struct known_switch *known_switch(const struct fabric *fabric, uint64_t guid);

/* Whether the switch is remembered, and not in the fabric. */
bool known_is_missing(const struct fabric *fabric, const struct known_switch *known);

/* The link that is remembered at a port, if any. */
struct cable known_cable(const struct fabric *fabric, struct cable_end end);

/* Of any node that is present, or switch that is remembered; else the GUID. */
struct name known_name(const struct fabric *fabric, uint64_t guid);

/* Rises with every change. */
uint64_t known_version(const struct fabric *fabric);

/*
 * The rest is for the master. An edit is a copy of a switch's record, with room for every port. One
 * that is new counts as forgotten. Saving frees it.
 */
struct known_switch *known_edit(const struct fabric *fabric, uint64_t guid);
void known_save(struct fabric *fabric, struct known_switch *edit);

/* Whether the master's own memory can now go into the table. The second moves one switch there. */
bool known_awaits_storing(const struct fabric *fabric);
void known_store_one(struct fabric *fabric);

void known_end_tenure(struct fabric *fabric);

#define TABLE_KNOWN_SWITCHES 96
extern const struct table known_switches_table;
