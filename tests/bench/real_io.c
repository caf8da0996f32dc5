#include "tests/bench/real_io.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "smd/io/transport/transport.h"
#include "smd/io/worker.h"
#include "store/store.h"
#include "tests/support/folder.h"

/* The model's clock falls behind, and does not leap, when this process stalls for longer. */
#define LEAP_MAX (20 * MSEC)

struct node_io {
    struct job write; /* there is one at a time */
    struct batch *batch;
    bool written;
    struct error error;
    uint64_t syncs;

    struct machine *machine;
    char *directory;
    struct store *store;
    struct worker *worker;
    struct transport *transport;
};

static struct {
    char folder[32];
    int wake;
    unsigned links_up;
    usec_t last_turn;
    struct node_io nodes[NODES];
} real = {.folder = "bench-stores-XXXXXX"};

static void run_write(struct job *job)
{
    struct node_io *node = (struct node_io *)job;

    node->written = store_write(node->store, node->batch, &node->error);
    batch_free(node->batch);
}

static void finish_write(struct job *job)
{
    struct node_io *node = (struct node_io *)job;

    require(node->written, node->error.text);
    node->syncs++;
    manager_on_written(machine_enter(node->machine), machine_now(node->machine), NULL);
}

static void start_write(void *machine, struct batch *batch)
{
    struct node_io *node = &real.nodes[((struct machine *)machine)->index];

    node->write = (struct job){run_write, finish_write};
    node->batch = batch;
    worker_start(node->worker, &node->write);
}

static void send_to_peer(void *machine, const char *peer, struct bytes message)
{
    transport_send(real.nodes[((struct machine *)machine)->index].transport, peer, message);
}

void real_io_adapt(struct machine *machine UNUSED, struct manager_io *io)
{
    io->write = start_write;
    io->send_to_peer = send_to_peer;
}

static void on_message(void *machine, usec_t now UNUSED, struct bytes message)
{
    manager_on_peer_message(machine_enter(machine), machine_now(machine), 0, message);
}

/* The managers hear of their links from the testbed, once all of these are up. */
static void on_link(void *machine UNUSED, usec_t now UNUSED, const char *peer UNUSED,
                    enum link_event event)
{
    require(event != LINK_CLOSED && event != LINK_DENIED, "a connection between nodes failed");
    real.links_up += event == LINK_UP;
}

static void serve(usec_t patience)
{
    struct pollfd polled[NODES + 1] = {[NODES] = {.fd = real.wake, .events = POLLIN}};
    eventfd_t count;

    for (size_t i = 0; i < NODES; i++)
        polled[i] = (struct pollfd){.fd = transport_fd(real.nodes[i].transport), .events = POLLIN};
    ppoll(polled, COUNT_OF(polled), &(struct timespec){0, patience * 1000}, NULL);
    if (polled[NODES].revents)
        eventfd_read(real.wake, &count);
    for (size_t i = 0; i < NODES; i++) {
        worker_collect(real.nodes[i].worker);
        transport_step(real.nodes[i].transport, clock_now(), polled[i].revents);
    }
}

static void advance(struct bench *bench)
{
    usec_t due = fake_clock_next(&bench->bed->model->clock) - testbed_now(bench->bed);
    usec_t wait = MIN(due, MSEC) - (clock_now() - real.last_turn);

    serve(MAX(wait, 0));

    usec_t now = clock_now(), passed = now - real.last_turn;
    real.last_turn = now;
    bench_run_for(bench, MIN(passed, LEAP_MAX));
}

static uint16_t free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    require(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
                getsockname(fd, (struct sockaddr *)&address, &size) == 0,
            "no port is free on loopback");
    close(fd);
    return ntohs(address.sin_port);
}

static struct cluster_key make_key(void)
{
    char *path = xasprintf("%s/key", real.folder);
    struct cluster_key key;
    struct error error;

    require(cluster_key_generate(path, &error) && cluster_key_load(path, &key, &error), error.text);
    free(path);
    return key;
}

static void connect_nodes(void)
{
    struct transport_node addresses[NODES];
    struct cluster_key key = make_key();
    struct error error;

    for (size_t i = 0; i < NODES; i++) {
        struct node_io *node = &real.nodes[i];
        struct address own;
        struct transport_env env = {worker_runner(node->worker), node->machine, on_message,
                                    on_link};

        addresses[i] = (struct transport_node){node->machine->name, "127.0.0.1", free_port()};
        require(address_parse(addresses[i].host, addresses[i].port, AF_INET, &own), "no address");
        node->transport = transport_new(&own, &key, &env, &error);
        require(node->transport, error.text);
    }
    for (size_t i = 0; i < NODES; i++) {
        struct transport_node peers[] = {addresses[(i + 1) % NODES], addresses[(i + 2) % NODES]};

        transport_set_peers(real.nodes[i].transport, peers, COUNT_OF(peers));
    }
    for (usec_t limit = clock_now() + 60 * SECOND; real.links_up < NODES * (NODES - 1); serve(MSEC))
        require(clock_now() < limit, "the nodes did not connect");
}

static void remove_stores(void)
{
    remove_folder(real.folder);
}

void real_io_open(struct bench *bench)
{
    struct error lost, error;

    require(mkdtemp(real.folder), "cannot make a folder in the working directory");
    for (size_t i = 0; i < NODES; i++) {
        struct node_io *node = &real.nodes[i];

        node->machine = &bench->bed->machines[i];
        node->directory = xasprintf("%s/%s", real.folder, node->machine->name);
        node->store = store_open(node->directory, records_newest_format(), &lost, &error);
        require(node->store, error.text);
    }
    atexit(remove_stores);
    real.wake = eventfd(0, EFD_NONBLOCK);
    for (size_t i = 0; i < NODES; i++) {
        real.nodes[i].worker = worker_new("disk", real.wake, &error);
        require(real.nodes[i].worker, error.text);
    }
    connect_nodes();
    real.last_turn = clock_now();
    bench->advance = advance;
}

uint64_t real_io_syncs(const struct machine *machine)
{
    return real.nodes[machine->index].syncs;
}

static void finish_writes(struct node_io *node)
{
    while (!worker_is_idle(node->worker))
        serve(MSEC);
}

struct tally {
    uint8_t table;
    size_t count;
};

static bool count_record(void *context, struct bytes key, struct bytes value UNUSED)
{
    struct tally *tally = context;

    tally->count += key.data[0] == tally->table;
    return true;
}

size_t real_io_stored(const struct machine *machine, uint8_t table)
{
    struct node_io *node = &real.nodes[machine->index];
    struct tally tally = {table, 0};
    struct error error;

    finish_writes(node);
    require(store_visit(node->store, count_record, &tally, &error), error.text);
    return tally.count;
}

void real_io_close(void)
{
    for (size_t i = 0; i < NODES; i++)
        finish_writes(&real.nodes[i]);
    for (size_t i = 0; i < NODES; i++) {
        transport_free(real.nodes[i].transport);
        store_close(real.nodes[i].store);
        free(real.nodes[i].directory);
    }
    close(real.wake);
}
