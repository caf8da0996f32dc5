/* smctl cabling check. */
#include <errno.h>

#include "cli/commands.h"
#include "smd/features/cabling/check.h"
#include "smd/features/cabling/wirings.h"
#include "smd/features/inspect/subnet.h"
#include "smd/io/config_files.h"

static int compare_with_fabric(struct cli *cli, const struct cable_plan *plan)
{
    struct subnet *subnet = subnet_fetch(cli);
    struct error error;

    if (!subnet)
        return cli->failure;

    json_t *result = cable_plan_check(plan, json_object_get(subnet->json, "nodes"), &error);
    subnet_free(subnet);
    if (!result)
        return cli_fail(cli, "%s", error.text);

    bool same = flag_of(result, "ok");
    cli_print(cli, result);
    return same ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_check(struct cli *cli)
{
    struct cable_plan plan = {.path = cli_text(cli, "file")};
    struct error error;
    char *text;

    if (!read_text_file(plan.path, CABLE_PLAN_SIZE_MAX, &text, &error))
        return cli_fail(cli, "%s", error.text);
    if (!text)
        return cli_fail(cli, "%s: %s", plan.path, strerror(ENOENT));

    int status = cable_plan_read(&plan, text, &error) ? compare_with_fabric(cli, &plan)
                                                      : cli_fail(cli, "%s", error.text);
    cable_plan_free(&plan);
    free(text);
    return status;
}

static void show_counts(const struct cli *cli, const json_t *faults)
{
    const char *separator = "";

    for (enum cabling_fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        size_t count = 0;

        FOR_EACH_ITEM (fault, faults)
            count += strcmp(text_of(fault, "kind"), fault_kind_name(kind)) == 0;
        if (count) {
            print(cli, "%s%zu %s", separator, count, fault_kind_name(kind));
            separator = ", ";
        }
    }
}

static void show_check(const struct cli *cli, const json_t *result)
{
    const json_t *faults = json_object_get(result, "faults");
    struct phrase cables = count_of(result, "cables", "cable", "cables");

    show_warnings(cli, result);
    if (flag_of(result, "ok")) {
        print(cli, "The fabric agrees with the plan of %s.\n", cables.text);
        return;
    }
    print_rows(cli, faults, "KIND,LINE,WHAT", "kind,line,text");
    print(cli, "\nThe fabric differs from the plan of %s: ", cables.text);
    show_counts(cli, faults);
    print(cli, ".\n");
}

const struct command cabling_check_command = {
    .name = "cabling check",
    .topic = TOPIC_FAULTS,
    .usage = "FILE",
    .summary = "compare the fabric with a plan of its cables",
    .help =
        "FILE is what ibnetdiscover or `smctl topology` printed, or a spreadsheet saved as CSV.\n"
        "That has a row for each cable, with a name and a port for both ends, and perhaps a\n"
        "speed:\n\n"
        "  switch,port,peer,peer port,speed\n"
        "  leaf1,33,spine1,1,4x HDR\n\n"
        "Exit status: 0 if they agree, 1 if they differ or the plan cannot be read.\n\n"
        "  smctl cabling check plan.csv\n",
    .dialogue = run_check,
    .show = show_check,
};
