/*
 * The labels on the front of an NVIDIA Quantum-2 switch. It has 32 cages of two ports each. In the
 * split-ready profile every port takes two numbers, whether or not it is split in halves.
 */
#pragma once

#include "base/base.h"

#define DEVICE_QUANTUM2 0xd2f2
#define SPLIT_READY_PORTS 128

struct port_label {
    uint8_t cage; /* 0: there is no label */
    uint8_t port;
    uint8_t half;       /* 0: not given */
    bool may_be_a_half; /* "1/2/1" is chip, cage and port, but also cage, port and half */
};

/* CAGE/PORT or CAGE/PORT/HALF, perhaps after the chip's "1/" or "IB1/". */
bool port_label_parse(const char *text, struct port_label *label);

/* 0 if such a switch has no such port, or two that the label could mean. */
uint8_t port_label_number(struct port_label label, bool is_split_ready);
