/*
 * Preloaded into ibsim itself. It counts the SMPs that clients send, in the file IBSIM_COUNTERS;
 * makes adapters support ClientReregister, as real ones do; and drops what a frozen client does
 * not read, where ibsim would spin until it thaws. With IBSIM_VPORTS set, each adapter shows one
 * virtual port that is running, and that no Set changes. A link that is told to train again stays
 * up.
 *
 * ibsim has room for ten clients, so one may speak for many hosts: an SA request whose modifier is
 * AS_IF_FROM and a LID arrives as if from that LID, and its answer still finds the client.
 */
#include "tests/tools/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define PORT_INFO 0x15
#define AT_CAPABILITIES (AT_SMP_DATA + 20)
#define AT_PHYSICAL_STATE (AT_SMP_DATA + 33) /* its high four bits */
#define POLLING 2
#define AT_REREGISTER (AT_SMP_DATA + 51)
#define REREGISTER 0x80
#define CAPABILITY_CHANGE_TRAP (1U << 22) /* in ibsim, only adapters have it */
#define CAPABILITY_REREGISTER (1U << 25)
#define CAPABILITY_SECOND_MASK (1U << 15)
#define AT_CAPABILITIES2 (AT_SMP_DATA + 60)
#define CAPABILITY2_VIRTUALIZATION 0x04

#define NODE_INFO 0x11
#define AT_SPARE 18 /* two reserved bytes of the header, which ibsim returns as they are */
#define VPORT_GUID_BIT 0x80

#define AT_MODIFIER 20
#define AS_IF_FROM 0x7a5f

/* A client that runs, but reads nothing for this long, is blocked on writing to ibsim. */
#define PATIENCE_MS 1000

/* What ibsim and its clients exchange. */
struct packet {
    uint32_t dlid, slid; /* big-endian, of 16 bits */
    uint32_t queue_pairs[2];
    uint32_t status;
    uint64_t length;
    uint8_t mad[MAD_BYTES];
};

/* Indexed by the low byte of the attribute's ID. The harness reads this layout. */
static struct counters {
    int64_t gets[256];
    int64_t sets[256];
    int64_t last_set_ns[256];
    int64_t reregistrations;
    int64_t last_reregistration_ns;
    int64_t total, total_at_last_set, total_at_last_reregistration; /* of Gets and Sets */
} * counters;

__attribute__((constructor)) static void map_counters(void)
{
    const char *path = getenv("IBSIM_COUNTERS");
    int fd = path ? open(path, O_RDWR | O_CREAT, 0600) : -1;
    counters = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, sizeof *counters) == 0)
        counters = mmap(NULL, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (counters == MAP_FAILED) {
        perror("IBSIM_COUNTERS");
        exit(EXIT_FAILURE);
    }
    close(fd);
}

static void count(const uint8_t *smp)
{
    uint8_t attribute = smp[AT_ATTRIBUTE + 1];
    counters->total += smp[AT_METHOD] == METHOD_GET || smp[AT_METHOD] == METHOD_SET;
    if (smp[AT_METHOD] == METHOD_GET)
        counters->gets[attribute]++;
    if (smp[AT_METHOD] != METHOD_SET)
        return;
    counters->sets[attribute]++;
    counters->last_set_ns[attribute] = now_ns();
    counters->total_at_last_set = counters->total;
    if (attribute == PORT_INFO && (smp[AT_REREGISTER] & REREGISTER)) {
        counters->reregistrations++;
        counters->total_at_last_reregistration = counters->total;
        counters->last_reregistration_ns = counters->last_set_ns[attribute];
    }
}

/* ibsim would leave the port polling for good. */
static void ignore_retraining(uint8_t *smp)
{
    if (smp[AT_METHOD] == METHOD_SET && get16(smp + AT_ATTRIBUTE) == PORT_INFO &&
        smp[AT_PHYSICAL_STATE] >> 4 == POLLING)
        smp[AT_PHYSICAL_STATE] &= 0x0f;
}

/* ibsim ignores the attributes of virtual ports, so it is asked for NodeInfo in their place. */
static void disguise_vport_request(uint8_t *smp)
{
    if (!getenv("IBSIM_VPORTS") || get16(smp + AT_ATTRIBUTE) >> 4 != 0xffb)
        return;
    memcpy(smp + AT_SPARE, smp + AT_ATTRIBUTE, 2);
    memcpy(smp + AT_ATTRIBUTE, (uint8_t[]){0, NODE_INFO}, 2);
    smp[AT_METHOD] = METHOD_GET;
}

static void answer_for_vport(uint8_t *smp)
{
    static const uint8_t answers[7][5] = {
        {0, 1, 0, 1, 0x80}, {0x40}, {0, 32, 1, 1}, {0x44}, "guest", {0}, {0xff, 0xff}};
    uint8_t *data = smp + AT_SMP_DATA, port_guid[8];
    unsigned attribute = get16(smp + AT_SPARE) - 0xffb0U;

    if (!is_smp(smp) || !is_response(smp) || attribute >= 7)
        return;
    memcpy(port_guid, data + 20, sizeof port_guid);
    port_guid[0] ^= get16(smp + AT_SPARE + 2) ? VPORT_GUID_BIT : 0;
    memcpy(smp + AT_ATTRIBUTE, smp + AT_SPARE, 2);
    memset(data, 0, 64);
    memcpy(data, answers[attribute], sizeof answers[attribute]);
    if (attribute == 1)
        memcpy(data + 12, port_guid, sizeof port_guid);
}

static uint32_t speaker_for[UINT16_MAX + 1];

static void arrive_as_another(struct packet *packet)
{
    uint16_t lid = htobe16(get16(packet->mad + AT_MODIFIER + 2));

    if (packet->mad[AT_CLASS] != CLASS_SA || is_response(packet->mad) ||
        get16(packet->mad + AT_MODIFIER) != AS_IF_FROM)
        return;
    put32(packet->mad + AT_MODIFIER, 0);
    speaker_for[lid] = packet->slid;
    packet->slid = lid;
}

static void return_to_speaker(struct packet *packet)
{
    uint32_t speaker = speaker_for[(uint16_t)packet->dlid];

    if (speaker && packet->mad[AT_CLASS] == CLASS_SA && is_response(packet->mad))
        packet->dlid = speaker;
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
    ssize_t size = syscall(SYS_read, fd, buf, nbytes);
    uint8_t *mad = (uint8_t *)buf + offsetof(struct packet, mad);
    if (size == sizeof(struct packet) && is_smp(mad)) {
        count(mad);
        ignore_retraining(mad);
        disguise_vport_request(mad);
    } else if (size == sizeof(struct packet)) {
        return_to_speaker(buf);
    }
    return size;
}

static void advertise(uint8_t *mad)
{
    if (!is_smp(mad) || !is_response(mad) || get16(mad + AT_ATTRIBUTE) != PORT_INFO)
        return;
    uint32_t capabilities = get32(mad + AT_CAPABILITIES);
    if (!(capabilities & CAPABILITY_CHANGE_TRAP))
        return;
    if (getenv("IBSIM_VPORTS")) {
        capabilities |= CAPABILITY_SECOND_MASK;
        mad[AT_CAPABILITIES2 + 1] |= CAPABILITY2_VIRTUALIZATION;
    }
    put32(mad + AT_CAPABILITIES, capabilities | CAPABILITY_REREGISTER);
}

/* A client's socket has an abstract name that ends in ":in" and its process ID. */
static bool peer_is_stopped(int fd)
{
    struct sockaddr_un peer = {0};
    socklen_t size = sizeof peer - 1;
    if (getpeername(fd, (struct sockaddr *)&peer, &size) != 0)
        return false;
    const char *suffix = strrchr(peer.sun_path + 1, ':');
    if (!suffix)
        return false;
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%s/stat", suffix + strlen(":in"));
    FILE *stat = fopen(path, "r");
    if (!stat)
        return false;
    bool stopped = fscanf(stat, "%*d (%*[^)]) %c", &state) == 1 && state == 'T';
    fclose(stat);
    return stopped;
}

static bool wait_for_room(int fd)
{
    struct pollfd client = {.fd = fd, .events = POLLOUT};
    for (int waited = 0; waited < PATIENCE_MS && !peer_is_stopped(fd); waited += 10) {
        if (poll(&client, 1, 10) == 1)
            return true;
    }
    return false;
}

ssize_t write(int fd, const void *buf, size_t n)
{
    struct packet packet;
    if (n != sizeof packet || fd <= STDERR_FILENO)
        return syscall(SYS_write, fd, buf, n);
    memcpy(&packet, buf, n);
    advertise(packet.mad);
    arrive_as_another(&packet);
    answer_for_vport(packet.mad);
    ssize_t written;
    while ((written = syscall(SYS_write, fd, &packet, n)) < 0 && errno == EAGAIN) {
        if (!wait_for_room(fd))
            return (ssize_t)n;
    }
    return written;
}
