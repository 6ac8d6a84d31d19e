#include "print/schema.h"

#include "print/escape.h"
#include "print/output.h"

enum { WIDEST_METADATA = 60 };

/* Values can be whole documents, as the one that pandas leaves is. JSON has them in full. */
static void put_metadata(const struct ArrowSchema *field, size_t indent) {
    text content = {0};
    for (metadata entry = metadata_of(field); metadata_next(&entry); content.size = 0) {
        put_repeated(&output, ' ', indent);
        put_one_line(&output, entry.key);
        put_string(&output, " = ");
        put_one_line(&content, entry.value);
        put_fitted(&output, text_span(&content), WIDEST_METADATA);
        put_char(&output, '\n');
    }
    text_release(&content);
}

static size_t name_width(const struct ArrowSchema *field) {
    text name = {0};
    put_one_line(&name, span_of(field->name));
    size_t width = display_width(text_span(&name));
    text_release(&name);
    return width;
}

static void put_field(const struct ArrowSchema *field, size_t indent) {
    pennon_error error;
    char *type;
    require(pennon_type_name(field, &type, &error), &error);
    put_one_line(&output, span_of(field->name));
    put_repeated(&output, ' ', indent - name_width(field));
    put_one_line(&output, span_of(type));
    put_string(&output, field->flags & ARROW_FLAG_NULLABLE ? "\n" : " not null\n");
    put_metadata(field, indent + 2);
    pennon_free(type);
}

static void put_fields(const struct ArrowSchema *schema) {
    size_t widest = 0;
    for (int64_t i = 0; i < schema->n_children; i++)
        widest = larger(widest, name_width(schema->children[i]));
    for (int64_t i = 0; i < schema->n_children; i++) put_field(schema->children[i], widest + 2);
    if (metadata_of(schema).left > 0) put_string(&output, "\nmetadata\n");
    put_metadata(schema, 2);
}

void print_schema(const struct ArrowSchema *schema, format_id id) {
    if (id == FORMAT_JSON) {
        pennon_error error;
        char *json;
        require(pennon_schema_to_json(schema, &json, &error), &error);
        output_lines(json);
        pennon_free(json);
    } else if (id == FORMAT_ARROW) {
        printer to;
        printer_begin(&to, schema, (print_options){.format = id});
        printer_end(&to);
    } else {
        put_fields(schema);
    }
}
