#include "request.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/cursor.h"

enum { MOST_ITEMS = 256, MOST_SPLITS = 16 };

void give_up(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(1);
}

uint64_t number_of(const json_t *request, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(request, key));
}

static const char *text_of(const json_t *request, const char *key) {
    return json_string_value(json_object_get(request, key));
}

static bool is_kind(const json_t *request, const char *kind) {
    return strcmp(text_of(request, "kind"), kind) == 0;
}

/* An array's items, in each form that the API may want them. */
typedef struct list {
    size_t count;
    const char *texts[MOST_ITEMS];
    uint64_t integers[MOST_ITEMS];
    double reals[MOST_ITEMS];
} list;

static void read_list(const json_t *request, const char *key, list *out) {
    const json_t *items = json_object_get(request, key);
    out->count = json_array_size(items);
    if (out->count > MOST_ITEMS) give_up("%s has too many items", key);
    for (size_t i = 0; i < out->count; i++) {
        out->texts[i] = json_string_value(json_array_get(items, i));
        out->integers[i] = (uint64_t)json_integer_value(json_array_get(items, i));
        out->reals[i] = json_number_value(json_array_get(items, i));
    }
}

static size_t read_storage_options(const json_t *request, pennon_option out[MOST_ITEMS]) {
    json_t *given = json_object_get(request, "storage_options");
    size_t count = 0;
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at))
        out[count++] = (pennon_option){json_object_iter_key(at),
                                       json_string_value(json_object_iter_value(at))};
    return count;
}

pennon_status request_open(const json_t *request, pennon_context *context, pennon_dataset **out,
                           pennon_error *error) {
    pennon_option storage[MOST_ITEMS];
    list table_id;
    read_list(request, "table", &table_id);
    pennon_open_options options = {.struct_size = sizeof options,
                                   .context = context,
                                   .tag = text_of(request, "tag"),
                                   .branch = text_of(request, "branch"),
                                   .storage_options = storage,
                                   .storage_option_count = read_storage_options(request, storage),
                                   .table_id = table_id.count ? table_id.texts : NULL,
                                   .table_id_count = table_id.count};
    const char *root = text_of(request, "catalog"), *declared = text_of(request, "schema");
    struct ArrowSchema schema = {0};
    pennon_status status = PENNON_OK;
    if (declared) {
        status = pennon_schema_from_json(declared, strlen(declared), &schema, error);
        options.schema = &schema;
    }
    if (status == PENNON_OK && root)
        status =
            pennon_catalog_open("dir", &(pennon_option){"root", root}, 1, &options.catalog, error);
    if (status == PENNON_OK)
        status = pennon_dataset_open(text_of(request, "uri"), &options, out, error);
    pennon_catalog_close(options.catalog);
    if (schema.release) schema.release(&schema);
    return status;
}

#define OPTIONS(type, ...)                                                          \
    (&(type){.struct_size = sizeof(type),                                           \
             .columns = json_object_get(request, "columns") ? columns.texts : NULL, \
             .column_count = columns.count,                                         \
             .batch_size = number_of(request, "batch_size"),                        \
             __VA_ARGS__})

static pennon_status plan_read(const json_t *request, pennon_dataset *dataset, pennon_plan **out,
                               pennon_error *error) {
    list columns, rows, query;
    const char *order_by = text_of(request, "order_by");
    read_list(request, "columns", &columns);
    read_list(request, "rows", &rows);
    read_list(request, "query", &query);
    if (is_kind(request, "aggregate"))
        return pennon_plan_aggregate(
            dataset,
            &(pennon_aggregate_options){sizeof(pennon_aggregate_options), columns.texts,
                                        columns.count, .filter = text_of(request, "filter")},
            out, error);
    if (is_kind(request, "take"))
        return pennon_plan_take(dataset,
                                OPTIONS(pennon_take_options, .rows = rows.integers,
                                        .row_count = rows.count,
                                        .by_row_id = number_of(request, "by_row_id")),
                                out, error);
    if (!is_kind(request, "nearest"))
        return pennon_plan_scan(dataset,
                                OPTIONS(pennon_scan_options, .filter = text_of(request, "filter"),
                                        .text_query_json = text_of(request, "text"),
                                        .offset = number_of(request, "offset"),
                                        .limit = number_of(request, "limit"),
                                        .has_limit = number_of(request, "limit") != 0,
                                        .order_by = &order_by, .order_by_count = order_by != NULL),
                                out, error);
    uint64_t query_count = number_of(request, "query_count");
    return pennon_plan_nearest(
        dataset,
        OPTIONS(pennon_nearest_options, .vector_column = text_of(request, "column"),
                .query = query.count ? query.reals : NULL, .query_count = query_count,
                .dimension = query.count / pn_max(query_count, 1),
                .like_row = number_of(request, "like_row"), .has_like_row = query.count == 0,
                .k = number_of(request, "k"), .prefilter = text_of(request, "prefilter"),
                .postfilter = text_of(request, "postfilter"), .exact = number_of(request, "exact"),
                .full_text_query = text_of(request, "text"),
                .text_column = text_of(request, "text_column")),
        out, error);
}

/* The entities are the rows of another request of the same table. */
static pennon_status open_entities(const json_t *request, pennon_dataset *dataset,
                                   struct ArrowArrayStream *out, pennon_error *error) {
    pennon_plan *source;
    pennon_stream *stream;
    PN_TRY(request_plan(json_object_get(request, "entities"), dataset, &source, error));
    pennon_status status = pennon_plan_execute(source, NULL, &stream, error);
    pennon_plan_close(source);
    PN_TRY(status);
    pennon_stream_export(stream, out);
    pennon_stream_close(stream);
    return PENNON_OK;
}

#define JOIN_OPTIONS(type, ...)                                             \
    OPTIONS(type, .filter = text_of(request, "filter"), .keys = keys.texts, \
            .key_count = keys.count, .time = text_of(request, "time"),      \
            .created = text_of(request, "created"), __VA_ARGS__)

static pennon_status plan_join(const json_t *request, pennon_dataset *dataset, pennon_plan **out,
                               pennon_error *error) {
    list columns, keys;
    read_list(request, "columns", &columns);
    read_list(request, "keys", &keys);
    int64_t end = (int64_t)number_of(request, "end"), ttl = (int64_t)number_of(request, "ttl");
    if (!json_object_get(request, "entities"))
        return pennon_join_latest(
            dataset, JOIN_OPTIONS(pennon_latest_options, .end.seconds = end, .has_end = end != 0),
            out, error);
    struct ArrowArrayStream entities;
    PN_TRY(open_entities(request, dataset, &entities, error));
    return pennon_join_point_in_time(
        dataset, &entities,
        JOIN_OPTIONS(pennon_point_in_time_options, .ttl.seconds = ttl, .has_ttl = ttl != 0), out,
        error);
}

/* These two close the plan that they are given. */
static pennon_status store(pennon_plan *plan, pennon_plan **out, pennon_error *error) {
    char *json = NULL;
    pennon_status status = pennon_plan_to_json(plan, 1, &json, error);
    if (status == PENNON_OK) status = pennon_plan_from_json(json, strlen(json), out, error);
    pennon_free(json);
    pennon_plan_close(plan);
    return status;
}

static pennon_status narrow(const json_t *less, pennon_plan *plan, pennon_plan **out,
                            pennon_error *error) {
    list columns;
    read_list(less, "columns", &columns);
    const char *shape = text_of(less, "schema");
    struct ArrowSchema schema = {0};
    const pennon_narrow_options options = {
        .struct_size = sizeof options,
        .columns = json_object_get(less, "columns") ? columns.texts : NULL,
        .column_count = columns.count,
        .schema = shape ? &schema : NULL,
        .filter = text_of(less, "filter"),
        .limit = number_of(less, "limit"),
        .has_limit = number_of(less, "limit") != 0};
    pennon_status status =
        shape ? pennon_schema_from_json(shape, strlen(shape), &schema, error) : PENNON_OK;
    if (status == PENNON_OK) status = pennon_plan_narrow(plan, &options, out, error);
    if (schema.release) schema.release(&schema);
    pennon_plan_close(plan);
    return status;
}

pennon_status request_plan(const json_t *request, pennon_dataset *dataset, pennon_plan **out,
                           pennon_error *error) {
    PN_TRY((is_kind(request, "join") ? plan_join : plan_read)(request, dataset, out, error));
    if (number_of(request, "stored")) {
        PN_TRY(store(*out, out, error));
        pennon_plan_trust(*out);
    }
    const json_t *less = json_object_get(request, "narrow");
    return less ? narrow(less, *out, out, error) : PENNON_OK;
}

pennon_status drain(pennon_stream *stream, answer *to, pennon_error *error) {
    struct ArrowSchema schema = {0};
    pennon_status status = pennon_stream_schema(stream, &schema, error);
    for (struct ArrowArray batch; status == PENNON_OK; batch.release(&batch)) {
        status = pennon_stream_next(stream, &batch, error);
        if (!batch.release) break;
        answer_add_batch(to, &schema, &batch);
    }
    if (schema.release) schema.release(&schema);
    pennon_stream_close(stream);
    return status;
}

static pennon_status ship(pennon_plan *whole, uint64_t splits, pennon_plan **out,
                          pennon_error *error) {
    pennon_split_options options = {.struct_size = sizeof options, .count = splits};
    pennon_plan *split;
    PN_TRY(pennon_plan_split(whole, &options, &split, error));
    char *explanation = NULL;
    pennon_status status = pennon_plan_explain(split, &explanation, error);
    pennon_free(explanation);
    if (status == PENNON_OK) return store(split, out, error);
    pennon_plan_close(split);
    return status;
}

static pennon_status run_splits(pennon_plan *plan, pennon_context *context, pennon_stream **out,
                                pennon_error *error) {
    uint64_t count;
    PN_TRY(pennon_plan_split_count(plan, &count, error));
    if (count > MOST_SPLITS) give_up("the plan has too many splits");
    struct ArrowArrayStream outputs[MOST_SPLITS];
    pennon_execute_options options = {
        .struct_size = sizeof options, .has_split = 1, .context = context};
    for (size_t split = 0; split < count; split++) {
        options.split = split;
        pennon_stream *stream;
        pennon_status status = pennon_plan_execute(plan, &options, &stream, error);
        if (status != PENNON_OK) {
            for (size_t i = 0; i < split; i++) outputs[i].release(&outputs[i]);
            return status;
        }
        pennon_stream_export(stream, &outputs[split]);
        pennon_stream_close(stream);
    }
    return pennon_plan_finish(plan, outputs, count, out, error);
}

static pennon_status drain_arrow(struct ArrowArrayStream *stream, answer *to, pennon_error *error) {
    struct ArrowSchema schema = {0};
    int code = stream->get_schema(stream, &schema);
    for (struct ArrowArray batch; code == 0; batch.release(&batch)) {
        code = stream->get_next(stream, &batch);
        if (code != 0 || !batch.release) break;
        answer_add_batch(to, &schema, &batch);
    }
    const char *message = code ? stream->get_last_error(stream) : NULL;
    pennon_status status = code == ENOMEM ? PENNON_OUT_OF_MEMORY : PENNON_STORAGE;
    if (code) pn_error_set(error, status, 0, "%s", message ? message : strerror(code));
    if (schema.release) schema.release(&schema);
    stream->release(stream);
    return code ? status : PENNON_OK;
}

static int write_to_buffer(void *user, const void *bytes, size_t size) {
    return pn_status_errno(pn_buffer_append(user, bytes, size, NULL));
}

static int read_from_cursor(void *user, void *into, size_t size, size_t *got) {
    pn_cursor *in = user;
    *got = pn_min(size, in->left);
    pn_copy(into, pn_cursor_bytes(in, *got).data, *got);
    return 0;
}

static pennon_status write_ipc(pennon_stream *stream, pn_buffer *out, pennon_error *error) {
    struct ArrowSchema schema;
    pennon_ipc_writer *writer;
    PN_TRY(pennon_stream_schema(stream, &schema, error));
    pennon_status status = pennon_ipc_writer_open(&schema, write_to_buffer, out, &writer, error);
    schema.release(&schema);
    for (struct ArrowArray batch; status == PENNON_OK; batch.release(&batch)) {
        status = pennon_stream_next(stream, &batch, error);
        if (!batch.release) break;
        status = pennon_ipc_writer_write(writer, &batch, error);
    }
    if (status == PENNON_OK) status = pennon_ipc_writer_finish(writer, error);
    pennon_ipc_writer_close(writer);
    return status;
}

static pennon_status drain_through_ipc(pennon_stream *stream, answer *to, pennon_error *error) {
    pn_buffer written = {0};
    pennon_status status = write_ipc(stream, &written, error);
    pennon_stream_close(stream);
    pn_cursor in = pn_cursor_over(pn_buffer_bytes(&written));
    struct ArrowArrayStream read;
    if (status == PENNON_OK) status = pennon_ipc_read(read_from_cursor, &in, &read, error);
    if (status == PENNON_OK) status = drain_arrow(&read, to, error);
    pn_buffer_release(&written);
    return status;
}

static pennon_status run_plan(const json_t *request, pennon_context *context, pennon_plan *plan,
                              answer *out, pennon_error *error) {
    if (is_kind(request, "count")) return pennon_plan_count(plan, NULL, &out->rows, error);
    pennon_stream *stream;
    if (number_of(request, "splits")) {
        pennon_plan *shipped;
        PN_TRY(ship(plan, number_of(request, "splits"), &shipped, error));
        pennon_status status = run_splits(shipped, context, &stream, error);
        pennon_plan_close(shipped);
        PN_TRY(status);
    } else {
        PN_TRY(pennon_plan_execute(plan, NULL, &stream, error));
    }
    return (number_of(request, "ipc") ? drain_through_ipc : drain)(stream, out, error);
}

static pennon_status verify(const pennon_dataset *dataset, struct ArrowArrayStream *out,
                            pennon_error *error) {
    return pennon_dataset_verify((pennon_dataset *)dataset, NULL, out, error);
}

static pennon_status read_listing(const json_t *request, pennon_dataset *dataset, answer *out,
                                  pennon_error *error) {
    static const struct {
        const char *name;
        pennon_status (*list)(const pennon_dataset *, struct ArrowArrayStream *, pennon_error *);
    } listings[] = {{"versions", pennon_dataset_versions},
                    {"tags", pennon_dataset_tags},
                    {"branches", pennon_dataset_branches},
                    {"indexes", pennon_dataset_indexes},
                    {"verify", verify}};
    size_t i = 0;
    while (strcmp(listings[i].name, text_of(request, "of")) != 0) i++;
    struct ArrowArrayStream listing;
    PN_TRY(listings[i].list(dataset, &listing, error));
    return drain_arrow(&listing, out, error);
}

static pennon_status read_blob(const json_t *request, pennon_dataset *dataset, answer *out,
                               pennon_error *error) {
    pennon_blob *blob;
    PN_TRY(pennon_blob_open(dataset, text_of(request, "column"), number_of(request, "offset"),
                            &blob, error));
    uint8_t start[64];
    size_t size = pn_min(pennon_blob_size(blob), sizeof start);
    pennon_status status = pennon_blob_read(blob, 0, start, size, error);
    if (status == PENNON_OK) answer_add_bytes(out, start, size);
    out->rows = 1;
    pennon_blob_close(blob);
    return status;
}

pennon_status request_answer(const json_t *request, pennon_context *context,
                             pennon_dataset *dataset, answer *out, pennon_error *error) {
    *out = (answer){0};
    if (is_kind(request, "listing")) return read_listing(request, dataset, out, error);
    if (is_kind(request, "blob")) return read_blob(request, dataset, out, error);
    pennon_plan *plan;
    PN_TRY(request_plan(request, dataset, &plan, error));
    pennon_status status = run_plan(request, context, plan, out, error);
    pennon_plan_close(plan);
    return status;
}
