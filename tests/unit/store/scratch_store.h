/* A temporary folder with a store in it, and records to fill it with. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "store/store.h"

#include <cmocka.h>

struct scratch {
    char root[64];
    char directory[96]; /* the store's */
    char file[128];     /* LMDB's */
    char other[96];     /* a free name beside the directory */
    uint32_t newest;    /* the latest format to accept */
    struct store *store;
    struct error lost, error;
};

int scratch_set_up(void **state);
int scratch_tear_down(void **state);
#define SCRATCH_TEST(name) cmocka_unit_test_setup_teardown(name, scratch_set_up, scratch_tear_down)

/* Closes the store if it is open. Returns whether it opened. */
bool reopen(struct scratch *scratch);
void close_store(struct scratch *scratch);

/* Writes records 0 to count - 1, each `size` bytes of `fill`. */
bool write_records(struct scratch *scratch, uint32_t count, size_t size, uint8_t fill);

/* What a store holds. `fill` is -1 unless every byte of every value is the same. */
struct contents {
    size_t records, bytes;
    int fill;
};
struct contents contents_of(struct scratch *scratch);
void assert_contents(struct scratch *scratch, size_t records, int fill);

void assert_mentions(const struct error *error, const char *text);
void flip_byte(const char *path, long offset, uint8_t bits);
long size_of(const char *path);
