/* Turns Arrow IPC messages, whose layout stream_write.c describes, into batches.
 *
 * A batch is first viewed in place as an ArrowArray, with each buffer checked to be large enough.
 * Importing that view checks the values, and copies them into buffers of our own. */
#include "arrow/export.h"
#include "arrow/import.h"
#include "arrow/ipc/input.h"
#include "arrow/ipc/message.h"
#include "arrow/ipc/schema.h"

typedef struct reader {
    pn_ipc_input input;
    pn_arena arena;
    pn_field schema;
    struct ArrowSchema exported; /* the same, but with views as they are stored */
    pn_buffer dictionaries;      /* of pn_ipc_message: the latest for each id */
    bool has_ended;
    pennon_error failure;
} reader;

static pn_ipc_message *find_dictionary(const reader *self, uint64_t id) {
    pn_ipc_message *kept = (pn_ipc_message *)self->dictionaries.data;
    for (size_t i = 0; i < self->dictionaries.size / sizeof *kept; i++) {
        if (kept[i].id == id) return &kept[i];
    }
    return NULL;
}

/* A walk over the nodes and the buffers of one message, in the order of the schema. */
typedef struct walk {
    const reader *owner;
    pn_arena *arena;
    pn_flat_reader in;
    pn_flat_vector nodes, buffers, view_buffer_counts;
    pn_bytes body;
    uint64_t unclaimed; /* of the body, so that buffers cannot all be the same bytes */
} walk;

static void start_walk(const reader *owner, const pn_ipc_message *records, pn_arena *arena,
                       walk *out) {
    *out = (walk){.owner = owner,
                  .arena = arena,
                  .in.bytes = pn_buffer_bytes(&records->metadata),
                  .body = pn_buffer_bytes(&records->body),
                  .unclaimed = records->body.size};
    out->nodes = pn_flat_items(&out->in, records->header, PN_RECORDS_NODES, PN_IPC_PAIR_SIZE);
    out->buffers = pn_flat_items(&out->in, records->header, PN_RECORDS_BUFFERS, PN_IPC_PAIR_SIZE);
    out->view_buffer_counts = pn_flat_items(&out->in, records->header, PN_RECORDS_VIEW_BUFFERS, 8);
}

static bool next_pair(walk *self, pn_flat_vector *pairs, uint64_t *first, uint64_t *second) {
    if (pairs->count == 0) return false;
    *first = pn_flat_load(&self->in, pairs->first, 8);
    *second = pn_flat_load(&self->in, pairs->first + 8, 8);
    *pairs = (pn_flat_vector){pairs->first + PN_IPC_PAIR_SIZE, pairs->count - 1};
    return true;
}

static pennon_status view_buffer(walk *self, uint64_t least_size, struct ArrowArray *array,
                                 pennon_error *error) {
    uint64_t offset, size;
    if (!next_pair(self, &self->buffers, &offset, &size) || size < least_size ||
        size > self->unclaimed || !pn_within(offset, size, self->body.size))
        return pn_ipc_malformed(error, "a buffer is missing or too short");
    self->unclaimed -= size;
    array->buffers[array->n_buffers++] = self->body.data + offset;
    return PENNON_OK;
}

static pennon_status view_buffers(walk *self, const pn_array *model, struct ArrowArray *array,
                                  pennon_error *error) {
    uint64_t rows = (uint64_t)array->length;
    if (model->layout == PN_LAYOUT_NULL) return PENNON_OK;
    PN_TRY(view_buffer(self, array->null_count ? pn_bitmap_size(rows) : 0, array, error));
    switch (model->layout) {
    case PN_LAYOUT_BITS: return view_buffer(self, pn_bitmap_size(rows), array, error);
    case PN_LAYOUT_FIXED:
    case PN_LAYOUT_DICTIONARY: return view_buffer(self, rows * model->width, array, error);
    case PN_LAYOUT_BYTES:
    case PN_LAYOUT_LIST:
        PN_TRY(view_buffer(self, rows ? (rows + 1) * model->width : 0, array, error));
        break;
    default: return PENNON_OK;
    }
    if (model->layout == PN_LAYOUT_LIST) return PENNON_OK;
    uint64_t end = 0;
    for (uint64_t i = 1; i <= rows; i++)
        end = pn_max(end, pn_uint_at(array->buffers[1], model->width, i));
    return view_buffer(self, end, array, error);
}

/* After the validity and the views come the buffers that they point into, whose number the message
 * gives. The C interface has one more, of their sizes. */
static pennon_status view_string_views(walk *self, struct ArrowArray *array, pennon_error *error) {
    enum { VIEW_SIZE = 16 };
    pn_flat_vector *counts = &self->view_buffer_counts;
    const uint64_t rows = (uint64_t)array->length,
                   count = counts->count ? pn_flat_load(&self->in, counts->first, 8) : UINT64_MAX;
    if (count > self->buffers.count) return pn_ipc_malformed(error, "views lack their buffers");
    *counts = (pn_flat_vector){counts->first + 8, counts->count - 1};
    uint64_t *sizes = PN_NEW(self->arena, uint64_t, count);
    array->buffers = PN_NEW(self->arena, const void *, count + 3);
    if (!sizes || !array->buffers) return pn_out_of_memory(error);
    PN_TRY(view_buffer(self, array->null_count ? pn_bitmap_size(rows) : 0, array, error));
    PN_TRY(view_buffer(self, rows * VIEW_SIZE, array, error));
    for (size_t i = 0; i < count; i++) {
        sizes[i] = self->unclaimed;
        PN_TRY(view_buffer(self, 0, array, error));
        sizes[i] -= self->unclaimed;
    }
    array->buffers[array->n_buffers++] = sizes;
    return PENNON_OK;
}

static void release_view(struct ArrowArray *array) { array->release = NULL; }

/* With room for its buffers and children. NULL when memory runs out. */
static struct ArrowArray *new_view(pn_arena *arena, const pn_array *model) {
    struct ArrowArray *array = PN_NEW(arena, struct ArrowArray, 1);
    if (!array) return NULL;
    *array = (struct ArrowArray){.n_children = (int64_t)model->child_count,
                                 .buffers = PN_NEW(arena, const void *, 3),
                                 .children = PN_NEW(arena, struct ArrowArray *, model->child_count),
                                 .release = release_view};
    return array->buffers && array->children ? array : NULL;
}

static bool has_null_key(const struct ArrowArray *entries) {
    const struct ArrowArray *keys = entries->children[0];
    return entries->null_count || keys->null_count || (keys->n_buffers == 0 && keys->length);
}

static pennon_status view_array(walk *self, const pn_field *field, const pn_array *model,
                                struct ArrowArray **out, pennon_error *error);

static pennon_status view_below(walk *self, const pn_field *field, const pn_array *model,
                                struct ArrowArray *array, pennon_error *error) {
    const pn_type *type = &field->type;
    for (size_t i = 0; i < model->child_count; i++)
        PN_TRY(
            view_array(self, &type->children[i], &model->children[i], &array->children[i], error));
    if (type->id == PN_MAP && has_null_key(array->children[0]))
        return pn_ipc_malformed(error, "a key of a map is null");
    if (!model->dictionary) return PENNON_OK;
    const pn_ipc_message *values = find_dictionary(self->owner, (uint64_t)field->id);
    if (!values) return pn_ipc_malformed(error, "a batch comes before its dictionary");
    walk inner;
    start_walk(self->owner, values, self->arena, &inner);
    return view_array(&inner, type->children, &model->dictionary->values, &array->dictionary,
                      error);
}

static pennon_status view_array(walk *self, const pn_field *field, const pn_array *model,
                                struct ArrowArray **out, pennon_error *error) {
    uint64_t rows, nulls;
    if (!next_pair(self, &self->nodes, &rows, &nulls) || rows > INT32_MAX || nulls > rows)
        return pn_ipc_malformed(error, "an array is missing or has an impossible length");
    *out = new_view(self->arena, model);
    if (!*out) return pn_out_of_memory(error);
    (*out)->length = (int64_t)rows;
    (*out)->null_count = (int64_t)nulls;
    if (field->id == PN_IPC_VIEWS) return view_string_views(self, *out, error);
    PN_TRY(view_buffers(self, model, *out, error));
    return view_below(self, field, model, *out, error);
}

static pennon_status import_records(const reader *self, const pn_ipc_message *records,
                                    pn_arena *arena, pn_array *batch, pennon_error *error) {
    walk columns;
    start_walk(self, records, arena, &columns);
    uint64_t rows = pn_flat_get(&columns.in, records->header, PN_RECORDS_LENGTH, 8);
    if (columns.in.overrun || rows > INT32_MAX)
        return pn_ipc_malformed(error, "a batch has no length");
    PN_TRY(pn_array_init(batch, &self->schema.type, NULL, error));
    struct ArrowArray *view = new_view(arena, batch);
    if (!view) return pn_out_of_memory(error);
    view->length = (int64_t)rows;
    view->n_buffers = 1;
    PN_TRY(view_below(&columns, &self->schema, batch, view, error));
    pennon_status status = pn_import_array(&self->exported, view, 0, rows, batch, error);
    if (status == PENNON_UNSUPPORTED && error->reason == PENNON_REASON_ROW_SIZE)
        return pn_unsupported(error, PENNON_REASON_LIMIT,
                              "a batch has over 2 GiB in a column of views; write smaller batches");
    return status == PENNON_INVALID_ARGUMENT ? error->status = PENNON_CORRUPT : status;
}

/* Leaves in *latest what is to be released. */
static pennon_status keep_dictionary(reader *self, pn_ipc_message *latest, pennon_error *error) {
    pn_ipc_message *kept = find_dictionary(self, latest->id),
                   former = kept ? *kept : (pn_ipc_message){0};
    if (kept) *kept = *latest;
    if (!kept) PN_TRY(pn_buffer_append(&self->dictionaries, latest, sizeof *latest, error));
    *latest = former;
    return PENNON_OK;
}

static pennon_status use_message(reader *self, pn_ipc_message *next, struct ArrowArray *out,
                                 pennon_error *error) {
    self->has_ended = next->tag == 0;
    if (self->has_ended) return PENNON_OK;
    if (next->tag == PN_IPC_DICTIONARY) return keep_dictionary(self, next, error);
    if (next->tag != PN_IPC_RECORDS)
        return pn_ipc_malformed(error, "a message is of an unknown kind");
    pn_arena arena = {0};
    pn_array batch = {0};
    pennon_status status = import_records(self, next, &arena, &batch, error);
    if (status == PENNON_OK) status = pn_export_array(&batch, out, error);
    pn_array_release(&batch);
    pn_arena_release(&arena);
    return status;
}

static int stream_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    reader *self = stream->private_data;
    *out = (struct ArrowArray){0};
    pennon_status status = self->failure.status;
    while (status == PENNON_OK && !self->has_ended && !out->release) {
        pn_ipc_message next = {0};
        status = pn_ipc_input_next(&self->input, &next, &self->failure);
        if (status == PENNON_OK) status = use_message(self, &next, out, &self->failure);
        pn_ipc_message_release(&next);
    }
    return pn_status_errno(status);
}

static int stream_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    reader *self = stream->private_data;
    return pn_status_errno(pn_export_field(&self->schema, out, &self->failure));
}

static const char *stream_error(struct ArrowArrayStream *stream) {
    const reader *self = stream->private_data;
    return self->failure.status == PENNON_OK ? NULL : self->failure.message;
}

static void stream_release(struct ArrowArrayStream *stream) {
    reader *self = stream->private_data;
    pn_ipc_message *kept = (pn_ipc_message *)self->dictionaries.data;
    for (size_t i = 0; i < self->dictionaries.size / sizeof *kept; i++)
        pn_ipc_message_release(&kept[i]);
    pn_buffer_release(&self->dictionaries);
    if (self->exported.release) self->exported.release(&self->exported);
    pn_ipc_input_release(&self->input);
    pn_arena_release(&self->arena);
    pn_free(self);
    stream->release = NULL;
}

static void mark_views(const pn_field *field, struct ArrowSchema *exported) {
    if (field->id == PN_IPC_VIEWS) exported->format = field->type.id == PN_STRING ? "vu" : "vz";
    for (size_t i = 0; i < field->type.child_count; i++)
        mark_views(&field->type.children[i],
                   exported->dictionary ? exported->dictionary : exported->children[i]);
}

static pennon_status read_schema(reader *self, pn_ipc_message *first, pennon_error *error) {
    PN_TRY(pn_ipc_input_schema(&self->input, first, error));
    PN_TRY(pn_ipc_read_schema(pn_buffer_bytes(&first->metadata), first->header, &self->arena,
                              &self->schema, error));
    PN_TRY(pn_export_field(&self->schema, &self->exported, error));
    mark_views(&self->schema, &self->exported);
    return PENNON_OK;
}

static pennon_status open_reader(pn_ipc_input input, struct ArrowArrayStream *out,
                                 pennon_error *error) {
    out->release = NULL;
    reader *self = pn_calloc(1, sizeof *self);
    if (!self) return pn_out_of_memory(error);
    self->input = input;
    *out =
        (struct ArrowArrayStream){stream_schema, stream_next, stream_error, stream_release, self};
    pn_ipc_message first = {0};
    pennon_status status = read_schema(self, &first, error);
    pn_ipc_message_release(&first);
    if (status != PENNON_OK) stream_release(out);
    return status;
}

pennon_status pennon_ipc_read(pennon_read_fn read, void *user, struct ArrowArrayStream *out,
                              pennon_error *error) {
    return open_reader((pn_ipc_input){.user = user, .read = read}, out, error);
}

pennon_status pennon_ipc_read_file(pennon_read_at_fn read_at, void *user, uint64_t size,
                                   struct ArrowArrayStream *out, pennon_error *error) {
    return open_reader((pn_ipc_input){.user = user, .read_at = read_at, .size = size}, out, error);
}
