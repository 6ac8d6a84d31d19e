/* Reading one Lance data file, of any format version. */
#ifndef PN_FILE_FILE_H
#define PN_FILE_FILE_H

#include "arrow/array.h"
#include "file/workspace.h"
#include "runtime/cache.h"
#include "storage/store.h"

typedef enum pn_format { PN_FORMAT_0_1, PN_FORMAT_2_0, PN_FORMAT_2_1, PN_FORMAT_2_2 } pn_format;

/* The format that a manifest's or a 2.x footer's version numbers name; others are refused. */
PN_STATUS pn_format_of(uint32_t major, uint32_t minor, pn_format *out, pennon_error *error);
const char *pn_format_name(pn_format format);

/* All that has been parsed of a file; see parsed.h. */
typedef struct pn_parsed_set {
    uint64_t serial; /* that no other file has had */
    bool is_wide;
    _Atomic(struct pn_parsed *) published;
    _Atomic(struct pn_slab *) slabs;
} pn_parsed_set;

/* A file's metadata, parsed as reads need it. It holds no descriptor, and threads share it. */
typedef struct pn_file {
    pn_cached cached; /* ended by pn_cached_release() */
    pn_format format;
    uint64_t rows;
    struct pn_checksums *checksums; /* NULL if it has none */
    pn_parsed_set parsed;
} pn_file;

/* Reads the footer, which decides the format. Later reads of `object` are checked. */
PN_STATUS pn_file_open(pn_object *object, pn_file **out, pennon_error *error);

enum { PN_FEW_COLUMNS = 64 };

/* Some of a file's columns: at most PN_FEW_COLUMNS, or none to stand for all. */
typedef struct pn_column_list {
    const int32_t *columns;
    size_t count;
} pn_column_list;

/* The same, for a read of few columns. The metadata of a wide file's others is then left unread
 * until one of them is asked for. */
PN_STATUS pn_file_open_for(pn_object *object, pn_column_list wanted, pn_file **out,
                           pennon_error *error);

/* Has the reads of another object of the same file checked too. */
void pn_file_check_reads(const pn_file *file, pn_object *object);

/* What one thread reads a file with. */
typedef struct pn_file_reader {
    pn_file *file;
    pn_object *object;
    pn_workspace *work;
} pn_file_reader;

#define PN_NO_COLUMN (-1)

/* Which parts of a field to read, and where this file has them. Its children pair up with those of
 * the array to fill. They may be fewer than the field's, and there are none below a dictionary or
 * below a fixed-size list of values. */
typedef struct pn_selector {
    const pn_field *field;     /* as the table's schema has it, with all its children */
    int32_t column;            /* from 2.1 on, only leaves and packed structs have one */
    pn_dictionary *dictionary; /* in format 0.1, the values that the manifest holds for the field */
    size_t child_count;
    const struct pn_selector *children;
} pn_selector;

/* Appends `rows`, at least one and all below file->rows, of a top-level field. What it appends is
 * valid Arrow: offsets, text and dictionary keys are checked. */
PN_STATUS pn_file_read(const pn_file_reader *reader, const pn_selector *selector, pn_rows rows,
                       pn_array *out, pennon_error *error);

/* Appends to `ranges` a pn_read for about every byte that reading a range of rows will take.
 * Of the pages that hold those rows, it also lists the part with the next `more` rows. */
PN_STATUS pn_file_list_ranges(const pn_file_reader *reader, const pn_selector *selector,
                              pn_rows rows, uint64_t more, pn_buffer *ranges, pennon_error *error);

typedef struct pn_page_extent {
    uint64_t first_row, end_row;
    uint64_t bytes; /* 0: unknown, and the rows are a guess */
} pn_page_extent;

/* The page that holds `row` of a field's first column. */
PN_STATUS pn_file_find_page(const pn_file_reader *reader, const pn_selector *selector, uint64_t row,
                            pn_page_extent *out, pennon_error *error);

/* Rows of a flat column in the compressed form in which they are stored, so that a filter can judge
 * each distinct value once. It lasts until the workspace's next read. */
typedef struct pn_coded {
    const pn_array *values;    /* NULL: the rows are not stored so; use pn_file_read() */
    pn_dictionary *dictionary; /* set if `values` is a page's, and may come again */
    const uint32_t *codes;     /* row i is values[codes[i]]; or else */
    const uint32_t *run_ends;  /* values[r] repeats up to, but not including, row run_ends[r] */
    const uint8_t *validity;   /* NULL if no row is null */
} pn_coded;

/* `model` is an array of the column's type. */
PN_STATUS pn_file_read_coded(const pn_file_reader *reader, const pn_selector *selector,
                             pn_rows rows, const pn_array *model, pn_coded *out,
                             pennon_error *error);

#endif
