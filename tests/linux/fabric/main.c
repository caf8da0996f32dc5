/*
 * bed_fabric FILE: the strict model as the fabric of the guest's adapters, on the guest's clock.
 * FILE is in the form of ibnetdiscover. Each line of input is a command (commands.h), whose sender
 * waits for the line of JSON that answers it. Events and refusals are logged to standard error.
 */
#include <err.h>
#include <poll.h>
#include <stdio.h>

#include "tests/linux/fabric/cards.h"
#include "tests/linux/fabric/commands.h"
#include "tests/model/build.h"

static struct model *model;
static struct pollfd wire = {.events = POLLIN};

static void catch_up(void)
{
    usec_t now = clock_now();
    uint64_t fired = model->clock.fired;

    while (model_step(model, now))
        ;
    if (model->clock.fired != fired)
        cards_publish();
}

/* Also returns when `other` is readable, and says whether it is. */
static bool serve_beside(int other)
{
    struct pollfd watched[] = {wire, {.fd = other, .events = POLLIN}};
    usec_t next = fake_clock_next(&model->clock), now = clock_now(), wait = MAX(next - now, 0);
    struct timespec timeout = {wait / SECOND, wait % SECOND * 1000};

    if (ppoll(watched, COUNT_OF(watched), next == NEVER ? NULL : &timeout, NULL) < 0)
        err(1, "ppoll");
    do
        catch_up();
    while (cards_receive());
    return watched[1].revents;
}

void serve_once(void)
{
    serve_beside(-1);
}

/* All takes no time, since the guest's one processor already stands for every host. */
static void load(const char *path)
{
    struct error error;

    model = model_new(1);
    model->hop_time = 0;
    if (!model_load(model, path, &error))
        errx(1, "%s", error.text);
    for (size_t i = 0; i < model->node_count; i++)
        model->nodes[i]->smp_time = 0;
}

int main(int argc, char **argv)
{
    char line[256];

    if (argc != 2)
        errx(2, "usage: bed_fabric FILE");
    setlinebuf(stdout);
    setlinebuf(stderr);
    load(argv[1]);
    wire.fd = cards_open();
    for (;;) {
        if (!serve_beside(fileno(stdin)))
            continue;
        if (!fgets(line, sizeof(line), stdin))
            return 0;
        if (strncmp(line, "look", 4) != 0 && strncmp(line, "judge", 5) != 0)
            fprintf(stderr, "%.3f %s", (double)model_now(model) / SECOND, line);

        json_t *answer = command_run(model, line);
        cards_publish();
        json_dumpf(answer, stdout, 0);
        putchar('\n');
        json_decref(answer);
    }
}
