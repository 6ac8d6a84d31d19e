/* A temporary directory for a test program's files. Pass the two functions to
 * cmocka_run_group_tests(). */
#ifndef PN_TESTS_SCRATCH_H
#define PN_TESTS_SCRATCH_H

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/common.h"
#include "check.h"

static char scratch_root[] = "/tmp/pennon-test-XXXXXX";

typedef struct scratch_path {
    char text[256];
} scratch_path;

static inline int make_scratch(__attribute__((unused)) void **state) {
    return mkdtemp(scratch_root) ? 0 : -1;
}

static inline int remove_entry(const char *path, __attribute__((unused)) const struct stat *facts,
                               __attribute__((unused)) int kind,
                               __attribute__((unused)) struct FTW *walk) {
    return remove(path);
}

static inline int remove_scratch(__attribute__((unused)) void **state) {
    return nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline scratch_path in_scratch(const char *name) {
    scratch_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", scratch_root, name);
    return path;
}

/* Makes the directories on the way. */
static inline void write_scratch(const char *name, pn_bytes content) {
    scratch_path path = in_scratch(name);
    for (char *slash = path.text + strlen(scratch_root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path.text, 0700);
        *slash = '/';
    }
    remove(path.text); /* some file systems flush a file that is truncated and written again */
    FILE *file = fopen(path.text, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
    assert_int_equal(fclose(file), 0);
}

#endif
