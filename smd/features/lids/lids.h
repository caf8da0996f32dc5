/* The LIDs that ports were given. An absent port keeps its own until they are needed. */
#pragma once

#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

#define GUID2LID_SIZE_MAX ((size_t)8 << 20)

/* The file in which OpenSM remembers LIDs, in its order. */
struct guid2lid {
    struct cached_lid {
        uint64_t guid;
        uint16_t lid; /* the first of the port's 2^lmc */
        uint8_t lmc;
    } * entries;
    size_t count;
};

/* Whatever the outcome, the caller frees `entries`. `name` is for the message. */
bool guid2lid_parse(const char *name, const char *text, struct guid2lid *cache,
                    struct error *error);

/* Unicast, and aligned to its size. */
bool lid_range_is_valid(struct lid_range range);

struct lid_range lids_of(const struct fabric *fabric, uint64_t port_guid);

/* The GUID of the port that has the LID, or 0. */
uint64_t lids_holder(const struct fabric *fabric, uint16_t lid);

/* The first port other than `port_guid` that has any LID of the range, or 0. */
uint64_t lids_rival(const struct fabric *fabric, struct lid_range range, uint64_t port_guid);

/* Whether the GUID is a further one behind some port, and is using its LIDs there. */
bool lids_are_further(const struct fabric *fabric, uint64_t guid);

/* No LID from here on has a holder. */
unsigned lids_end(const struct fabric *fabric);

/* Lower for a port that left earlier. 0 for one that is not known to be absent. */
uint64_t lids_departure(const struct fabric *fabric, uint64_t port_guid);
/* On the master. lids_set undoes it. */
void lids_note_departure(struct fabric *fabric, uint64_t port_guid);

/* On the master. The range must have no rival. LID 0 forgets the port. */
void lids_set(struct fabric *fabric, uint64_t port_guid, struct lid_range range);

enum lid_outcome {
    LID_IMPORTED,
    LID_KNOWN,
    LID_SKIPPED,
};

/*
 * On the master: takes over an assignment made elsewhere. Skips it, and says why, if the port has
 * other LIDs or another port has these. With `wait`, on any node, it keeps the entry until there is
 * a master. Of two waiting entries that clash, the later stays.
 */
enum lid_outcome lids_offer(struct fabric *fabric, struct cached_lid entry, bool wait,
                            struct error *why);

/* The LIDs that wait belong to this node. Their text is a guid2lid file, for the caller to free. */
void lids_add_waiting(struct fabric *fabric, const char *text);
size_t lids_count_waiting(const struct fabric *fabric);
char *lids_waiting_text(const struct fabric *fabric);
void lids_forget_waiting(struct fabric *fabric);

/* On a new master, before it gives out any LID. They go on waiting until they are committed. */
void lids_import_waiting(struct fabric *fabric);

#define TABLE_LIDS 16
extern const struct table lids_table;
