/* Dropping fields, renaming them and making them nullable. Files and indexes know a field by its
 * id, so only the schema changes. */
#include <stdlib.h>

#include "base/utf8.h"
#include "file/v2_1/leaves.h"
#include "format/message.h"
#include "table/column_path.h"
#include "table/schema_message.h"
#include "table/schema_write.h"
#include "write/change/call.h"
#include "write/operations/columns.h"

typedef struct edit {
    int32_t id;
    const char *path; /* as it was given */
    const pn_field *field, *parent;
    const char *new_name; /* NULL: it is dropped */
} edit;

typedef struct projection {
    pn_field_change kind;
    const char *const *names, *const *new_names;
    size_t count;
    edit *edits; /* of one run, by their ids */
} projection;

/* The new name of "a.b" may be spelled "c" or "a.c". */
static const char *last_name(const char *old_path, const char *new_name) {
    const char *dot = strrchr(old_path, '.');
    const size_t parents = dot ? (size_t)(dot - old_path) + 1 : 0;
    return strncmp(old_path, new_name, parents) == 0 ? new_name + parents : new_name;
}

static pennon_status check_new_name(const char *name, bool is_column, pennon_error *error) {
    const char *fault = !pn_is_utf8(pn_bytes_of(name)) ? "is not UTF-8"
                        : is_column || !*name          ? pn_column_name_fault(name)
                        : strchr(name, '.') ? "has a dot, but a field stays in its struct"
                                            : NULL;
    return fault ? pn_invalid(error, "the new name '%s' %s", name, fault) : PENNON_OK;
}

static pennon_status find_edit(const projection *self, const pn_field *schema, size_t index,
                               edit *out, pennon_error *error) {
    const char *name = self->names[index];
    pn_column_path path;
    PN_TRY(pn_column_find(schema, name, 0, &path, error));
    out->field = path.fields[path.depth - 1];
    out->parent = path.depth > 1 ? path.fields[path.depth - 2] : schema;
    out->id = out->field->id;
    out->path = name;
    if (out->id < 0) return pn_invalid(error, "'%s' is not a stored column", name);
    if (!path.is_exact)
        return pn_invalid(error, "there is no '%s'; mind the letter case, as in '%s'", name,
                          out->field->name);
    for (size_t i = 0; self->kind != PN_RENAME_FIELD && i + 1 < path.depth; i++) {
        if (pn_is_packed(path.fields[i]))
            return pn_invalid(error, "'%s' lies in a packed struct, which is %s whole", name,
                              self->kind == PN_DROP_FIELD ? "dropped" : "stored");
    }
    if (self->kind == PN_DROP_FIELD) return PENNON_OK;
    if (self->kind == PN_ALLOW_NULLS) {
        out->new_name = out->field->name;
        return out->parent->type.id == PN_STRUCT
                   ? PENNON_OK
                   : pn_invalid(error, "'%s' is no column or field of a struct", name);
    }
    const char *given = self->new_names[index];
    out->new_name = path.depth > 1 ? last_name(name, given) : given;
    return check_new_name(out->new_name, path.depth == 1, error);
}

static int by_id(const void *left, const void *right) {
    const edit *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static const edit *edit_of(const projection *self, int32_t id) {
    return bsearch(&(edit){.id = id}, self->edits, self->count, sizeof(edit), by_id);
}

static int by_new_name(const void *left, const void *right) {
    const edit *a = left, *b = right;
    const int order = strcmp(a->new_name, b->new_name);
    return order ? order : by_id(a, b);
}

/* `left` are the fields that a struct keeps. Those that are not edited have no path. */
static pennon_status check_names_differ(edit *left, size_t count, pennon_error *error) {
    qsort(left, count, sizeof *left, by_new_name);
    for (size_t i = 1; i < count; i++) {
        const char *path = left[i - 1].path ? left[i - 1].path : left[i].path;
        if (path && strcmp(left[i - 1].new_name, left[i].new_name) == 0)
            return pn_invalid(error, "cannot rename '%s': the name '%s' is taken", path,
                              left[i].new_name);
    }
    return PENNON_OK;
}

static pennon_status check_children(const projection *self, const pn_field *parent, pn_arena *arena,
                                    pennon_error *error) {
    if (parent->type.child_count == 0) return PENNON_OK;
    edit *left = PN_NEW(arena, edit, parent->type.child_count);
    if (!left) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < parent->type.child_count; i++) {
        const pn_field *child = &parent->type.children[i];
        const edit *own = edit_of(self, child->id);
        left[count] = own ? *own : (edit){child->id, .new_name = child->name};
        count += left[count].new_name != NULL;
        PN_TRY(check_children(self, child, arena, error));
    }
    if (count || edit_of(self, parent->id)) return check_names_differ(left, count, error);
    if (parent->id < 0) return pn_invalid(error, "cannot drop every column of a table");
    return pn_invalid(error, "cannot drop every field of '%s'; drop the struct itself",
                      parent->name);
}

static bool is_among(const pn_buffer *ids, int32_t id) {
    for (size_t i = 0; i < ids->size / sizeof id; i++) {
        if (((const int32_t *)ids->data)[i] == id) return true;
    }
    return false;
}

/* A field follows its parent. `reached` has the ids of those that are edited, or lie in such. */
static pennon_status put_field(const projection *self, pn_bytes message, pn_buffer *reached,
                               pn_proto_writer *out, pennon_error *error) {
    pn_proto_field at[PN_FIELD_IS_PRIMARY_KEY + 1];
    if (!pn_proto_fields(message, at, PN_COUNT(at)))
        return pn_corrupt(error, "the schema is malformed");
    const int32_t id = (int32_t)at[PN_FIELD_ID].value;
    const edit *own = edit_of(self, id);
    if (own || is_among(reached, (int32_t)at[PN_FIELD_PARENT_ID].value)) {
        PN_TRY(pn_buffer_append(reached, &id, sizeof id, error));
        if (self->kind == PN_DROP_FIELD) return PENNON_OK;
        if (self->kind == PN_ALLOW_NULLS && at[PN_FIELD_IS_PRIMARY_KEY].value)
            return pn_invalid(error, "the table's primary key cannot be null");
    }
    const size_t begun = pn_proto_begin(out, PN_SCHEMA_FIELDS);
    if (own) pn_proto_put_text(out, PN_FIELD_NAME, own->new_name);
    pn_put_all_but(out, message, own ? PN_BIT(PN_FIELD_NAME) : 0);
    if (own && self->kind == PN_ALLOW_NULLS && !own->field->nullable)
        pn_proto_put_uint(out, PN_FIELD_NULLABLE, true);
    pn_proto_end(out, begun);
    return PENNON_OK;
}

static pennon_status edit_schema(projection *self, const pn_snapshot *table, pn_arena *arena,
                                 pn_proto_writer *out, pennon_error *error) {
    self->edits = PN_NEW(arena, edit, self->count);
    if (!self->edits) return pn_out_of_memory(error);
    for (size_t i = 0; i < self->count; i++)
        PN_TRY(find_edit(self, &table->schema, i, &self->edits[i], error));
    qsort(self->edits, self->count, sizeof *self->edits, by_id);
    for (size_t i = 1; i < self->count; i++) {
        if (self->edits[i].id == self->edits[i - 1].id)
            return pn_invalid(error, "'%s' is named twice", self->edits[i].path);
    }
    PN_TRY(check_children(self, &table->schema, arena, error));

    pn_bytes schema;
    PN_TRY(pn_schema_of_table(table, arena, &schema, error));
    pn_buffer reached = {0};
    pennon_status status = PENNON_OK;
    pn_cursor in = pn_cursor_over(schema);
    for (pn_proto_field field; status == PENNON_OK && pn_proto_next(&in, &field);) {
        if (field.number == PN_SCHEMA_FIELDS)
            status = put_field(self, field.bytes, &reached, out, error);
    }
    pn_buffer_release(&reached);
    pn_put_renumbered(out, schema, PN_SCHEMA_METADATA, PN_SCHEMA_METADATA);
    return status == PENNON_OK ? pn_proto_check(out, error) : status;
}

static pennon_status run(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error) {
    pn_arena arena = {0};
    pn_proto_writer schema = {0};
    pennon_status status = edit_schema(user, target->base, &arena, &schema, error);
    change->schema = pn_buffer_bytes(&schema.bytes);
    if (status == PENNON_OK) status = pn_commit(target, change, out, error);
    pn_buffer_release(&schema.bytes);
    pn_arena_release(&arena);
    return status;
}

pennon_status pn_project_columns(pn_change_call *call, pn_field_change kind,
                                 const char *const *names, const char *const *new_names,
                                 size_t count, pennon_error *error) {
    projection self = {kind, names, new_names, count, NULL};
    return pn_change_call_run(
        call, (pn_rerun){.change.operation = &pn_project_operation, .run = run, .user = &self},
        error);
}
