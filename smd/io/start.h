/*
 * What the daemon starts on. A bad file must not leave a fabric without a manager, so a node that
 * has a stored policy starts all the same, with the node keys that it last took up.
 */
#pragma once

#include "smd/config/config.h"
#include "smd/core/fabric.h"

struct start {
    struct config *config;
    struct error fault; /* why the files are refused; empty if they are not */
    bool guessed;       /* the node keys are from a bad or blank file, with none to recall */
};

/* On success the caller frees the configuration. */
bool start_read(struct start *start, const struct config_request *request, struct error *error);

/* Whether the node may go on, now that its store is loaded. */
bool start_suits(const struct start *start, const struct fabric *fabric, struct error *error);

/* MEMO_CONFIG, for the caller to free. */
struct bytes start_memo_of(const struct config *config);
