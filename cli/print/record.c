#include "print/record.h"

#include <stdlib.h>

#include "print/output.h"

/* An Arrow array of one value, with all that it points to. */
typedef struct holder {
    struct ArrowSchema field;
    struct ArrowArray array;
    const void *buffers[3];
    uint8_t validity;
    int32_t offsets[2];
} holder;

/* The structs here own nothing, but a live one has a release callback. */
static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }

static void hold(holder *h, const fact *given) {
    static const char *const formats[] = {
        [FACT_TEXT] = "u", [FACT_NUMBER] = "L", [FACT_BOOL] = "b", [FACT_TIME] = "tsn:UTC"};
    bool is_text = given->type == FACT_TEXT;
    h->validity = !is_text || given->text;
    h->offsets[1] = given->text ? (int32_t)strlen(given->text) : 0;
    h->buffers[0] = &h->validity;
    h->buffers[1] = is_text ? (const void *)h->offsets : &given->number;
    h->buffers[2] = given->text;
    h->field = (struct ArrowSchema){.format = formats[given->type],
                                    .name = given->name,
                                    .flags = ARROW_FLAG_NULLABLE,
                                    .release = release_schema};
    h->array = (struct ArrowArray){.length = 1,
                                   .null_count = !h->validity,
                                   .n_buffers = is_text ? 3 : 2,
                                   .buffers = h->buffers,
                                   .release = release_array};
}

static void put_lines(const value *row) {
    size_t width = 0;
    for (size_t i = 0; i < row->column->child_count; i++)
        width = larger(width, strlen(row->column->children[i].name));
    for (size_t i = 0; i < row->column->child_count; i++) {
        value cell = value_field(row, i);
        if (!value_resolve(&cell)) continue;
        put_format(&output, "%-*s  ", (int)width, cell.column->name);
        put_brief(&output, cell, SIZE_MAX);
        put_char(&output, '\n');
    }
}

static void print_row(const struct ArrowSchema *schema, const struct ArrowArray *batch,
                      print_options options) {
    if (options.format == FORMAT_TABLE) {
        column row_type = column_describe(schema);
        put_lines(&(value){&row_type, batch, 0});
        column_release(&row_type);
        return;
    }
    if (options.format == FORMAT_JSON) options.format = FORMAT_JSONL; /* an object, in no array */
    printer to;
    printer_begin(&to, schema, options);
    printer_print(&to, batch);
    printer_end(&to);
}

void print_record(const fact *facts, size_t count, print_options options) {
    holder *holders = allocate(count, sizeof *holders);
    struct ArrowSchema schema = {.format = "+s",
                                 .name = "",
                                 .n_children = (int64_t)count,
                                 .children = allocate(count, sizeof(struct ArrowSchema *)),
                                 .release = release_schema};
    struct ArrowArray batch = {.length = 1,
                               .n_buffers = 1,
                               .n_children = (int64_t)count,
                               .buffers = (const void *[]){NULL},
                               .children = allocate(count, sizeof(struct ArrowArray *)),
                               .release = release_array};
    for (size_t i = 0; i < count; i++) {
        hold(&holders[i], &facts[i]);
        schema.children[i] = &holders[i].field;
        batch.children[i] = &holders[i].array;
    }
    print_row(&schema, &batch, options);
    free(batch.children);
    free(schema.children);
    free(holders);
}
