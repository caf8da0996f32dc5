#include "smd/control/metrics.h"

#include "smd/control/state.h"
#include "smd/core/sm.h"
#include "smd/program/sweep.h"
#include "smd/sa/sa.h"

void metric_declare(struct metrics *page, const char *type, const char *name, const char *help)
{
    fprintf(page->out, "# HELP smd_%s %s\n# TYPE smd_%s %s\n", name, help, name, type);
}

void metric_gauge(struct metrics *page, const char *name, const char *help, double value)
{
    metric_declare(page, "gauge", name, help);
    fprintf(page->out, "smd_%s %.15g\n", name, value);
}

void metric_counter(struct metrics *page, const char *name, const char *help, uint64_t value)
{
    metric_declare(page, "counter", name, help);
    fprintf(page->out, "smd_%s %" PRIu64 "\n", name, value);
}

/* A page may have many thousands of samples, and the stream is its writer's alone. */
static void write_text(FILE *out, const char *text)
{
    for (; *text; text++)
        putc_unlocked(*text, out);
}

/* A scraper refuses the whole page for one value that is not UTF-8. */
static void write_label_value(FILE *out, const char *value)
{
    for (const char *c = value; *c; c++) {
        if (*c == '"' || *c == '\\')
            putc_unlocked('\\', out);
        putc_unlocked(*c < ' ' || *c > '~' ? '?' : *c, out);
    }
}

void metric_sample(struct metrics *page, const char *name, const char *const *labels, double value)
{
    write_text(page->out, "smd_");
    write_text(page->out, name);
    write_text(page->out, "{");
    for (; *labels; labels += 2) {
        write_text(page->out, labels[0]);
        write_text(page->out, "=\"");
        write_label_value(page->out, labels[1]);
        write_text(page->out, labels[2] ? "\"," : "\"");
    }
    if (value >= 0 && value < 1e15 && value == (double)(uint64_t)value)
        fprintf(page->out, "} %" PRIu64 "\n", (uint64_t)value); /* the same, and much faster */
    else
        fprintf(page->out, "} %.15g\n", value);
}

static void write_alarms(struct metrics *page, const struct alarms *alarms)
{
    metric_gauge(page, "alarms", "Alarms raised on this node.", (double)alarms->count);
    metric_declare(page, "gauge", "alarm", "Alarms raised on this node, by kind.");
    for (size_t i = 0; i < alarms->group_count; i++)
        if (alarms->groups[i].count)
            metric_sample(page, "alarm", LABELS("kind", alarms->groups[i].kind->name),
                          (double)alarms->groups[i].count);
}

static void write_sa(struct metrics *page, const struct sa_statistics *sa)
{
    static const char *const bounds[SA_LATENCY_BUCKETS] = {"0.001", "0.01", "0.1", "1", "+Inf"};
    uint64_t count = 0;

    metric_counter(page, "sa_requests_total", "SA requests received.", sa->requests);
    metric_counter(page, "sa_refused_total", "SA requests answered with an error.", sa->refused);
    metric_counter(page, "sa_dropped_total", "SA requests left unanswered.", sa->dropped);
    metric_declare(page, "histogram", "sa_latency_seconds", "From an SA request to its reply.");
    for (size_t i = 0; i < SA_LATENCY_BUCKETS; i++) {
        count += sa->latency_buckets[i];
        metric_sample(page, "sa_latency_seconds_bucket", LABELS("le", bounds[i]), (double)count);
    }
    fprintf(page->out,
            "smd_sa_latency_seconds_sum %.6f\nsmd_sa_latency_seconds_count %" PRIu64 "\n",
            (double)sa->latency_total / SECOND, count);
}

void metrics_write(FILE *out, const struct manager *manager, usec_t now)
{
    const struct sm *sm = manager_sm(manager);
    struct manager_status status;
    struct metrics page = {out, manager, manager_fabric(manager), &status};

    manager_status(manager, now, &status);
    write_alarms(&page, &page.fabric->alarms);
    if (sm) {
        struct sweep_status sweep = sweep_status(sm->sweep);

        metric_counter(&page, "sweeps_total", "Sweeps that this node finished.", sweep.sweeps);
        metric_counter(&page, "smps_sent_total", "SMPs that sweeps sent.", sweep.smps_sent);
        metric_counter(&page, "smps_lost_total", "SMPs that got no answer.", sweep.smps_lost);
        write_sa(&page, sa_statistics(sm->sa));
    }
    FOR_EACH_FEATURE (feature, control)
        if (feature->control->metrics)
            feature->control->metrics(&page);
}
