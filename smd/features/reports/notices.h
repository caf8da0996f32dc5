/* Notices that some subscriber may not have yet. A successor reports them all again. */
#pragma once

#include "base/sorted.h"
#include "smd/core/fabric.h"
#include "smd/ib/attributes.h"

#define NOTICE_KEY_SIZE 8
enum {
    NOTICE_KEY_SERIAL = IB_FIELD(0, 64)
};

struct notice {
    uint8_t key[NOTICE_KEY_SIZE];
    uint64_t serial; /* which the key holds */
    uint8_t wire[NOTICE_SIZE];
    /* The subject's P_Keys. Only subscribers that share one are told. */
    size_t pkey_count;
    uint16_t pkeys[];
};

/* struct notice, oldest first. */
const struct sorted *notices_all(const struct fabric *fabric);

/* The notice with the lowest serial number above this one, or NULL. */
const struct notice *notices_after(const struct fabric *fabric, uint64_t serial);

/* On the master. Serial numbers rise from 1. Unused entries of `pkeys` are skipped. */
void notices_add(struct fabric *fabric, const uint8_t *wire, const uint16_t *pkeys, size_t count);

#define TABLE_NOTICES 53
extern const struct table notices_table;
