#include "tests/support/scratch_files.h"

#include <unistd.h>

#include "smd/io/config_files.h"
#include "tests/support/folder.h"

int files_set_up(void **state)
{
    struct files *files = xcalloc(1, sizeof(*files));

    *state = files;
    snprintf(files->directory, sizeof(files->directory), P_tmpdir "/smd-policy-XXXXXX");
    assert_non_null(mkdtemp(files->directory));
    snprintf(files->path, sizeof(files->path), "%s/smd.conf", files->directory);
    files->request.path = files->path;
    files_write(files, "smd.conf", "");
    return 0;
}

int files_tear_down(void **state)
{
    struct files *files = *state;
    int failed = remove_folder(files->directory);

    config_free(files->config);
    free(files);
    return failed;
}

void files_write(struct files *files, const char *name, const char *text)
{
    char path[256];

    snprintf(path, sizeof(path), "%s/%s", files->directory, name);
    unlink(path);
    if (!text)
        return;
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void write_and_load(struct files *files, const char *name, const char *text)
{
    if (name)
        files_write(files, name, text);
    config_free(files->config);
    files->config = config_load(&files->request, &files->error);
}

const struct config *files_load(struct files *files, const char *name, const char *text)
{
    write_and_load(files, name, text);
    if (!files->config)
        fail_msg("%s", files->error.text);
    return files->config;
}

void files_refuse(struct files *files, const char *name, const char *text, const char *message)
{
    write_and_load(files, name, text);
    if (files->config)
        fail_msg("accepted, instead of: %s", message);
    assert_contains(files->error.text, message);
}

size_t files_warnings(const struct files *files, const char *text)
{
    size_t count = 0;

    for (size_t i = 0; i < files->config->warnings.count; i++)
        count += strstr(files->config->warnings.lines[i], text) != NULL;
    return count;
}

char *source_file(const char *source_dir, const char *name)
{
    char path[1024], *text;
    struct error error;

    snprintf(path, sizeof(path), "%s/%s", source_dir, name);
    assert_true(read_text_file(path, POLICY_SIZE_MAX, &text, &error));
    if (!text) {
        print_message("%s is absent\n", path);
        skip();
    }
    return text;
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in: %s", part, text);
}
