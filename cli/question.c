#include "cli/question.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

bool cli_confirm(struct cli *cli, const char *format, ...)
{
    char answer[16] = "";
    va_list args;

    if (cli_flag(cli, "yes"))
        return true;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputs(" Go on? [y/N] ", stderr);
    if (!fgets(answer, sizeof(answer), stdin) || !isatty(STDIN_FILENO))
        fputc('\n', stderr);
    answer[strcspn(answer, " \t\r\n")] = '\0';
    if (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0)
        return true;
    cli_fail(cli, "nothing was done; --yes skips the question");
    return false;
}
