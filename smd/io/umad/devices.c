#include "smd/io/umad/devices.h"

#include <endian.h>
#include <infiniband/umad.h>
#include <stdio.h>

#include "smd/ib/attributes.h"

#define CAPABILITY_SM_DISABLED (UINT32_C(1) << 10)

static struct host_port describe(const umad_port_t *port)
{
    struct host_port result = {
        .number = (uint8_t)port->portnum,
        .guid = be64toh(port->port_guid),
        /* libibumad says "IB" where the kernel is too old to say. */
        .infiniband =
            strcmp(port->link_layer, "InfiniBand") == 0 || strcmp(port->link_layer, "IB") == 0,
        .sm_disabled = be32toh(port->capmask) & CAPABILITY_SM_DISABLED,
        .link_up = port->phys_state == PHYSICAL_LINK_UP,
    };

    snprintf(result.device, sizeof(result.device), "%s", port->ca_name);
    return result;
}

static int by_name(const void *left, const void *right)
{
    const struct host_port *a = left, *b = right;
    int order = strverscmp(a->device, b->device);

    return order ? order : a->number - b->number;
}

struct host_port *host_ports_list(size_t *count)
{
    struct umad_device_node *devices = umad_get_ca_device_list();
    struct host_port *ports = NULL;
    size_t capacity = 0;

    *count = 0;
    for (const struct umad_device_node *device = devices; device; device = device->next) {
        umad_ca_t adapter;

        if (umad_get_ca(device->ca_name, &adapter) < 0)
            continue;
        for (size_t i = 0; i < UMAD_CA_MAX_PORTS; i++) {
            if (!adapter.ports[i])
                continue;
            ports = grow(ports, &capacity, *count + 1, sizeof(*ports));
            ports[(*count)++] = describe(adapter.ports[i]);
        }
        umad_release_ca(&adapter);
    }
    umad_free_ca_device_list(devices);
    if (ports)
        qsort(ports, *count, sizeof(*ports), by_name);
    return ports;
}

/* libibumad would read the port's whole P_Key table as well. */
bool host_port_has_link(const struct host_port *port)
{
    char *path = xasprintf(SYS_INFINIBAND "/%s/ports/%u/phys_state", port->device, port->number);
    FILE *file = fopen(path, "re");
    bool has_link = file && fgetc(file) == '0' + PHYSICAL_LINK_UP;

    if (file)
        fclose(file);
    free(path);
    return has_link;
}
