/* The name that schemas and errors give to a caller's Arrow type. */
#include "arrow/import.h"
#include "pennon/dataset.h"

static void release_nothing(struct ArrowSchema *schema) { schema->release = NULL; }

pennon_status pennon_type_name(const struct ArrowSchema *field, char **out, pennon_error *error) {
    *out = NULL;
    struct ArrowSchema *columns[] = {(struct ArrowSchema *)field};
    const struct ArrowSchema schema = {
        .format = "+s", .n_children = 1, .children = columns, .release = release_nothing};
    pn_arena arena = {0};
    pn_field imported;
    pennon_status status = pn_import_schema(&arena, &schema, &imported, error);
    if (status == PENNON_OK) {
        pn_text name = {0};
        pn_type_print(&imported.type.children[0].type, &name);
        status = pn_text_finish(&name, out, error);
    }
    pn_arena_release(&arena);
    return status;
}
