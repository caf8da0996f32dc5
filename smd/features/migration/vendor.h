/*
 * Reads whether another manager left on what smd cannot keep up: adaptive routing, and virtual
 * ports. A device that refuses or ignores these attributes has neither.
 */
#pragma once

#include "smd/program/state.h"

/* The feature keeps one with each device. */
struct vendor_reading {
    bool due;
    uint16_t top_vport;
};

static inline struct vendor_reading *vendor_reading(const struct device *device)
{
    return device_part(device, FEATURE_MIGRATION);
}

/* If that is due. */
void vendor_read(struct device *device);
