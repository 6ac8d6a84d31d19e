#include "arrow/export.h"

#include <errno.h>

#include "arrow/format.h"
#include "arrow/layouts.h"

/* A schema node is one block: its children, the pointers to them, then its texts. */

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++) {
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
    }
    if (schema->dictionary && schema->dictionary->release)
        schema->dictionary->release(schema->dictionary);
    pn_free(schema->private_data);
    schema->release = NULL;
}

static void add_count(pn_text *text, size_t count) {
    int32_t narrow = (int32_t)count;
    pn_text_add_bytes(text, &narrow, sizeof narrow);
}

/* The metadata, which starts with an aligned count; the name; the format. */
static void write_texts(const pn_field *field, pn_text *texts, size_t *name_at) {
    if (field->metadata_count) add_count(texts, field->metadata_count);
    for (size_t i = 0; i < field->metadata_count; i++) {
        const pn_metadata *entry = &field->metadata[i];
        add_count(texts, entry->key.size);
        pn_text_add_bytes(texts, entry->key.data, entry->key.size);
        add_count(texts, entry->value.size);
        pn_text_add_bytes(texts, entry->value.data, entry->value.size);
    }
    *name_at = texts->size;
    const char *name = field->name ? field->name : "";
    pn_text_add_bytes(texts, name, strlen(name) + 1);
    pn_type_format(&field->type, texts);
}

static int64_t flags_of(const pn_field *field) {
    int64_t flags = field->nullable ? ARROW_FLAG_NULLABLE : 0;
    if (!field->type.ordered) return flags;
    return flags |
           (field->type.id == PN_MAP ? ARROW_FLAG_MAP_KEYS_SORTED : ARROW_FLAG_DICTIONARY_ORDERED);
}

/* Leaves the children released, at the start of out->private_data. */
static pennon_status export_schema_node(const pn_field *field, struct ArrowSchema *out,
                                        pennon_error *error) {
    pn_text texts = {0};
    size_t name_at = 0, count = field->type.child_count;
    write_texts(field, &texts, &name_at);
    size_t texts_at = count * (sizeof(struct ArrowSchema) + sizeof(struct ArrowSchema *));
    struct ArrowSchema *children = texts.failed ? NULL : pn_calloc(1, texts_at + texts.size + 1);
    char *copy = children ? memcpy((char *)children + texts_at, texts.data, texts.size) : NULL;
    pn_text_release(&texts);
    if (!children) return pn_out_of_memory(error);

    struct ArrowSchema **pointers = (struct ArrowSchema **)(children + count);
    for (size_t i = 0; i < count; i++) pointers[i] = &children[i];
    bool is_dictionary = field->type.id == PN_DICTIONARY;
    *out = (struct ArrowSchema){
        .format = copy + name_at + strlen(copy + name_at) + 1,
        .name = copy + name_at,
        .metadata = name_at ? copy : NULL,
        .flags = flags_of(field),
        .n_children = is_dictionary ? 0 : (int64_t)count,
        .children = is_dictionary || !count ? NULL : pointers,
        .dictionary = is_dictionary ? children : NULL,
        .release = release_schema,
        .private_data = children,
    };
    return PENNON_OK;
}

pennon_status pn_export_field(const pn_field *field, struct ArrowSchema *out, pennon_error *error) {
    out->release = NULL;
    PN_TRY(export_schema_node(field, out, error));
    struct ArrowSchema *children = out->private_data;
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < field->type.child_count; i++)
        status = pn_export_field(&field->type.children[i], &children[i], error);
    if (status != PENNON_OK) release_schema(out);
    return status;
}

/* A whole array is one block: a count of the nodes not yet released, the nodes, then the pointers
 * to children. Each node gives up its own buffers, so a consumer that keeps one column holds no
 * other's data. */

typedef struct array_node {
    struct array_block *block;
    pn_buffer owned[3];
    pn_dictionary
        *lender; /* owns the buffers of a node below a dictionary, or the bytes of views */
    const void *buffers[4];
    int64_t viewed_size;
    struct ArrowArray as_child;
} array_node;

typedef struct array_block {
    pn_refs refs;
    array_node nodes[];
} array_block;

typedef struct exporter {
    array_block *block;
    array_node *next_node;
    struct ArrowArray **next_pointer;
} exporter;

static void release_array(struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_children; i++) {
        if (array->children[i]->release) array->children[i]->release(array->children[i]);
    }
    if (array->dictionary && array->dictionary->release)
        array->dictionary->release(array->dictionary);
    array_node *node = array->private_data;
    array->release = NULL;
    for (size_t i = 0; i < PN_COUNT(node->owned); i++) pn_buffer_release(&node->owned[i]);
    pn_dictionary_release(node->lender);
    if (pn_refs_drop(&node->block->refs)) pn_free(node->block);
}

static size_t count_nodes(const pn_array *array) {
    size_t count =
        1 + (array->layout == PN_LAYOUT_DICTIONARY ? count_nodes(&array->dictionary->values) : 0);
    for (size_t i = 0; i < array->child_count; i++) count += count_nodes(&array->children[i]);
    return count;
}

/* Some consumers refuse a NULL buffer even where it has no bytes. */
static const void *data_of(const pn_buffer *buffer) {
    static _Alignas(64) const uint8_t nothing[64] = {0};
    return buffer->data ? buffer->data : nothing;
}

static int64_t list_buffers(const pn_array *array, bool has_nulls, const void **buffers) {
    if (array->layout == PN_LAYOUT_NULL) return 0;
    int64_t count = 0;
    bool is_nested = array->layout >= PN_LAYOUT_LIST && array->layout <= PN_LAYOUT_STRUCT;
    buffers[count++] = has_nulls ? array->validity.data : NULL;
    if (array->layout == PN_LAYOUT_BYTES || array->layout == PN_LAYOUT_LIST)
        buffers[count++] = data_of(&array->offsets);
    if (!is_nested) buffers[count++] = data_of(&array->values);
    return count;
}

/* After the views come the buffers that they point into, and then one with the sizes of those. */
static int64_t list_viewed_bytes(const pn_array *array, array_node *node) {
    const pn_buffer *bytes = &(array->dictionary ? &array->dictionary->values : array)->values;
    if (array->dictionary) node->lender = pn_dictionary_retain(array->dictionary);
    int64_t count = 2;
    node->viewed_size = (int64_t)bytes->size;
    if (bytes->size) node->buffers[count++] = bytes->data;
    node->buffers[count++] = &node->viewed_size;
    return count;
}

static void adopt_buffers(array_node *node, pn_array *array) {
    pn_buffer *buffers[] = {&array->validity, &array->offsets, &array->values};
    for (size_t i = 0; i < PN_COUNT(buffers); i++) {
        if (!buffers[i]->data) continue;
        node->owned[i] = *buffers[i];
        pn_buffer_lend(&node->owned[i]);
        *buffers[i] = (pn_buffer){0};
    }
}

static struct ArrowArray *export_array_node(exporter *to, pn_array *array, pn_dictionary *lender) {
    array_node *node = to->next_node++;
    size_t nulls = pn_array_null_count(array);
    struct ArrowArray *out = &node->as_child;
    *out = (struct ArrowArray){
        .length = (int64_t)array->length,
        .null_count = (int64_t)nulls,
        .n_buffers = list_buffers(array, nulls != 0, node->buffers),
        .n_children = (int64_t)array->child_count,
        .buffers = node->buffers,
        .children = to->next_pointer,
        .release = release_array,
        .private_data = node,
    };
    node->block = to->block;
    if (pn_array_has_views(array)) out->n_buffers = list_viewed_bytes(array, node);
    if (lender) {
        node->lender = pn_dictionary_retain(lender);
    } else {
        adopt_buffers(node, array);
    }
    to->next_pointer += array->child_count;
    for (size_t i = 0; i < array->child_count; i++)
        out->children[i] = export_array_node(to, &array->children[i], lender);
    if (array->layout == PN_LAYOUT_DICTIONARY)
        out->dictionary = export_array_node(to, &array->dictionary->values, array->dictionary);
    return out;
}

pennon_status pn_export_array(pn_array *array, struct ArrowArray *out, pennon_error *error) {
    out->release = NULL;
    size_t count = count_nodes(array);
    array_block *block =
        pn_calloc(1, sizeof *block + count * (sizeof(array_node) + sizeof(struct ArrowArray *)));
    if (block) {
        block->refs = count;
        exporter to = {block, block->nodes, (struct ArrowArray **)(block->nodes + count)};
        *out = *export_array_node(&to, array, NULL);
    }
    pn_array_release(array);
    return block ? PENNON_OK : pn_out_of_memory(error);
}

typedef struct table_stream {
    pn_arena arena;
    pn_field schema;
    struct ArrowArray batch;
} table_stream;

static int table_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    const table_stream *table = stream->private_data;
    return pn_export_field(&table->schema, out, NULL) == PENNON_OK ? 0 : ENOMEM;
}

static int table_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    table_stream *table = stream->private_data;
    *out = table->batch;
    table->batch.release = NULL;
    return 0;
}

static const char *table_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return NULL;
}

static void table_release(struct ArrowArrayStream *stream) {
    table_stream *table = stream->private_data;
    if (table->batch.release) table->batch.release(&table->batch);
    pn_arena_release(&table->arena);
    pn_free(table);
    stream->release = NULL;
}

pennon_status pn_export_table(const pn_field *schema, pn_array *batch, struct ArrowArrayStream *out,
                              pennon_error *error) {
    out->release = NULL;
    table_stream *table = pn_calloc(1, sizeof *table);
    pennon_status status = PENNON_OK;
    if (table) {
        *out =
            (struct ArrowArrayStream){table_schema, table_next, table_error, table_release, table};
        status = pn_field_copy(&table->arena, schema, &table->schema, error);
        if (status == PENNON_OK && batch->length)
            status = pn_export_array(batch, &table->batch, error);
        if (status != PENNON_OK) table_release(out);
    }
    pn_array_release(batch);
    return table ? status : pn_out_of_memory(error);
}
