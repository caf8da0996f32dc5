#include "smd/io/transport/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#define Z85_LENGTH 40
#define FILE_SIZE_MAX 1024
#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool cluster_key_generate(const char *path, struct error *error)
{
    char public_text[Z85_LENGTH + 1], secret_text[Z85_LENGTH + 1];

    if (zmq_curve_keypair(public_text, secret_text) < 0)
        return fail_with(error, "cannot make a key: this ZeroMQ was built without CURVE");

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_with(error, "cannot create %s: %s", path, strerror(errno));

    bool written = dprintf(fd, "%s\n", secret_text) == Z85_LENGTH + 1 && fsync(fd) == 0;
    if (!written) {
        fail_with(error, "cannot write %s: %s", path, strerror(errno));
        unlink(path);
    }
    close(fd);
    return written;
}

static bool parse_pair(const char *text, struct key_pair *pair)
{
    char public_text[Z85_LENGTH + 1];

    return strlen(text) == Z85_LENGTH && zmq_z85_decode(pair->secret_half, text) &&
           zmq_curve_public(public_text, text) == 0 &&
           zmq_z85_decode(pair->public_half, public_text);
}

static bool parse(char *text, struct cluster_key *key)
{
    char *rest;

    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    *key = (struct cluster_key){0};
    for (char *word = strtok_r(text, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest))
        if (key->count == CLUSTER_KEY_PAIRS_MAX || !parse_pair(word, &key->pairs[key->count++]))
            return false;
    return key->count > 0;
}

bool cluster_key_load(const char *path, struct cluster_key *key, struct error *error)
{
    char text[FILE_SIZE_MAX + 1] = "";
    struct stat status;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool was_read = fd >= 0 && fstat(fd, &status) == 0 && read(fd, text, FILE_SIZE_MAX) >= 0;
    int cause = errno;

    if (fd >= 0)
        close(fd);
    if (!was_read)
        return fail_with(error, "cannot read the cluster key %s: %s%s", path, strerror(cause),
                         cause == ENOENT ? "; copy it from another node, or make the first with "
                                           "`smctl keygen`"
                                         : "");
    if (status.st_mode & (S_IROTH | S_IWOTH))
        return fail_with(error, "the cluster key %s is open to every user; run chmod 600 on it",
                         path);
    return parse(text, key) ||
           fail_with(error, "%s is not a key from `smctl keygen`, nor two of them", path);
}
