/* The API's keys. Each node has its own. */
#pragma once

#include "smd/config/config.h"

struct api_settings {
    struct endpoint api_listen;
    char *api_certificate_file;
    char *api_key_file;
};

static inline const struct api_settings *api_settings(const struct config *config)
{
    return config->settings[FEATURE_API];
}
