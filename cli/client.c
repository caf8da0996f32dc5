#include "cli/client.h"

#include <endian.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/message.h"
#include "proto/control.pb-c.h"

/* A daemon that is at work on a command says so every second. */
#define SILENCE_MAX_S 5
#define REPLY_SIZE_MAX ((size_t)64 << 20)

static int connect_to(const char *path)
{
    const struct timeval patience = {.tv_sec = SILENCE_MAX_S};
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;

    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

bool client_finds_daemon(const struct cli *cli)
{
    int fd = connect_to(cli->socket);

    if (fd < 0)
        return errno != ENOENT && errno != ECONNREFUSED;
    close(fd);
    return true;
}

static bool send_all(int fd, const void *data, size_t size)
{
    for (ssize_t done = 0; size; data = (const char *)data + done, size -= (size_t)done)
        if ((done = TEMP_FAILURE_RETRY(send(fd, data, size, MSG_NOSIGNAL))) < 0)
            return false;
    return true;
}

static bool receive_all(int fd, void *data, size_t size)
{
    errno = ECONNRESET;
    for (ssize_t done = 0; size; data = (char *)data + done, size -= (size_t)done)
        if ((done = TEMP_FAILURE_RETRY(recv(fd, data, size, 0))) <= 0)
            return false;
    return true;
}

static bool send_request(const struct cli *cli, int fd, const char *command, char *arguments)
{
    Control__Request request = CONTROL__REQUEST__INIT;

    request.command = (char *)command;
    request.arguments = arguments;
    request.has_version = cli->version != 0;
    request.version = cli->version;
    request.has_attachment = cli->attachment.size > 0;
    request.attachment = to_wire(cli->attachment);

    struct bytes packed = message_pack(&request.base);
    uint32_t header = htobe32((uint32_t)packed.size);
    bool sent = send_all(fd, &header, sizeof(header)) && send_all(fd, packed.data, packed.size);
    bytes_free(packed);
    return sent;
}

/* NULL, with errno, if there is none. */
static Control__Reply *receive_reply(int fd)
{
    Control__Reply *reply = NULL;
    uint32_t size;

    if (!receive_all(fd, &size, sizeof(size)))
        return NULL;
    size = be32toh(size);
    errno = EPROTO;
    if (size > REPLY_SIZE_MAX)
        return NULL;

    uint8_t *data = xcalloc(size + 1, 1);
    if (receive_all(fd, data, size) && !(reply = control__reply__unpack(NULL, size, data)))
        errno = EPROTO;
    free(data);
    return reply;
}

static void lose_daemon(struct cli *cli, int cause)
{
    if (cause == ENOENT || cause == ECONNREFUSED)
        cli_fail(cli, "smd is not running: nothing listens at %s", cli->socket);
    else if (cause == EACCES)
        cli_fail(cli, "only the owner and group of %s may use it; try sudo", cli->socket);
    else if (cause == ECONNRESET || cause == EPIPE)
        cli_fail(cli, "smd at %s hung up; the command may or may not have taken effect",
                 cli->socket);
    else if (cause == EAGAIN)
        cli_fail(cli, "smd at %s has not answered for %d s", cli->socket, SILENCE_MAX_S);
    else
        cli_fail(cli, "cannot talk to smd at %s: %s", cli->socket, strerror(cause));
    cli->failure = EXIT_NO_DAEMON;
}

/* Returns whether the result is whole. */
static bool collect(struct cli *cli, int fd, json_t *result)
{
    Control__Reply__Kind kind;

    do {
        Control__Reply *reply = receive_reply(fd);

        if (!reply) {
            lose_daemon(cli, errno);
            return false;
        }
        kind = reply->kind;
        if (reply->attachment.len && !cli->received.data)
            cli->received = take_from_wire(&reply->attachment);
        if (kind == CONTROL__REPLY__KIND__FAILED) {
            cli_fail(cli, "%s", reply->text);
        } else if (kind == CONTROL__REPLY__KIND__PROGRESS) {
            cli_progress(cli, reply->text);
        } else if (kind == CONTROL__REPLY__KIND__WARNING) {
            if (!cli->quiet)
                log_warning("smctl: %s", reply->text);
        } else if ((kind == CONTROL__REPLY__KIND__PART || kind == CONTROL__REPLY__KIND__DONE) &&
                   !result_add_part(result, reply->text)) {
            lose_daemon(cli, EPROTO);
            kind = CONTROL__REPLY__KIND__FAILED;
        }
        control__reply__free_unpacked(reply, NULL);
    } while (kind != CONTROL__REPLY__KIND__DONE && kind != CONTROL__REPLY__KIND__FAILED);
    return kind == CONTROL__REPLY__KIND__DONE;
}

json_t *client_ask(struct cli *cli, const char *command, const json_t *arguments)
{
    char *text = arguments ? json_dumps(arguments, JSON_COMPACT) : NULL;

    if (arguments && !text) {
        cli_fail(cli, "an argument is not valid UTF-8");
        return NULL;
    }

    json_t *result = json_object();
    int fd = connect_to(cli->socket);
    bool sent = fd >= 0 && send_request(cli, fd, command, text);
    if (!sent)
        lose_daemon(cli, errno);
    if (!sent || !collect(cli, fd, result)) {
        json_decref(result);
        result = NULL;
    }
    if (fd >= 0)
        close(fd);
    free(text);
    return result;
}
