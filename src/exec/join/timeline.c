#include "exec/join/timeline.h"

#include "arrow/import.h"
#include "runtime/cancel_scope.h"

/* A long batch is copied in slices, between which the read can be cancelled. */
enum { SLICE_ROWS = 256 << 10, KEYS_BETWEEN_CHECKS = 4096 };

/* The entities may have columns of any type, so only the keys and the time, in that order, are
 * imported: through a schema and a batch that borrow those children. */
typedef struct entity_reader {
    pn_memory *memory;
    const pn_entity_columns *columns;
    pn_arena arena;
    struct ArrowSchema given, chosen;
    size_t *positions; /* of the chosen columns among the given */
    struct ArrowArray **children;
    pn_field schema;
    pn_buffer arrivals; /* of pn_keyed: each entity's ticks, and the number of its key */
} entity_reader;

/* The given columns by their names alone. */
static pennon_status list_names(entity_reader *reader, pn_type *out, pennon_error *error) {
    const struct ArrowSchema *given = &reader->given;
    if (!given->release || !given->format || strcmp(given->format, "+s") != 0 ||
        given->n_children < 0 || (given->n_children && !given->children))
        return pn_invalid(error, "it must be a table, whose rows are structs");
    pn_field *fields = PN_NEW(&reader->arena, pn_field, (size_t)given->n_children);
    if (!fields) return pn_out_of_memory(error);
    *out = (pn_type){.id = PN_STRUCT, .child_count = (size_t)given->n_children, .children = fields};
    for (size_t i = 0; i < out->child_count; i++)
        fields[i].name =
            given->children[i] && given->children[i]->name ? given->children[i]->name : "";
    return PENNON_OK;
}

static pennon_status find_column(const pn_type *names, const char *name, size_t *out,
                                 pennon_error *error) {
    const pn_field *found = pn_struct_find(names, name, "column", error);
    if (!found) return PENNON_INVALID_ARGUMENT;
    for (size_t i = 0; i < names->child_count; i++) {
        if (&names->children[i] != found && strcmp(names->children[i].name, found->name) == 0)
            return pn_invalid(error, "there are two columns named '%s'", found->name);
    }
    *out = (size_t)(found - names->children);
    return PENNON_OK;
}

static pennon_status choose_columns(entity_reader *reader, pennon_error *error) {
    const pn_entity_columns *columns = reader->columns;
    const size_t count = columns->key_count + 1;
    pn_type names;
    PN_TRY(list_names(reader, &names, error));
    reader->chosen = reader->given;
    reader->chosen.n_children = (int64_t)count;
    reader->chosen.metadata = NULL;
    reader->chosen.children = PN_NEW(&reader->arena, struct ArrowSchema *, count);
    reader->children = PN_NEW(&reader->arena, struct ArrowArray *, count);
    reader->positions = PN_NEW(&reader->arena, size_t, count);
    if (!reader->chosen.children || !reader->children || !reader->positions)
        return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const char *name = i < columns->key_count ? columns->keys[i] : columns->time;
        PN_TRY(find_column(&names, name, &reader->positions[i], error));
        reader->chosen.children[i] = reader->given.children[reader->positions[i]];
    }
    return pn_import_plain_schema(&reader->arena, &reader->chosen, &reader->schema, error);
}

static pennon_status check_types(const entity_reader *reader, int64_t *tick_nanos,
                                 pennon_error *error) {
    const pn_field *given = reader->schema.type.children, *stored = reader->columns->stored_keys;
    for (size_t i = 0; i < reader->columns->key_count; i++, given++, stored++) {
        if (!pn_keys_compare(&given->type, &stored->type))
            return pn_invalid(
                error, "the key '%s' is %s, which does not compare with the table's %s",
                given->name, pn_type_name(&given->type).text, pn_type_name(&stored->type).text);
    }
    *tick_nanos = pn_tick_nanos(&given->type);
    if (*tick_nanos) return PENNON_OK;
    return pn_invalid(error, "the time '%s' is %s, not a timestamp or a date", given->name,
                      pn_type_name(&given->type).text);
}

static pennon_status normalize(const entity_reader *reader, pn_array *slice, pennon_error *error) {
    const pn_field *given = reader->schema.type.children;
    const size_t key_count = reader->columns->key_count;
    for (size_t i = 0; i < key_count; i++)
        PN_TRY(pn_keys_normalize(&slice->children[i], &given[i],
                                 &reader->columns->stored_keys[i].type, error));
    PN_TRY(pn_ticks_normalize(&slice->children[key_count], &given[key_count], error));
    return pn_array_inherit_nulls(&slice->children[key_count], slice, error);
}

static pennon_status add_arrivals(entity_reader *reader, const pn_array *slice, pn_key_set *keys,
                                  pennon_error *error) {
    const pn_array *ticks = &slice->children[reader->columns->key_count];
    PN_TRY(pn_buffer_reserve(&reader->arrivals, slice->length * sizeof(pn_keyed), error));
    pn_keyed *arrivals = (pn_keyed *)pn_buffer_end(&reader->arrivals);
    for (size_t first = 0; first < slice->length; first += PN_KEY_BLOCK) {
        const pn_rows block = pn_rows_range(first, pn_min(slice->length - first, PN_KEY_BLOCK));
        uint32_t numbers[PN_KEY_BLOCK];
        PN_TRY(pn_key_set_add(keys, slice->children, block, numbers, error));
        for (size_t i = 0, row = first; i < block.count; i++, row++)
            arrivals[row] = (pn_keyed){pn_key_of_signed(pn_ticks_at(ticks, row)),
                                       pn_array_is_valid(ticks, row) ? numbers[i] : PN_NO_KEY};
    }
    reader->arrivals.size += slice->length * sizeof(pn_keyed);
    return PENNON_OK;
}

static pennon_status add_slice(entity_reader *reader, const struct ArrowArray *chosen, pn_rows rows,
                               pn_key_set *keys, pennon_error *error) {
    pn_array slice;
    pennon_status status = pn_array_init(&slice, &reader->schema.type, reader->memory, error);
    if (status == PENNON_OK)
        status = pn_import_array(&reader->chosen, chosen, rows.first, rows.count, &slice, error);
    if (status == PENNON_OK) status = normalize(reader, &slice, error);
    if (status == PENNON_OK) status = add_arrivals(reader, &slice, keys, error);
    pn_array_release(&slice);
    return status;
}

static pennon_status add_batch(entity_reader *reader, const struct ArrowArray *batch,
                               pn_timeline *timeline, pennon_error *error) {
    if (batch->length < 0 || batch->n_children != reader->given.n_children || !batch->children)
        return pn_invalid(error, "a batch does not have the layout of its schema");
    const size_t length = (size_t)batch->length;
    if (!pn_within(timeline->entity_count, length, UINT32_MAX))
        return pn_unsupported(error, PENNON_REASON_LIMIT, "a join takes fewer than 2^32 entities");
    timeline->entity_count += length;
    struct ArrowArray chosen = *batch;
    chosen.n_children = reader->chosen.n_children;
    chosen.children = reader->children;
    for (int64_t i = 0; i < chosen.n_children; i++)
        chosen.children[i] = batch->children[reader->positions[i]];
    for (size_t first = 0; first < length; first += SLICE_ROWS) {
        PN_TRY(pn_cancel_scope_check(error));
        const pn_rows rows = pn_rows_range(first, pn_min(length - first, SLICE_ROWS));
        PN_TRY(add_slice(reader, &chosen, rows, &timeline->keys, error));
    }
    return PENNON_OK;
}

static pennon_status read_stream(entity_reader *reader, struct ArrowArrayStream *stream,
                                 pn_timeline *timeline, pennon_error *error) {
    if (!stream || !stream->release) return pn_invalid(error, "it has been released");
    struct ArrowSchema given = {0};
    PN_TRY(pn_import_check(stream, stream->get_schema(stream, &given), error));
    reader->given = given;
    PN_TRY(choose_columns(reader, error));
    PN_TRY(check_types(reader, &timeline->tick_nanos, error));
    for (;;) {
        struct ArrowArray batch = {0};
        PN_TRY(pn_cancel_scope_check(error));
        PN_TRY(pn_import_check(stream, stream->get_next(stream, &batch), error));
        if (!batch.release) return PENNON_OK;
        pennon_status status = add_batch(reader, &batch, timeline, error);
        batch.release(&batch);
        PN_TRY(status);
    }
}

/* A counting sort. Key k is counted two places up, so that filling in its moments moves the place
 * after k from its start to its end. */
static pennon_status group_by_key(pn_timeline *timeline, const pn_keyed *arrivals,
                                  pennon_error *error) {
    const size_t key_count = timeline->keys.count;
    PN_TRY(pn_buffer_append_zeros(&timeline->starts, (key_count + 2) * sizeof(uint32_t), error));
    uint32_t *starts = (uint32_t *)timeline->starts.data;
    for (size_t i = 0; i < timeline->entity_count; i++) {
        if (arrivals[i].item != PN_NO_KEY) starts[(size_t)arrivals[i].item + 2]++;
    }
    for (size_t k = 0; k < key_count; k++) starts[k + 2] += starts[k + 1];
    PN_TRY(pn_buffer_reset(&timeline->moments, starts[key_count + 1] * sizeof(pn_keyed), error));
    pn_keyed *moments = (pn_keyed *)timeline->moments.data;
    for (size_t i = 0; i < timeline->entity_count; i++) {
        if (arrivals[i].item != PN_NO_KEY)
            moments[starts[arrivals[i].item + 1]++] = (pn_keyed){arrivals[i].key, (uint32_t)i};
    }
    return PENNON_OK;
}

static pennon_status order_by_time(pn_timeline *timeline, pn_keyed *spare, pennon_error *error) {
    const uint32_t *starts = (const uint32_t *)timeline->starts.data;
    for (size_t k = 0; k < timeline->keys.count; k++) {
        if (k % KEYS_BETWEEN_CHECKS == 0) PN_TRY(pn_cancel_scope_check(error));
        if (starts[k] == starts[k + 1]) continue;
        pn_sort_keyed((pn_keyed *)timeline->moments.data + starts[k], spare,
                      starts[k + 1] - starts[k]);
        pn_nanos first = pn_timeline_time(timeline, starts[k]);
        pn_nanos last = pn_timeline_time(timeline, starts[k + 1] - 1);
        if (first < timeline->earliest) timeline->earliest = first;
        if (last > timeline->latest) timeline->latest = last;
    }
    return PENNON_OK;
}

pennon_status pn_timeline_read(pn_timeline *timeline, pn_memory *memory,
                               struct ArrowArrayStream *entities, const pn_entity_columns *columns,
                               pennon_error *error) {
    timeline->starts.memory = timeline->moments.memory = memory;
    timeline->earliest = PN_FOREVER;
    timeline->latest = -PN_FOREVER;
    PN_TRY(
        pn_key_set_init(&timeline->keys, columns->stored_keys, columns->key_count, memory, error));
    entity_reader reader = {.memory = memory, .columns = columns, .arrivals.memory = memory};
    pennon_status status = read_stream(&reader, entities, timeline, error);
    pn_keyed *arrivals = (pn_keyed *)reader.arrivals.data;
    if (status == PENNON_OK) status = group_by_key(timeline, arrivals, error);
    if (status == PENNON_OK) status = order_by_time(timeline, arrivals, error);
    if (reader.given.release) reader.given.release(&reader.given);
    pn_buffer_release(&reader.arrivals);
    pn_arena_release(&reader.arena);
    return status == PENNON_CANCELLED
               ? status
               : pn_error_add_context(error, status, "the stream of entities");
}

void pn_timeline_release(pn_timeline *timeline) {
    pn_key_set_release(&timeline->keys);
    pn_buffer_release(&timeline->starts);
    pn_buffer_release(&timeline->moments);
}
