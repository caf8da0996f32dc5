/*
 * The API's socket, and the thread that serves it. That thread does the TLS, waits for slow
 * clients, and parses and formats. The owner sees only whole orders.
 */
#pragma once

#include "smd/control/control.h"
#include "smd/io/certificate.h"
#include "smd/io/transport/address.h"

/* What a configuration asks for, looked up and read. */
struct api_setup {
    struct address address;
    struct certificate *certificate;
};

/* `wake` is the owner's eventfd. It lasts as long as the process, and at first serves nothing. */
struct api_listener *api_listener_new(int wake);

/* Whether the configuration is yet to be taken up, or the certificate has expired. */
bool api_listener_is_stale(const struct api_listener *api, const struct config *config);

/* The two halves of taking it up. The first may block, and so runs on another thread. */
bool api_listener_prepare(const struct api_listener *api, const struct config *config,
                          struct api_setup *setup, struct error *error);
bool api_listener_take_up(struct api_listener *api, struct config *config,
                          const struct api_setup *setup, struct error *error);

/* Submits the orders that have come; see order_submit. Returns when the control next needs a step.
 */
usec_t api_listener_step(struct api_listener *api, struct control *control, usec_t now);

/* After control_free: sends what goes without waiting, and ends the thread. */
void api_listener_stop(struct api_listener *api);
