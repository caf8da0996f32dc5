/* A store that keeps a batch whole or not at all, and takes time over it. */
#pragma once

#include "base/batch.h"
#include "tests/model/clock.h"

enum disk_fault {
    DISK_SOUND,
    DISK_FULL,        /* writes fail, and leave nothing */
    DISK_SYNC_FAILED, /* writes fail, but may have reached the disk all the same */
};

struct fake_disk {
    usec_t latency; /* each write takes between this and twice this; 500 us */
    enum disk_fault fault;
    struct batch *writing;
    struct fake_timer timer;
    void *records;
};

void fake_disk_apply(struct fake_disk *disk, const struct batch *batch);
void fake_disk_erase(struct fake_disk *disk);

/* In order of key. Stops, and returns false, when `visit` does. */
bool fake_disk_read(struct fake_disk *disk,
                    bool (*visit)(void *context, struct bytes key, struct bytes value),
                    void *context);
