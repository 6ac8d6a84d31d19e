/* Several named files as one input, so that an input holds a whole table:
 *
 *   for each file   its name, a NUL, a u32 size, its bytes
 *
 * Names are relative to the table's root. Any bytes are a bundle: what does not parse is ignored.
 */
#ifndef FUZZ_BUNDLE_H
#define FUZZ_BUNDLE_H

#include "base/common.h"

enum { BUNDLE_MOST_FILES = 64 };

typedef struct bundle_file {
    const char *name;
    pn_bytes content;
} bundle_file;

/* It points into the bytes that it was parsed from. */
typedef struct bundle {
    pn_bytes whole;
    size_t count;
    bundle_file files[BUNDLE_MOST_FILES];
} bundle;

void bundle_parse(pn_bytes whole, bundle *out);

/* Reads one from disk, and keeps its bytes for good. */
void bundle_load(const char *path, bundle *out);

/* NULL if there is none. */
const bundle_file *bundle_find(const bundle *files, const char *name);

/* Writes the bundle with other content for one file, and returns its size. `into` may be where the
 * bundle lies, and has room for `content.size` more than that. */
size_t bundle_replace(const bundle *files, const bundle_file *file, pn_bytes content,
                      uint8_t *into);

/* Takes the next line of a file, as a string. */
typedef struct line {
    char text[512];
} line;
bool next_line(pn_bytes *rest, line *out);

/* What a file is to the table. A set of kinds is a sum of these. */
typedef enum file_kind {
    FILE_MANIFEST = 1,
    FILE_DATA = 2,
    FILE_DELETIONS = 4,
    FILE_INDEX = 8,
    FILE_REF = 16,   /* a tag, a branch or the hint at the latest version */
    FILE_REPLY = 32, /* see network.c */
    FILE_CREDENTIALS = 64,
    FILE_OTHER = 128
} file_kind;

file_kind kind_of(const bundle_file *file);

/* The one at `pick`, modulo their number, among the files of these kinds. NULL if there is none. */
const bundle_file *bundle_pick(const bundle *files, unsigned kinds, uint64_t pick);

#endif
