#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/slice.h"
#include "smd/io/config_files.h"
#include "smd/io/daemon.h"
#include "smd/io/loop.h"
#include "smd/io/trial.h"

#define LAST_LINE_PATIENCE_MS 1000

/*
 * For init systems that want a daemon to detach.
 * Forks, and returns only in the child: a descriptor for background_ready, or -1 with an error. The
 * parent exits once the child is ready, or with its status, so that start-up errors reach the
 * caller.
 */
static int background_enter(struct error *error)
{
    int ends[2], status;
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    char ready;

    if (child < 0) {
        fail_with(error, "cannot go into the background: %s", strerror(errno));
        return -1;
    }
    if (child == 0) {
        close(ends[0]);
        setsid();
        return ends[1];
    }
    close(ends[1]);
    if (read(ends[0], &ready, 1) == 1)
        _exit(EXIT_SUCCESS);
    _exit(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status)
                                                                   : EXIT_FAILURE);
}

static void background_ready(int parent)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close(null);
    dprintf(parent, "\n");
    close(parent);
}

/* Privately, since it holds the keys. */
static bool create_config(const struct config *config, const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    struct stat file;

    if (out) {
        bool private = fstat(fd, &file) == 0 && (!S_ISREG(file.st_mode) || fchmod(fd, 0600) == 0);
        char *text = config_text(config);

        if (private)
            fputs(text, out);
        free(text);
        if (fclose(out) == 0 && private)
            return true;
    }
    return fail_with(error, "cannot write %s: %s", path, strerror(errno));
}

static bool serve(const struct flags *flags, struct error *error)
{
    static struct daemon daemon; /* holds the port until the process ends */
    struct start start;
    int parent = -1;

    if (!start_read(&start, &flags->request, error))
        return false;
    if (start.config->daemon && (parent = background_enter(error)) < 0) {
        config_free(start.config);
        return false;
    }

    bool started = daemon_open(&daemon, flags, &start, error);
    if (started) {
        if (parent >= 0)
            background_ready(parent);
        loop_run(&daemon);
    }
    daemon_close(&daemon);
    return started;
}

/* A trial, or --create-config. */
static bool run_once(const struct flags *flags, struct error *error)
{
    struct config *config = config_load(&flags->request, error);

    if (!config)
        return false;
    for (size_t i = 0; i < config->warnings.count; i++)
        log_warning("%s", config->warnings.lines[i]);

    bool good = flags->trial ? trial_run(config, flags->json, error)
                             : create_config(config, flags->create_config, error);
    config_free(config);
    return good;
}

static bool run(int argc, char **argv, struct error *error)
{
    struct flags flags;
    char host_name[256] = "";

    if (!flags_parse(&flags, argc, argv, error))
        return false;
    if (flags.help || flags.version) {
        if (flags.help)
            flags_print_help(stdout);
        else
            printf("smd " SMD_VERSION "\n");
        return true;
    }
    if (flags_ask_for_ports(&flags)) {
        size_t count;
        struct host_port *ports = host_ports_list(&count);
        bool one = host_ports_at_most_one(ports, count, error);

        free(ports);
        if (!one)
            return false;
    }
    if (flags.json && !flags.trial)
        return fail_with(error, "--json goes with --trial");
    gethostname(host_name, sizeof(host_name) - 1);
    if (!flags.trial) /* for which any host will do, also one that no cluster_node line names */
        flags.request.host_name = host_name;
    return flags.trial || flags.create_config ? run_once(&flags, error) : serve(&flags, error);
}

int main(int argc, char **argv)
{
    struct error error;

    fault_stay_dead();
    slice_tune_heap();
    if (run(argc, argv, &error))
        return EXIT_SUCCESS;
    /* A stalled log must not keep a failed start from ending, and so from being tried again. */
    if (error.text[0] &&
        poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, LAST_LINE_PATIENCE_MS) > 0)
        log_error("smd: %s", error.text);
    return EXIT_FAILURE;
}
