/* Runs random schedules of faults against a whole cluster: see docs/contributors/testing.md. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sim/schedule.h"

#define CPU_SECONDS_MAX 30
#define PROGRESS_EVERY 5000

static const char usage[] =
    "usage: sim [--first SEED] [--count N]   run many schedules\n"
    "           [--find KIND]                succeed at the first failure of that kind, else fail\n"
    "       sim --seed SEED                  replay one, shortened, with its log\n";

struct options {
    struct schedule first;
    uint64_t count;
    bool replay;
    const char *sought; /* a kind of failure */
};

/* Shared with a worker process, so that a crash costs one seed and not the run. */
struct tally {
    uint64_t done, failed, faults, events;
    uint64_t promises, takeovers, sure_takeovers, promises_judged;
    usec_t duration;
    bool caught;
};

static bool same_kind(const char *a, const char *b)
{
    return strncmp(a, b, strcspn(a, ":") + 1) == 0;
}

/* Leaves out each fault that the failure does not need. */
static void shorten(struct schedule *schedule, const struct outcome *failure)
{
    for (unsigned i = failure->faults; i-- > 0;) {
        struct schedule shorter = *schedule;

        shorter.skipped |= 1U << i;
        struct outcome outcome = schedule_run(&shorter);
        if (outcome.failed && same_kind(failure->why.text, outcome.why.text))
            *schedule = shorter;
    }
}

/* With SMD_TRACE set already, the schedule runs once and whole, which suits a crash. */
static int replay(struct schedule schedule)
{
    struct outcome outcome = schedule_run(&schedule);

    if (!getenv("SMD_TRACE")) {
        if (outcome.failed)
            shorten(&schedule, &outcome);
        setenv("SMD_TRACE", "debug", 1);
        outcome = schedule_run(&schedule);
    }
    printf("seed %" PRIu64 ": %s\n", schedule.seed, outcome.failed ? outcome.why.text : "passed");
    return outcome.failed;
}

static void work(const struct options *options, struct tally *tally)
{
    for (; tally->done < options->count && !tally->caught; tally->done++) {
        struct schedule schedule = options->first;

        if (tally->done && tally->done % PROGRESS_EVERY == 0)
            printf("%" PRIu64 " schedules so far, %" PRIu64 " failed\n", tally->done,
                   tally->failed);
        schedule.seed += tally->done;
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = CPU_SECONDS_MAX}, NULL);
        struct outcome outcome = schedule_run(&schedule);
        tally->failed += outcome.failed;
        tally->faults += outcome.faults;
        tally->events += outcome.events;
        tally->duration += outcome.duration;
        tally->promises += outcome.totals.promises;
        tally->takeovers += outcome.totals.takeovers;
        tally->sure_takeovers += outcome.totals.sure_takeovers;
        tally->promises_judged += outcome.totals.promises_judged;
        if (!outcome.failed)
            continue;
        printf("seed %" PRIu64 ": %s\n", schedule.seed, outcome.why.text);
        tally->caught =
            options->sought && strstr(outcome.why.text, options->sought) == outcome.why.text;
    }
}

static void run_worker(const struct options *options, struct tally *tally)
{
    pid_t worker = fork();
    int status;

    if (worker == 0) {
        work(options, tally);
        exit(0);
    }
    if (worker < 0 || waitpid(worker, &status, 0) != worker) {
        perror("sim: worker");
        exit(2);
    }
    if (status == 0)
        return;
    tally->failed++;
    if (tally->done == options->count)
        printf("the worker failed as it ended, as after a leak\n");
    else
        printf("seed %" PRIu64 ": crash: %s\n", options->first.seed + tally->done++,
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above");
}

static int run_many(const struct options *options)
{
    struct tally *tally =
        mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    assert(tally != MAP_FAILED);
    while (tally->done < options->count && !tally->caught)
        run_worker(options, tally);
    printf("%" PRIu64 " schedules, %" PRIu64 " failed: %" PRIu64 " faults and %" PRIu64
           " events in %" PRId64 " simulated seconds\n",
           tally->done, tally->failed, tally->faults, tally->events, tally->duration / SECOND);
    printf("%" PRIu64 " promises; %" PRIu64 " takeovers, of which %" PRIu64
           " not in doubt were held to %" PRIu64 " promises\n",
           tally->promises, tally->takeovers, tally->sure_takeovers, tally->promises_judged);
    return options->sought ? !tally->caught : tally->failed > 0;
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end;

    *number = strtoull(text, &end, 10);
    return text[0] >= '0' && text[0] <= '9' && !*end;
}

static bool parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"seed", required_argument, NULL, 's'},
        {"first", required_argument, NULL, 'f'},
        {"count", required_argument, NULL, 'n'},
        {"find", required_argument, NULL, 'k'},
        {0},
    };
    bool good = true;

    for (int option; good && (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        options->replay |= option == 's';
        if (option == 's' || option == 'f')
            good = parse_number(optarg, &options->first.seed);
        else if (option == 'n')
            good = parse_number(optarg, &options->count);
        else if (option == 'k')
            options->sought = optarg;
        else
            good = false;
    }
    return good && optind == argc;
}

int main(int argc, char **argv)
{
    struct options options = {.first.seed = 1, .count = 100};

    if (!parse_options(argc, argv, &options)) {
        fputs(usage, stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    return options.replay ? replay(options.first) : run_many(&options);
}
