#include "smd/io/local_port.h"

#include "smd/core/cluster.h"

void local_port_adopt(struct daemon *daemon, struct sm_port *port)
{
    const struct host_port *identity = sm_port_identity(port);

    daemon->port = port;
    daemon->port_guid = identity->guid;
    log_info("smd " SMD_VERSION " is node %s, on %s port %u (" GUID_FORMAT ")",
             daemon->config->node_name, identity->device, identity->number, identity->guid);
    manager_set_port(daemon->manager, &(struct local_port){identity->guid, identity->number}, NULL);
}

/* Without a memo, as after an upgrade, the cluster's own record of this node's port serves. */
static struct port_memory recall_port(const struct daemon *daemon)
{
    const struct config *config = daemon->config;
    struct bytes text = memo_read(config->state_dir, MEMO_PORT);
    struct port_memory memory = port_memory_parse(text.data ? (const char *)text.data : "");

    bytes_free(text);
    if (!memory.guid)
        memory.guid = cluster_port_of(manager_fabric(daemon->manager), config->node_name);
    return memory;
}

void local_port_remember(struct daemon *daemon, const struct host_port *others, size_t count)
{
    port_memory_note(&daemon->port_memory, sm_port_identity(daemon->port), others, count);
    memos_write(&daemon->memos, MEMO_PORT, text_as_bytes(port_memory_text(&daemon->port_memory)));
}

static bool has_port(const struct host_port *ports, size_t count, uint64_t guid)
{
    for (size_t i = 0; guid && i < count; i++)
        if (ports[i].guid == guid)
            return true;
    return false;
}

/* Of two ports, the one last used stays in use: the other may have been cabled elsewhere since. */
bool local_port_open(struct daemon *daemon, struct error *error)
{
    const struct config *config = daemon->config;
    struct port_guids guids = config->guid;

    daemon->port_memory = recall_port(daemon);
    if (guids.spare && guids.spare == daemon->port_memory.guid)
        guids = (struct port_guids){guids.spare, guids.first};
    daemon->port_guid = guids.first;
    daemon->spare_guid = guids.spare;

    struct port_wish wish = {guids.first, config->device, config->port, &daemon->port_memory};
    struct sm_port *port = sm_port_open(&wish, PORT_TO_MANAGE, daemon->wake, error);
    size_t count;
    struct host_port *ports = host_ports_list(&count);
    bool has_only_spare =
        !has_port(ports, count, guids.first) && has_port(ports, count, guids.spare);

    if (port) {
        local_port_adopt(daemon, port);
        local_port_remember(daemon, ports, count);
    } else if (has_only_spare) {
        manager_set_port(daemon->manager, NULL, error->text);
    }
    free(ports);
    return port || has_only_spare;
}

struct closing {
    struct job job;
    struct sm_port *port;
};

static void run_closing(struct job *job)
{
    sm_port_close(((struct closing *)job)->port);
}

static void finish_closing(struct job *job)
{
    free(job);
}

void local_port_retire(const struct daemon *daemon, struct sm_port *port)
{
    struct closing closing = {{run_closing, finish_closing}, port};

    if (port)
        worker_start(daemon->workers[WORKER_CLOSING], xmemdup(&closing, sizeof(closing)));
}

struct delivery {
    const struct daemon *daemon;
    usec_t now;
};

static void deliver(void *context, const struct mad_in *mad)
{
    const struct delivery *delivery = context;

    ACTIVITY("receiving a MAD", .attribute = (uint16_t)ib_get(mad->data, MAD_ATTRIBUTE),
             .lid = mad->from.lid);
    manager_on_mad(delivery->daemon->manager, delivery->now, mad);
}

usec_t local_port_step(struct daemon *daemon, usec_t now)
{
    struct error why;

    if (!daemon->port)
        return NEVER;
    if (sm_port_has_failed(daemon->port, &why)) {
        manager_set_port(daemon->manager, NULL, why.text);
        daemon->lost_port = daemon->port;
        daemon->port = NULL;
        return now;
    }
    return sm_port_deliver(daemon->port, deliver, &(struct delivery){daemon, now}) ? now : NEVER;
}
