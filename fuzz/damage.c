/* Seeded truncations and byte changes, each followed by reading the table in every way.
 *
 *   damage FIRST COUNT BUNDLE...
 *
 * Trial N damages a manifest, a data file, a deletion file or an index file, in turn, and depends
 * only on N and the bundles. The input of a trial that fails is left in damage-failure, which the
 * manifest fuzzer replays. */
#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness/random.h"
#include "harness/read.h"

enum { PATIENCE_SECONDS = 120, FIRST_BUNDLE = 3 };

typedef struct tally {
    const char *name;
    file_kind kind;
    uint64_t trials, corrupt, refused;
} tally;

static pn_bytes present;

const char *sanitizer_options(void) __asm__("__asan_default_options");
__attribute__((visibility("default"))) const char *sanitizer_options(void) {
    return "max_allocation_size_mb=1024:hard_rss_limit_mb=2048:handle_abort=1";
}

static void keep_input(void) {
    int file = open("damage-failure", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (write(file, present.data, present.size) < 0) perror("damage-failure");
}

static void on_hang(int number) {
    (void)number;
    abort();
}

/* Half of the changes go to a file's last part, which is its metadata. */
static void change_bytes(uint8_t *file, size_t size, dice *d) {
    size_t at = one_in(d, 2) ? roll(d, size) : size - 1 - roll(d, pn_min(size, 600));
    size_t width = pn_min((size_t)1 << roll(d, 4), size - at);
    switch (roll(d, 4)) {
    case 0: file[at] ^= 1 << roll(d, 8); break;
    case 1: file[at] = roll(d, 256); break;
    case 2: memset(file + at, one_in(d, 2) ? 0 : 0xff, width); break;
    default: pn_store_uint(file + at, awkward_number(d, pn_load(file + at, width)), width);
    }
}

/* Returns the new size. */
static size_t damage(uint8_t *file, size_t size, dice *d) {
    if (one_in(d, 10)) return roll(d, size);
    if (one_in(d, 20)) { /* the footer survives */
        size_t at = roll(d, size), lost = pn_min((size_t)1 << roll(d, 7), size - at);
        memmove(file + at, file + at + lost, size - at - lost);
        return size - lost;
    }
    for (uint64_t changes = one_in(d, 4) ? 2 + roll(d, 3) : 1; changes > 0; changes--)
        change_bytes(file, size, d);
    return size;
}

static void run_trial(const bundle *tables, size_t table_count, dice d, tally *outcomes) {
    const bundle *table = NULL;
    const bundle_file *file = NULL;
    for (size_t tries = 0; !file || file->content.size == 0; tries++) {
        REQUIRE(tries < 100 * table_count);
        table = &tables[roll(&d, table_count)];
        file = bundle_pick(table, outcomes->kind, roll(&d, UINT32_MAX));
    }
    uint8_t *content = malloc(file->content.size), *input = malloc(table->whole.size);
    REQUIRE(content && input);
    memcpy(content, file->content.data, file->content.size);
    size_t size;
    do {
        size = damage(content, file->content.size, &d);
    } while (pn_bytes_equal((pn_bytes){content, size}, file->content));
    present = (pn_bytes){input, bundle_replace(table, file, (pn_bytes){content, size}, input)};

    alarm(PATIENCE_SECONDS);
    read_table(present, READ_EVERY_WAY, true);
    unsigned failures = take_failures() & ~(1U << PENNON_INVALID_ARGUMENT); /* an absent row id */
    bool is_corrupt = failures >> PENNON_CORRUPT & 1;
    outcomes->trials++;
    outcomes->corrupt += is_corrupt;
    outcomes->refused += failures && !is_corrupt;
    present = (pn_bytes){0};
    free(input);
    free(content);
}

int main(int argc, char **argv) {
    if (argc <= FIRST_BUNDLE) {
        fputs("usage: damage FIRST COUNT BUNDLE...\n", stderr);
        return 2;
    }
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    size_t table_count = (size_t)argc - FIRST_BUNDLE;
    static bundle *tables;
    tables = calloc(table_count, sizeof *tables);
    REQUIRE(tables);
    for (size_t i = 0; i < table_count; i++) bundle_load(argv[FIRST_BUNDLE + i], &tables[i]);
    __sanitizer_set_death_callback(keep_input);
    signal(SIGALRM, on_hang);

    tally kinds[] = {{.name = "manifests", .kind = FILE_MANIFEST},
                     {.name = "data", .kind = FILE_DATA},
                     {.name = "deletions", .kind = FILE_DELETIONS},
                     {.name = "indexes", .kind = FILE_INDEX}};
    for (uint64_t trial = first; trial < first + count; trial++)
        run_trial(tables, table_count, (dice){.seed = trial}, &kinds[trial % PN_COUNT(kinds)]);

    printf("%-10s %8s %8s %12s %12s\n", "files", "trials", "corrupt", "other error", "valid Arrow");
    for (const tally *t = kinds; t < kinds + PN_COUNT(kinds); t++)
        printf("%-10s %8" PRIu64 " %8" PRIu64 " %12" PRIu64 " %12" PRIu64 "\n", t->name, t->trials,
               t->corrupt, t->refused, t->trials - t->corrupt - t->refused);
    return 0;
}
