/*
 * The attribute engine: reads, compares and writes what features declare, a port's blocks one after
 * another. A block is unknown, confirmed or different; what the port keeps different is refused.
 */
#pragma once

#include "smd/program/state.h"

/* What one request reads or writes. */
struct block {
    uint32_t modifier;
    size_t size;           /* the bytes that count */
    const uint8_t *held;   /* NULL if that is not known */
    const uint8_t *wanted; /* NULL if it is to stay as it is */
    bool write_unread;     /* if unknown, it is not worth reading first */
};

struct blocks;

/* Takes a copy. */
void blocks_add(struct blocks *blocks, const struct block *block);

/* What follows when a port does not take the value. */
enum need {
    NEED_VITAL,    /* it has failed, and is not brought up */
    NEED_WANTED,   /* it stays in service with an alarm, is read back, and is written again later */
    NEED_OPTIONAL, /* it does without, until another value is wanted or it is read again */
};

struct attribute {
    uint16_t id;
    const char *name; /* follows "its" in a message */
    enum stage stage; /* in which it is written */
    enum need need;
    enum refusal refusal; /* with NEED_WANTED: its stored bit */

    bool audited; /* the slow audit reads it again */
    bool uniform; /* all blocks hold one value, so none is known to be right once one is refused */
    /* The SA serves what is wanted unless refused. So losses count, and outlast the link. */
    bool presumed;

    /* Adds the port's blocks, if it has any. Returns false if that must wait. */
    bool (*list)(const struct port *port, struct blocks *blocks);
    /* Stores what the port holds; zeros if it will not tell. Returns whether that is news. */
    bool (*take)(struct port *port, uint32_t modifier, const uint8_t *data);

    /* The rest is optional. */

    /* Drops what was stored, which is no longer known. */
    void (*forget)(struct port *port);
    /* For a block that cannot be read as it is written. */
    uint32_t (*modifier_to_read)(const struct port *port, uint32_t modifier);
    /*
     * For an attribute that also holds the fields of others: it is read before each Set, and this
     * changes ours in the answer. Returns whether any was different.
     */
    bool (*amend)(const struct port *port, uint32_t modifier, uint8_t *data);
    /* The port refused the request. Returns whether `list` now has another way, to be tried. */
    bool (*fall_back)(struct port *port, const struct smp_request *request);
};

/* What some feature has declared under this ID, or NULL. */
const struct attribute *attribute_numbered(uint16_t id);

bool attribute_is_unknown(const struct port *port, const struct attribute *attribute);
void attribute_forget(struct port *port, const struct attribute *attribute);
/* For one whose wanted value depends on what is held: reads it now, if it is unknown. */
void attribute_read(struct port *port, const struct attribute *attribute);
/* Its own bit of enum refusal, beyond the stored ones: for NEED_OPTIONAL, or for `fall_back`. */
uint32_t attribute_refusal(const struct port *port, const struct attribute *attribute);

/* For the rest of the sweep. */

/* Returns whether any must be written. Ends the refusals of those that no longer differ. */
bool attributes_plan(struct port *port);
/* Those of the present stage. */
void attributes_write(struct device *device);
void attributes_forget(struct port *port);
void attributes_audit(struct device *device);
/* A port that has gone down may take what it refused before. */
void attributes_end_refusals(struct port *port);
/* Just before ask_cancel. */
void attributes_cancel(struct view *view);
