#include "smd/io/transport/address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <unistd.h>

static int look_up(const char *host, uint16_t port, int family, int flags, struct address *address)
{
    struct addrinfo hints = {.ai_flags = flags, .ai_family = family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    char service[8];

    snprintf(service, sizeof(service), "%u", port);
    int code = getaddrinfo(host, service, &hints, &found);
    if (code)
        return code;
    memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
    address->size = found->ai_addrlen;
    freeaddrinfo(found);
    return 0;
}

int address_resolve(const char *host, uint16_t port, int family, struct address *address)
{
    return look_up(host, port, family, 0, address);
}

bool address_parse(const char *host, uint16_t port, int family, struct address *address)
{
    return look_up(host, port, family, AI_NUMERICHOST, address) == 0;
}

int address_listen(const struct address *address)
{
    int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, (const struct sockaddr *)&address->storage, address->size) == 0 &&
                   listen(fd, SOMAXCONN) == 0))
        return fd;

    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

struct address_text address_text(const struct address *address)
{
    char host[NI_MAXHOST] = "", service[8] = "";
    struct address_text result;

    getnameinfo((const struct sockaddr *)&address->storage, address->size, host, sizeof(host),
                service, sizeof(service), NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(result.text, sizeof(result.text),
             address->storage.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, service);
    return result;
}

struct address address_without_port(const struct address *address)
{
    struct address result = *address;
    size_t offset = offsetof(struct sockaddr_in, sin_port);

    static_assert(offsetof(struct sockaddr_in, sin_port) ==
                      offsetof(struct sockaddr_in6, sin6_port),
                  "both families keep the port in one place");
    memset((char *)&result.storage + offset, 0, sizeof(in_port_t));
    return result;
}

bool address_same_host(const struct address *a, const struct address *b)
{
    const struct sockaddr_in *four[] = {(const void *)&a->storage, (const void *)&b->storage};
    const struct sockaddr_in6 *six[] = {(const void *)&a->storage, (const void *)&b->storage};

    if (a->storage.ss_family != b->storage.ss_family)
        return false;
    if (a->storage.ss_family == AF_INET6)
        return IN6_ARE_ADDR_EQUAL(&six[0]->sin6_addr, &six[1]->sin6_addr);
    return four[0]->sin_addr.s_addr == four[1]->sin_addr.s_addr;
}

bool address_is_loopback(const struct address *address)
{
    const struct sockaddr_in *four = (const void *)&address->storage;
    const struct sockaddr_in6 *six = (const void *)&address->storage;

    if (address->storage.ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&six->sin6_addr);
    return ntohl(four->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static const char *interface_with(const struct ifaddrs *list, const struct address *address)
{
    for (const struct ifaddrs *each = list; each; each = each->ifa_next) {
        struct address held = {0};

        if (!each->ifa_addr || each->ifa_addr->sa_family != address->storage.ss_family)
            continue;
        memcpy(&held.storage, each->ifa_addr, address->size);
        if (address_same_host(&held, address))
            return each->ifa_name;
    }
    return NULL;
}

/*
 * A bond or a child of IPoIB interfaces has their type, but a bond has Ethernet's until it has a
 * member. No bridge or VLAN takes IPoIB. An alias, such as ib0:1, has no entry of its own.
 */
enum medium address_medium_among(const struct ifaddrs *list, const struct address *address)
{
    const char *name = interface_with(list, address);

    if (!name)
        return MEDIUM_UNKNOWN;

    size_t length = strcspn(name, ":");
    for (const struct ifaddrs *each = list; each; each = each->ifa_next) {
        const struct sockaddr_ll *link = (const void *)each->ifa_addr;

        if (link && link->sll_family == AF_PACKET && link->sll_hatype == ARPHRD_ETHER &&
            strlen(each->ifa_name) == length && strncmp(each->ifa_name, name, length) == 0)
            return (each->ifa_flags & (IFF_MASTER | IFF_RUNNING)) == IFF_MASTER ? MEDIUM_UNKNOWN
                                                                                : MEDIUM_ETHERNET;
    }
    return MEDIUM_OTHER;
}

enum medium address_medium(const struct address *address)
{
    struct ifaddrs *list;

    if (address_is_loopback(address))
        return MEDIUM_ETHERNET;
    if (getifaddrs(&list) < 0)
        return MEDIUM_UNKNOWN;

    enum medium medium = address_medium_among(list, address);
    freeifaddrs(list);
    return medium;
}
