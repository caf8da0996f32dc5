#include "smd/io/peers.h"

#include <errno.h>
#include <unistd.h>

#include "smd/features/lids/import.h"
#include "smd/manager/node_keys.h"

static void on_peer_message(void *context, usec_t now, struct bytes message)
{
    manager_on_peer_message(((struct daemon *)context)->manager, now, message);
}

static void on_link(void *context, usec_t now, const char *peer, enum link_event event)
{
    struct daemon *daemon = context;

    if (event == LINK_UP)
        waiting_lids_send(daemon->control, peer);
    manager_on_link(daemon->manager, now, peer, event);
}

bool peers_find_own_address(const struct config *config, struct address *address,
                            struct error *error)
{
    const struct endpoint *own = &config_own_node(config)->address;
    int code = address_resolve(own->host, own->port, AF_UNSPEC, address);

    return !code || fail_with(error, "cannot find the address of this node, %s: %s", own->host,
                              gai_strerror(code));
}

void peers_set(struct transport *transport, const struct config *config)
{
    const struct cluster_node *own = config_own_node(config);
    struct transport_node peers[CLUSTER_NODES_MAX];
    size_t count = 0;

    for (size_t i = 0; i < config->cluster_node.count; i++) {
        const struct cluster_node *node = &config->cluster_node.list[i];

        if (node != own)
            peers[count++] =
                (struct transport_node){node->name, node->address.host, node->address.port};
    }
    transport_set_peers(transport, peers, count);
}

bool peers_listen(struct daemon *daemon, const struct address *address,
                  const struct cluster_key *key, struct error *error)
{
    struct transport_env env = {
        .lookups = worker_runner(daemon->workers[WORKER_NAMES]),
        .context = daemon,
        .on_message = on_peer_message,
        .on_link = on_link,
    };

    daemon->transport = transport_new(address, key, &env, error);
    if (daemon->transport)
        peers_set(daemon->transport, daemon_config(daemon));
    return daemon->transport != NULL;
}

bool peers_could_listen(const struct config *config, struct error *error)
{
    struct address address;

    if (!peers_find_own_address(config, &address, error))
        return false;

    int fd = address_listen(&address), cause = errno;
    if (fd < 0)
        return fail_with(error, "cannot listen for the cluster at %s: %s",
                         address_text(&address).text, strerror(cause));
    close(fd);
    return true;
}
