#include "print/printer.h"

#include "print/output.h"

static void do_nothing(printer *to) { (void)to; }

static void jsonl_row(printer *to, const value *row) {
    (void)to;
    put_json(&output, *row);
    put_char(&output, '\n');
}

static void json_begin(printer *to) {
    (void)to;
    put_char(&output, '[');
}

static void json_row(printer *to, const value *row) {
    put_string(&output, to->rows > 0 ? ",\n" : "\n");
    put_json(&output, *row);
}

static void json_end(printer *to) { put_string(&output, to->rows > 0 ? "\n]\n" : "]\n"); }

static int arrow_write(void *user, const void *bytes, size_t size) {
    (void)user;
    output_write((span){bytes, size});
    return 0;
}

static void arrow_begin(printer *to) {
    pennon_error error;
    pennon_ipc_writer *writer;
    require(pennon_ipc_writer_open(to->schema, arrow_write, NULL, &writer, &error), &error);
    to->state = writer;
}

static void arrow_batch(printer *to, const struct ArrowArray *batch) {
    pennon_error error;
    require(pennon_ipc_writer_write(to->state, batch, &error), &error);
}

static void arrow_end(printer *to) {
    pennon_error error;
    require(pennon_ipc_writer_finish(to->state, &error), &error);
    pennon_ipc_writer_close(to->state);
}

static const format jsonl_format = {.begin = do_nothing, .row = jsonl_row, .end = do_nothing};
static const format json_format = {.begin = json_begin, .row = json_row, .end = json_end};
static const format arrow_format = {.begin = arrow_begin, .batch = arrow_batch, .end = arrow_end};

void printer_begin(printer *to, const struct ArrowSchema *schema, print_options options) {
    static const format *const formats[] = {[FORMAT_TABLE] = &table_format,
                                            [FORMAT_CSV] = &csv_format,
                                            [FORMAT_JSONL] = &jsonl_format,
                                            [FORMAT_JSON] = &json_format,
                                            [FORMAT_ARROW] = &arrow_format};
    *to = (printer){.options = options, .format = formats[options.format], .schema = schema};
    if (to->format->row) to->row_type = column_describe(schema);
    to->format->begin(to);
}

void printer_print(printer *to, const struct ArrowArray *batch) {
    if (to->format->batch) {
        to->format->batch(to, batch);
        to->rows += (uint64_t)batch->length;
        return;
    }
    for (size_t i = 0; i < (size_t)batch->length && !output_is_closed(); i++, to->rows++) {
        to->format->row(to, &(value){&to->row_type, batch, i});
        output_flush_if_full();
    }
}

void printer_flush(printer *to) {
    if (to->format->flush) to->format->flush(to);
    output_flush();
}

void printer_end(printer *to) {
    to->format->end(to);
    output_flush();
    column_release(&to->row_type);
}
