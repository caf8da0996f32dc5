/* Rows and cells, as spreadsheets save them. */
#pragma once

#include "base/base.h"

/* More cells, and the ends of longer ones, are passed over. */
#define CSV_CELLS_MAX 64
#define CSV_CELL_SIZE 256

/* Starts as {.next = text, .separator = ...}. */
struct csv {
    const char *next;
    char separator;
    unsigned lines_read;

    /* The latest row. */
    unsigned line;
    bool unclosed; /* a quote was still open at the end of the text */
    size_t count;
    char cells[CSV_CELLS_MAX][CSV_CELL_SIZE];
};

/* False at the end of the text. */
bool csv_next_row(struct csv *csv);

/* Without blanks around it. Empty for a column that the row lacks. */
const char *csv_cell(const struct csv *csv, size_t column);
