/* TCP addresses of either family. */
#pragma once

#include <netdb.h>
#include <sys/socket.h>

#include "base/base.h"

struct address {
    struct sockaddr_storage storage;
    socklen_t size; /* 0: not known */
};

struct address_text {
    char text[NI_MAXHOST + 8];
};

/* May block. `family` may be AF_UNSPEC. Returns 0, or a code for gai_strerror. */
int address_resolve(const char *host, uint16_t port, int family, struct address *address);

/* Never blocks. False if `host` is a name. */
bool address_parse(const char *host, uint16_t port, int family, struct address *address);

/* Returns a listening socket that does not block, or -1 with errno. */
int address_listen(const struct address *address);

/* "10.0.0.1:7000" or "[::1]:7000". */
struct address_text address_text(const struct address *address);
struct address address_without_port(const struct address *address);
bool address_same_host(const struct address *a, const struct address *b);
bool address_is_loopback(const struct address *address);

enum medium {
    MEDIUM_ETHERNET, /* or a loopback address */
    MEDIUM_OTHER,    /* IPoIB, or a tunnel or the like, which may run over it */
    MEDIUM_UNKNOWN,  /* for now */
};

/* Of one of this host's addresses. The first may block. */
struct ifaddrs;
enum medium address_medium(const struct address *address);
enum medium address_medium_among(const struct ifaddrs *list, const struct address *address);
