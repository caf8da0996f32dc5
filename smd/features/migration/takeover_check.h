/*
 * Whether this node may draw the fabric away from another manager. A cluster that has never led
 * first rehearses the takeover, and goes on only if each hazard is mended or accepted. One whose
 * operator gave the fabric away does not take it back.
 */
#pragma once

extern const struct manager_feature migration_manager;
