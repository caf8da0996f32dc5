#include "smd/io/spare_port.h"

#include "smd/features/spare/port.h"
#include "smd/io/local_port.h"

static void send_mad(void *port, const struct mad_address *to, const uint8_t *mad, size_t size,
                     unsigned timeout_ms)
{
    sm_port_send(port, to, mad, size, timeout_ms);
}

void spare_port_adopt(struct daemon *daemon, struct sm_port *port)
{
    struct local_port identity = {daemon->spare_guid, port ? sm_port_identity(port)->number : 0};

    spare_set_port(daemon->manager, identity, port ? &(struct mad_sender){port, send_mad} : NULL);
    spare_set_link(daemon->manager, port && sm_port_identity(port)->link_up);
    local_port_retire(daemon, daemon->spare);
    daemon->spare = port;
}

void spare_port_move(struct daemon *daemon, struct sm_port *port)
{
    log_notice("moving to the spare port " GUID_FORMAT ", because port " GUID_FORMAT
               " has failed or is cut off",
               daemon->spare_guid, daemon->port_guid);
    local_port_retire(daemon, daemon->port);
    local_port_retire(daemon, daemon->lost_port);
    daemon->lost_port = NULL;
    daemon->spare_guid = daemon->port_guid;
    spare_port_adopt(daemon, NULL);
    local_port_adopt(daemon, port);
    local_port_remember(daemon, NULL, 0);
}

static void deliver(void *manager, const struct mad_in *mad)
{
    spare_on_mad(manager, clock_now(), mad);
}

usec_t spare_port_step(struct daemon *daemon, usec_t now)
{
    struct error why;

    if (!daemon->spare)
        return NEVER;
    if (!sm_port_has_failed(daemon->spare, &why))
        return sm_port_deliver(daemon->spare, deliver, daemon->manager) ? now : NEVER;
    log_warning("the spare port is lost: %s", why.text);
    spare_port_adopt(daemon, NULL);
    return now;
}
