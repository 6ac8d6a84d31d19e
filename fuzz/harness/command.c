/* Linked in place of cli/fail.c. The parsers are compiled with `free` renamed to release(), so that
 * the blocks that one holds when it fails are known. */
#include "harness/command.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness/check.h"
#include "parse/file.h"
#include "parse/npy.h"
#include "parse/number.h"
#include "parse/table_id.h"

enum { MOST_BLOCKS = 1 << 16 };

static jmp_buf refusal;
static void *blocks[MOST_BLOCKS];
static size_t block_count;

void fail(int exit_status, const char *format, ...) {
    char message[2 * PENNON_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(message, sizeof message, format, arguments) > 0 && exit_status != 0);
    va_end(arguments);
    longjmp(refusal, 1);
}

static void *remember(void *block) {
    REQUIRE(block && block_count < MOST_BLOCKS);
    return blocks[block_count++] = block;
}

static void *forget(void *block) {
    for (size_t i = block_count; i-- > 0;) {
        if (blocks[i] != block) continue;
        blocks[i] = blocks[--block_count];
        break;
    }
    return block;
}

void *allocate(size_t count, size_t size) { return remember(calloc(larger(count, 1), size)); }

void *reallocate(void *block, size_t count, size_t size) {
    return remember(reallocarray(forget(block), larger(count, 1), size));
}

void release(void *block);
void release(void *block) { free(forget(block)); }

static void use_query(query vectors) {
    size_t count = larger(vectors.count, 1) * vectors.dimension;
    REQUIRE(count > 0);
    memcpy(allocate(count, sizeof(double)), vectors.values, count * sizeof(double));
}

static void parse_query_file(span input) {
    if (span_starts_with(input, NPY_MAGIC)) {
        use_query(parse_npy(input, "input"));
        return;
    }
    text content = {0};
    put_span(&content, input);
    convert_to_utf8(&content, "input");
    if (!memchr(text_span(&content).data, '\0', content.size))
        use_query(parse_query(text_span(&content), "input", 4));
}

static void parse_argument(char parser, const char *argument) {
    struct ArrowSchema column = {.name = "id"}, *columns = &column;
    uint64_t count = 0;
    if (strcmp(argument, "-") == 0) return; /* standard input */
    if (parser == 'r') parse_rows(argument, "input", &count);
    if (parser == 'n') parse_whole_number(argument, "input", 1);
    if (parser == 'b') parse_byte_size(argument, "input");
    if (parser == 'i') parse_table_id(argument);
    if (parser == 'c')
        parse_columns(argument, &(struct ArrowSchema){.n_children = 1, .children = &columns});
}

void parse_as_command(char parser, const char *input, size_t size) {
    if (setjmp(refusal) == 0) {
        if (parser == 'q') parse_query_file((span){input, size});
        parse_argument(parser, remember(strndup(input, size)));
    }
    while (block_count) free(blocks[--block_count]);
}
