/* A server's certificate, with its key. */
#pragma once

#include <gnutls/gnutls.h>
#include <time.h>

#include "base/base.h"

struct certificate {
    char *chain, *key; /* in PEM */
    gnutls_certificate_credentials_t credentials;
    time_t expires;
    unsigned holders; /* who must share a thread */
};

/* Reads both files, and checks that they belong together. NULL, with a reason. */
struct certificate *certificate_load(const char *chain_path, const char *key_path,
                                     struct error *error);

/* It lasts until each hold, and the load, has had its certificate_free. Both pass over NULL. */
struct certificate *certificate_hold(struct certificate *certificate);
void certificate_free(struct certificate *certificate);
