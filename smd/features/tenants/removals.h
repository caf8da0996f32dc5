/*
 * The record of a removal is kept so that it can win a merge. Once it is committed with every node
 * in sync, no history is left that lacks it, and the master erases it.
 */
#pragma once

extern const struct manager_feature tenants_manager;
