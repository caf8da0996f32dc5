/* A partition, whether the file or a command made it. */
#pragma once

#include "base/base.h"

#define PARTITION_NAME_SIZE 64

/* Of a group for which none is given. */
#define GROUP_DEFAULT_MTU 4  /* 2048 bytes */
#define GROUP_DEFAULT_RATE 3 /* 10 Gb/s */
#define IPOIB_QKEY 0x0b1b

struct partition {
    char name[PARTITION_NAME_SIZE];
    uint16_t pkey;     /* without PKEY_FULL */
    uint8_t sl;        /* see partition_sl() */
    uint8_t mtu, rate; /* codes that limit its paths, or 0. The file sets none */
    bool ipoib;
    bool pkey_is_chosen; /* by smd, as the file gives none. Never in a stored policy */
};
