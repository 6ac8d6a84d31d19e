/* Reads the Arrow IPC stream format, whose layout ipc_write.c describes.
 *
 * A batch is first viewed in place as an ArrowArray, with each buffer checked to be large enough.
 * Importing that view checks the values, and copies them into buffers of our own. */
#include "arrow/export.h"
#include "arrow/import.h"
#include "arrow/ipc/flat_reader.h"
#include "arrow/ipc/message.h"
#include "arrow/ipc/schema.h"
#include "pennon/ipc.h"

/* A stated size is believed only as far as bytes come. */
enum { FIRST_READ = 1 << 20 };

typedef struct message {
    pn_buffer metadata, body;
    uint64_t tag;    /* 0 at the end of the stream */
    uint64_t header; /* a position in `metadata`; for a dictionary, that of its records */
    uint64_t id;     /* of a dictionary */
} message;

typedef struct reader {
    pennon_read_fn read;
    void *user;
    pn_arena arena;
    pn_field schema;
    struct ArrowSchema exported; /* the same */
    pn_buffer dictionaries;      /* of message: the latest for each id */
    bool has_ended;
    pennon_error failure;
} reader;

#define malformed(error, what) pn_corrupt(error, "the Arrow stream is malformed: %s", what)

static void release_message(message *self) {
    pn_buffer_release(&self->metadata);
    pn_buffer_release(&self->body);
}

static pennon_status read_exactly(reader *self, uint64_t size, pn_buffer *out,
                                  pennon_error *error) {
    out->size = 0;
    PN_TRY(pn_buffer_reserve(out, 1, error));
    while (out->size < size) {
        size_t wanted = pn_min(size - out->size, pn_max(out->size, FIRST_READ)), got = 0;
        PN_TRY(pn_buffer_reserve(out, wanted, error));
        int cause = self->read(self->user, pn_buffer_end(out), wanted, &got);
        if (cause)
            return pn_fail(error, PENNON_STORAGE, "cannot read the Arrow stream: %s",
                           strerror(cause));
        if (got == 0)
            return pn_corrupt(error,
                              "the Arrow stream is cut short, as when its writer has failed");
        out->size += got;
    }
    return PENNON_OK;
}

static pennon_status read_message(reader *self, message *out, pennon_error *error) {
    PN_TRY(read_exactly(self, 8, &out->metadata, error));
    if (pn_load(out->metadata.data, 4) != UINT32_MAX)
        return pn_corrupt(error, "it is not in the Arrow IPC stream format");
    uint64_t size = pn_load(out->metadata.data + 4, 4);
    if (size == 0) return PENNON_OK;
    PN_TRY(read_exactly(self, size, &out->metadata, error));
    pn_flat_reader in = {pn_buffer_bytes(&out->metadata), false};
    uint64_t root = pn_flat_follow(&in, 0);
    uint64_t body_size = pn_flat_get(&in, root, PN_MESSAGE_BODY_SIZE, 8);
    out->tag = pn_flat_get(&in, root, PN_MESSAGE_TAG, 1);
    out->header = pn_flat_child(&in, root, PN_MESSAGE_HEADER);
    if (out->tag == PN_IPC_DICTIONARY) {
        if (pn_flat_get(&in, out->header, PN_DICTIONARY_IS_DELTA, 1))
            return pn_unsupported(error, PENNON_REASON_ENCODING,
                                  "the Arrow stream has dictionary deltas; write it without them");
        out->id = pn_flat_get(&in, out->header, PN_DICTIONARY_ID, 8);
        out->header = pn_flat_child(&in, out->header, PN_DICTIONARY_RECORDS);
    }
    if (in.overrun || out->tag == 0) return malformed(error, "a message has no header");
    return read_exactly(self, body_size, &out->body, error);
}

static message *find_dictionary(const reader *self, uint64_t id) {
    message *kept = (message *)self->dictionaries.data;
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
    pn_flat_vector nodes, buffers;
    pn_bytes body;
    uint64_t unclaimed; /* of the body, so that buffers cannot all be the same bytes */
} walk;

static pennon_status start_walk(const reader *owner, const message *records, pn_arena *arena,
                                walk *out, pennon_error *error) {
    *out = (walk){.owner = owner,
                  .arena = arena,
                  .in.bytes = pn_buffer_bytes(&records->metadata),
                  .body = pn_buffer_bytes(&records->body),
                  .unclaimed = records->body.size};
    out->nodes = pn_flat_items(&out->in, records->header, PN_RECORDS_NODES, PN_IPC_PAIR_SIZE);
    out->buffers = pn_flat_items(&out->in, records->header, PN_RECORDS_BUFFERS, PN_IPC_PAIR_SIZE);
    if (pn_flat_find(&out->in, records->header, PN_RECORDS_COMPRESSION))
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "the Arrow stream is compressed; write it without compression");
    return PENNON_OK;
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
        return malformed(error, "a buffer is missing or too short");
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

static pennon_status view_array(walk *self, const pn_type *type, const pn_array *model,
                                struct ArrowArray **out, pennon_error *error);

static pennon_status view_below(walk *self, const pn_type *type, const pn_array *model,
                                struct ArrowArray *array, pennon_error *error) {
    for (size_t i = 0; i < model->child_count; i++)
        PN_TRY(view_array(self, &type->children[i].type, &model->children[i], &array->children[i],
                          error));
    if (type->id == PN_MAP && has_null_key(array->children[0]))
        return malformed(error, "a key of a map is null");
    if (!model->dictionary) return PENNON_OK;
    const message *values = find_dictionary(self->owner, (uint64_t)type->children[0].id);
    if (!values) return malformed(error, "a batch comes before its dictionary");
    walk inner;
    PN_TRY(start_walk(self->owner, values, self->arena, &inner, error));
    return view_array(&inner, &type->children[0].type, &model->dictionary->values,
                      &array->dictionary, error);
}

static pennon_status view_array(walk *self, const pn_type *type, const pn_array *model,
                                struct ArrowArray **out, pennon_error *error) {
    uint64_t rows, nulls;
    if (!next_pair(self, &self->nodes, &rows, &nulls) || rows > INT32_MAX || nulls > rows)
        return malformed(error, "an array is missing or has an impossible length");
    *out = new_view(self->arena, model);
    if (!*out) return pn_out_of_memory(error);
    (*out)->length = (int64_t)rows;
    (*out)->null_count = (int64_t)nulls;
    PN_TRY(view_buffers(self, model, *out, error));
    return view_below(self, type, model, *out, error);
}

static pennon_status import_records(const reader *self, const message *records, pn_arena *arena,
                                    pn_array *batch, pennon_error *error) {
    walk columns;
    PN_TRY(start_walk(self, records, arena, &columns, error));
    uint64_t rows = pn_flat_get(&columns.in, records->header, PN_RECORDS_LENGTH, 8);
    if (columns.in.overrun || rows > INT32_MAX) return malformed(error, "a batch has no length");
    PN_TRY(pn_array_init(batch, &self->schema.type, NULL, error));
    struct ArrowArray *view = new_view(arena, batch);
    if (!view) return pn_out_of_memory(error);
    view->length = (int64_t)rows;
    view->n_buffers = 1;
    PN_TRY(view_below(&columns, &self->schema.type, batch, view, error));
    pennon_status status = pn_import_array(&self->exported, view, 0, rows, batch, error);
    return status == PENNON_INVALID_ARGUMENT ? error->status = PENNON_CORRUPT : status;
}

/* Leaves in *latest what is to be released. */
static pennon_status keep_dictionary(reader *self, message *latest, pennon_error *error) {
    message *kept = find_dictionary(self, latest->id), former = kept ? *kept : (message){0};
    if (kept) *kept = *latest;
    if (!kept) PN_TRY(pn_buffer_append(&self->dictionaries, latest, sizeof *latest, error));
    *latest = former;
    return PENNON_OK;
}

static pennon_status use_message(reader *self, message *next, struct ArrowArray *out,
                                 pennon_error *error) {
    self->has_ended = next->tag == 0;
    if (self->has_ended) return PENNON_OK;
    if (next->tag == PN_IPC_DICTIONARY) return keep_dictionary(self, next, error);
    if (next->tag != PN_IPC_RECORDS) return malformed(error, "a message is of an unknown kind");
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
        message next = {0};
        status = read_message(self, &next, &self->failure);
        if (status == PENNON_OK) status = use_message(self, &next, out, &self->failure);
        release_message(&next);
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
    message *kept = (message *)self->dictionaries.data;
    for (size_t i = 0; i < self->dictionaries.size / sizeof *kept; i++) release_message(&kept[i]);
    pn_buffer_release(&self->dictionaries);
    if (self->exported.release) self->exported.release(&self->exported);
    pn_arena_release(&self->arena);
    pn_free(self);
    stream->release = NULL;
}

static pennon_status read_schema(reader *self, message *first, pennon_error *error) {
    PN_TRY(read_message(self, first, error));
    if (first->tag != PN_IPC_SCHEMA) return malformed(error, "it does not start with a schema");
    PN_TRY(pn_ipc_read_schema(pn_buffer_bytes(&first->metadata), first->header, &self->arena,
                              &self->schema, error));
    return pn_export_field(&self->schema, &self->exported, error);
}

pennon_status pennon_ipc_read(pennon_read_fn read, void *user, struct ArrowArrayStream *out,
                              pennon_error *error) {
    out->release = NULL;
    reader *self = pn_calloc(1, sizeof *self);
    if (!self) return pn_out_of_memory(error);
    self->read = read;
    self->user = user;
    *out =
        (struct ArrowArrayStream){stream_schema, stream_next, stream_error, stream_release, self};
    message first = {0};
    pennon_status status = read_schema(self, &first, error);
    release_message(&first);
    if (status != PENNON_OK) stream_release(out);
    return status;
}
