#include "smd/features/page/files.h"

#define TYPE_css "text/css; charset=utf-8"
#define TYPE_html "text/html; charset=utf-8"
#define TYPE_js "text/javascript; charset=utf-8"
#define TYPE_svg "image/svg+xml"

#define EMBEDDED(name, extension, size, ...)                                                       \
    {name, TYPE_##extension, {(const uint8_t[]){__VA_ARGS__}, size}},

static const struct page_file files[] = {
#include "page_files.inc"
};

const struct page_file *page_file(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(files[i].name, name) == 0)
            return &files[i];
    return NULL;
}
