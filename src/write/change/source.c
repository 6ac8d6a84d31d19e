#include "write/change/source.h"

#include "arrow/convert.h"
#include "arrow/name_index.h"
#include "arrow/select.h"
#include "compute/keys.h"
#include "runtime/cancel_scope.h"
#include "runtime/context.h"
#include "table/blob.h"

/* Smaller pieces are joined. */
enum { SMALL_PIECE_BYTES = 128 << 10 };

static pennon_status choose_columns(pn_upsert_source *self, const pn_type *given,
                                    const pn_field *table, pennon_error *error) {
    pn_field *columns = PN_NEW(&self->arena, pn_field, table->type.child_count);
    if (!columns) return pn_out_of_memory(error);
    pn_name_index names = {.type = given, .arena = &self->arena};
    size_t count = 0;
    for (size_t i = 0; i < table->type.child_count; i++) {
        const pn_field *column = &table->type.children[i];
        if (pn_name_index_find(&names, column->name, count) != SIZE_MAX)
            PN_TRY(pn_field_copy(&self->arena, column, &columns[count++], error));
    }
    self->schema = (pn_field){.name = "", .type = {PN_STRUCT, .child_count = count}};
    self->schema.type.children = columns;
    return PENNON_OK;
}

static pennon_status find_key(const pn_upsert_source *self, const pn_field *table, const char *name,
                              size_t *out, pennon_error *error) {
    const pn_field *key = pn_struct_find(&table->type, name, "column", error);
    if (!key) return PENNON_INVALID_ARGUMENT;
    if (!pn_can_be_key(&key->type) || key->is_jsonb || pn_is_blob(key))
        return pn_invalid(error, "'%s' cannot be a key: it is %s", key->name,
                          key->is_jsonb     ? "JSON"
                          : pn_is_blob(key) ? "a blob"
                                            : pn_type_name(&key->type).text);
    *out = pn_child_named(&self->schema.type, key->name, 0);
    return *out == SIZE_MAX ? pn_invalid(error, "the data lacks the key '%s'", key->name)
                            : PENNON_OK;
}

static pennon_status find_keys(pn_upsert_source *self, const pn_field *table,
                               const pennon_upsert *upsert, pennon_error *error) {
    self->key_count = upsert->key_count;
    self->key_columns = PN_NEW(&self->arena, size_t, self->key_count);
    if (!self->key_columns) return pn_out_of_memory(error);
    for (size_t i = 0; i < self->key_count; i++)
        PN_TRY(find_key(self, table, upsert->keys[i], &self->key_columns[i], error));
    return PENNON_OK;
}

/* A field that a struct of the data lacks would be set to null, where a column would be kept. */
static void find_partial_structs(const pn_type *given, const pn_trail *at, const pn_type *wanted,
                                 pn_mismatches *found) {
    for (size_t i = 0; i < wanted->child_count; i++) {
        const pn_trail child = {at, &wanted->children[i]};
        const size_t source = pn_child_named(given, child.field->name, i);
        if (source == SIZE_MAX) {
            pn_mismatches_add(found, &child, "is missing, and an upsert replaces a struct whole");
        } else if (given->children[source].type.id == PN_STRUCT && !pn_is_blob(child.field)) {
            find_partial_structs(&given->children[source].type, &child, &child.field->type, found);
        }
    }
}

static pennon_status copy_keys(const pn_upsert_source *self, const pn_array *piece, pn_array *out,
                               pennon_error *error) {
    *out = (pn_array){.layout = PN_LAYOUT_STRUCT, .length = piece->length};
    out->children = pn_calloc(self->key_count, sizeof *out->children);
    if (!out->children) return pn_out_of_memory(error);
    out->child_count = self->key_count;
    for (size_t i = 0; i < self->key_count; i++) {
        const pn_field *field = &self->schema.type.children[self->key_columns[i]];
        const pn_array *column = &piece->children[self->key_columns[i]];
        PN_TRY(pn_array_init_like(&out->children[i], column, self->keys.memory, error));
        PN_TRY(pn_array_append(&out->children[i], column, pn_rows_range(0, piece->length), error));
        PN_TRY(pn_keys_normalize(&out->children[i], field, &field->type, error));
    }
    return PENNON_OK;
}

/* Takes the piece unless it fails. */
static pennon_status keep_piece(pn_upsert_source *self, pn_array *piece, pennon_error *error) {
    if (piece->length == 0) return PENNON_OK;
    pn_array keys;
    pennon_status status = copy_keys(self, piece, &keys, error);
    if (status == PENNON_OK) status = pn_spool_add(&self->keys, &keys, error);
    pn_array_release(&keys);
    return status == PENNON_OK ? pn_spool_add(&self->rows, piece, error) : status;
}

/* Joining dictionaries could use up their keys. */
static bool share_dictionaries(const pn_array *a, const pn_array *b) {
    for (size_t i = 0; i < a->child_count; i++) {
        if (!share_dictionaries(&a->children[i], &b->children[i])) return false;
    }
    return a->dictionary == b->dictionary;
}

static bool can_join(const pn_array *held, const pn_array *next) {
    return held->length && next->length && share_dictionaries(held, next) &&
           pn_array_bytes(held) + pn_array_bytes(next) < SMALL_PIECE_BYTES;
}

static pennon_status read_pieces(pn_upsert_source *self, pn_input *input, pn_array *held,
                                 pn_array *next, pennon_error *error) {
    do {
        pn_array_release(next);
        PN_TRY(pn_cancel_scope_check(error));
        PN_TRY(pn_input_next(input, UINT64_MAX, next, error));
        if (can_join(held, next)) {
            PN_TRY(pn_array_append(held, next, pn_rows_range(0, next->length), error));
        } else {
            PN_TRY(keep_piece(self, held, error));
            *held = pn_array_move(next);
        }
    } while (held->length);
    return PENNON_OK;
}

pennon_status pn_upsert_source_read(pn_upsert_source *self, pn_input *input, const pn_field *table,
                                    const pennon_upsert *upsert, const pennon_context *context,
                                    pennon_error *error) {
    self->rows = (pn_spool){context->memory, .room = context->memory_bytes / 4};
    self->keys = (pn_spool){context->memory, .room = context->memory_bytes / 8};
    PN_TRY(choose_columns(self, &input->given.type, table, error));
    PN_TRY(find_keys(self, table, upsert, error));
    PN_TRY(pn_input_bind(input, &self->schema, context->memory, error));
    pn_mismatches found = {0};
    if (!upsert->no_update)
        find_partial_structs(&input->given.type, NULL, &self->schema.type, &found);
    PN_TRY(pn_mismatches_report(&found, error));

    pn_array held = {0}, next = {0};
    const pennon_status status = read_pieces(self, input, &held, &next, error);
    pn_array_release(&held);
    pn_array_release(&next);
    return status;
}

void pn_upsert_source_release(pn_upsert_source *self) {
    pn_spool_release(&self->rows);
    pn_spool_release(&self->keys);
    pn_arena_release(&self->arena);
}

/* Both have one type. */
static bool takes_same_values(const pn_field *a, const pn_field *b) {
    for (size_t i = 0; i < a->type.child_count; i++) {
        if (!takes_same_values(&a->type.children[i], &b->type.children[i])) return false;
    }
    return a->id == b->id && a->nullable == b->nullable;
}

pennon_status pn_upsert_source_locate(const pn_upsert_source *self, const pn_field *table,
                                      size_t *positions, pennon_error *error) {
    for (size_t i = 0; i < table->type.child_count; i++) positions[i] = SIZE_MAX;
    for (size_t i = 0, at = 0; i < self->schema.type.child_count; i++, at++) {
        const pn_field *ours = &self->schema.type.children[i];
        at = pn_child_named(&table->type, ours->name, at);
        if (at == SIZE_MAX || !pn_type_equal(&ours->type, &table->type.children[at].type) ||
            !takes_same_values(ours, &table->type.children[at]))
            return pn_fail(error, PENNON_CONFLICT,
                           "another writer has since changed the column '%s'; start the upsert "
                           "again from the latest version",
                           ours->name);
        positions[at] = i;
    }
    return PENNON_OK;
}
