#include "table/column_path.h"

#include "table/row_ids.h"

/* Moves the next name of a path to `name`. False if the path is malformed there. */
static bool cut_name(const char **path, char *name) {
    const char *at = *path;
    if (*at != '`') {
        while (*at && *at != '.') *name++ = *at++;
    } else {
        for (at++; *at && (*at != '`' || at[1] == '`'); at++) {
            at += *at == '`';
            *name++ = *at;
        }
        if (!*at++) return false;
    }
    *name = '\0';
    *path = at;
    return !*at || *at == '.';
}

static pennon_status descend(const pn_field *parent, const char *name, pn_column_path *path,
                             pennon_error *error) {
    if (parent->type.id != PN_STRUCT)
        return pn_invalid(error, "'%s' is %s, and only a struct has fields to select", parent->name,
                          pn_type_name(&parent->type).text);
    const pn_field *field = pn_struct_find(&parent->type, name, "", NULL);
    const pn_field *meta = path->depth ? NULL : pn_meta_column(name);
    if (meta && (!field || strcmp(field->name, name) != 0)) field = meta;
    if (!field) {
        pn_struct_find(&parent->type, name, path->depth ? "field" : "column", error);
        if (path->depth) pn_error_prefix(error, "in '%s'", parent->name);
        return PENNON_INVALID_ARGUMENT;
    }
    path->is_exact &= strcmp(field->name, name) == 0;
    path->fields[path->depth++] = field;
    return PENNON_OK;
}

static pennon_status follow(const pn_field *parent, const char *text, char *name,
                            pn_column_path *path, pennon_error *error) {
    for (const char *rest = text;; rest++) {
        if (!cut_name(&rest, name))
            return pn_invalid(error, "the backticks in the column name '%s' do not pair up", text);
        PN_TRY(descend(parent, name, path, error));
        if (!*rest) return PENNON_OK;
        parent = path->fields[path->depth - 1];
    }
}

pennon_status pn_column_find(const pn_field *schema, const char *name, size_t guess,
                             pn_column_path *out, pennon_error *error) {
    const pn_type *columns = &schema->type;
    out->depth = 0;
    out->is_exact = true;
    if (!strpbrk(name, ".`")) {
        if (guess >= columns->child_count || strcmp(columns->children[guess].name, name) != 0)
            return descend(schema, name, out, error);
        out->fields[out->depth++] = &columns->children[guess];
        return PENNON_OK;
    }
    char *scratch = pn_strdup(name);
    if (!scratch) return pn_out_of_memory(error);
    /* A name that is no path may be a column's own, dots and all. */
    const pn_field *whole = pn_struct_find(columns, name, "", NULL);
    pennon_status status = follow(schema, name, scratch, out, whole ? NULL : error);
    pn_free(scratch);
    if (status == PENNON_OK || !whole) return status;
    out->depth = 0;
    out->is_exact = true;
    return descend(schema, name, out, error);
}

pn_field pn_column_field(const pn_column_path *path) {
    pn_field field = *path->fields[path->depth - 1];
    for (size_t i = 0; i < path->depth; i++) field.nullable |= path->fields[i]->nullable;
    return field;
}

void pn_column_print(const char *name, pn_text *out) {
    if (out->size) pn_text_add(out, ".");
    if (*name && !strpbrk(name, ".`")) {
        pn_text_add(out, name);
        return;
    }
    pn_text_add(out, "`");
    for (; *name; name++) pn_text_add_bytes(out, *name == '`' ? "``" : name, 1 + (*name == '`'));
    pn_text_add(out, "`");
}

bool pn_column_find_id(const pn_field *parent, int32_t id, pn_column_path *path) {
    for (size_t i = 0; i < parent->type.child_count; i++) {
        const pn_field *child = path->fields[path->depth++] = &parent->type.children[i];
        if (child->id == id || pn_column_find_id(child, id, path)) return true;
        path->depth--;
    }
    return false;
}
