/*
 * Forwarding tables travel beside the log. A standby pulls the chunks whose hashes it has but whose
 * bytes it lacks, one batch at a time, so that they never hold up a promise or a heartbeat.
 */
#pragma once

extern const struct manager_feature forwarding_manager;
