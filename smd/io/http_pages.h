/* What the node serves over HTTP. */
#pragma once

#include "smd/io/http_server.h"

/* The context is the daemon. */
http_handler http_pages_serve;
