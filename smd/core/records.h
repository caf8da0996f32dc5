/*
 * Replicated state is a set of records. A key is a table's number and then the table's own key; a
 * value is a protobuf message. The numbers are part of the store format, and are never reused.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "smd/ib/field.h"

struct fabric;

/* A table's header defines its number. 0 belongs to the replica. */
#define TABLE_NUMBERS 256

/* The keys of LIDs, nodes, quarantines and forwarding tables start with a GUID. */
#define KEY_GUID IB_FIELD(0, 64)
#define KEY_GUID_SIZE 8

struct table {
    uint8_t id;
    const char *name;
    /* The record format that introduced it, if later than 1. See fabric_may_use. */
    uint8_t format;
    const ProtobufCMessageDescriptor *message;
    size_t key_size; /* without the table's number */
    bool is_promise; /* ports get to see its records, so none is written before these are on disk */

    /* fabric->parts[id] is this many bytes, which start as zeros. These three are optional. */
    size_t part_size;
    void (*open)(struct fabric *fabric);
    void (*close)(struct fabric *fabric);

    /*
     * The only way in which that part changes. `value` is NULL for an erasure. The result must
     * depend on the set of records alone, never on the order in which they came, within or between
     * tables. A value is input from a peer or a disk: refuse a malformed one, changing nothing. It
     * may keep the value, with record_take().
     */
    bool (*apply)(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value);

    /*
     * Does beside the owner's thread what would make `apply` long. Returns whether that is done,
     * and is asked again until it is. Optional, and `apply` must work without it.
     */
    bool (*prepare)(struct fabric *fabric, struct bytes value);

    /*
     * On the master: a returning node wrote this record after their histories parted. Keep what
     * should be kept, with fabric_put. Optional; without it the record is dropped.
     */
    void (*merge)(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs);
    /* As `prepare`, for `merge`. It may write. */
    bool (*prepare_merge)(struct fabric *fabric, struct bytes value);
};

/* The newest record format of this build: that of its newest table. */
uint32_t records_newest_format(void);

/* Moves a value that `apply` was given into a message that the caller frees, without a copy. */
void *record_take(const ProtobufCMessage *value);
