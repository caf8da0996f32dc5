/* Interfaces as getifaddrs lists them: an entry for the link, and one for each address. */
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <setjmp.h>
#include <stdarg.h>

#include "smd/io/transport/address.h"

#include <cmocka.h>

static void only_ethernet_is_known_to_be_off_the_fabric(void **state UNUSED)
{
    static const struct {
        char *name, *label;
        unsigned short type;
        unsigned flags;
        enum medium medium;
    } cases[] = {
        {"eth1", "eth1", ARPHRD_ETHER, 0, MEDIUM_ETHERNET},
        {"eth1", "eth1:1", ARPHRD_ETHER, IFF_RUNNING, MEDIUM_ETHERNET},
        {"ib0", "ib0:1", ARPHRD_INFINIBAND, IFF_RUNNING, MEDIUM_OTHER},
        {"eth0.8001", "eth0.8001", ARPHRD_INFINIBAND, 0, MEDIUM_OTHER},
        {"bond0", "bond0", ARPHRD_ETHER, IFF_MASTER, MEDIUM_UNKNOWN},
        {"bond0", "bond0", ARPHRD_ETHER, IFF_MASTER | IFF_RUNNING, MEDIUM_ETHERNET},
        {"bond0", "bond0", ARPHRD_INFINIBAND, IFF_MASTER, MEDIUM_OTHER},
        {"gre1", "gre1", ARPHRD_IPGRE, IFF_RUNNING, MEDIUM_OTHER},
        {"wg0", "wg0", ARPHRD_NONE, IFF_RUNNING, MEDIUM_OTHER},
    };
    struct address own, absent;

    assert_true(address_parse("192.0.2.1", 1, AF_INET, &own));
    assert_true(address_parse("192.0.2.2", 1, AF_INET, &absent));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sockaddr_ll ethernet = {AF_PACKET, .sll_hatype = ARPHRD_ETHER};
        struct sockaddr_ll link = {AF_PACKET, .sll_hatype = cases[i].type};
        struct ifaddrs list[] = {
            {list + 1, "eth0", IFF_RUNNING, .ifa_addr = (void *)&ethernet},
            {list + 2, cases[i].name, cases[i].flags,
             .ifa_addr = cases[i].type == ARPHRD_NONE ? NULL : (void *)&link},
            {NULL, cases[i].label, cases[i].flags, .ifa_addr = (void *)&own.storage},
        };

        assert_int_equal(address_medium_among(list, &own), cases[i].medium);
        assert_int_equal(address_medium_among(list, &absent), MEDIUM_UNKNOWN);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_ethernet_is_known_to_be_off_the_fabric),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
