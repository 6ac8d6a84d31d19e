#include "index/scalar/report.h"

static const pn_field *find_field(const pn_field *fields, size_t count, int32_t id) {
    for (const pn_field *field = fields; field < fields + count; field++) {
        const pn_field *found =
            field->id == id ? field : find_field(field->type.children, field->type.child_count, id);
        if (found) return found;
    }
    return NULL;
}

static void report_index(const pn_snapshot *snapshot, const pn_index *index, pn_index_note note,
                         pn_text *out) {
    uint64_t rows = 0;
    for (const pn_segment *segment = index->segments;
         segment < index->segments + index->segment_count; segment++) {
        if (!segment->obstacle) rows += segment->covered_rows;
        if (!note.trouble) note.trouble = segment->obstacle;
    }
    if (note.use == PN_INDEX_USED) {
        pn_text_format(out, "used, covers %" PRIu64 " of %" PRIu64 " rows", rows,
                       snapshot->live_rows);
        if (note.trouble) pn_text_format(out, "; a part is skipped: %s", note.trouble);
    } else if (note.trouble) {
        pn_text_format(out, "skipped: %s", note.trouble);
    } else if (note.use == PN_INDEX_DEARER) {
        pn_text_add(out, "not used: a scan is cheaper");
    } else {
        pn_text_add(out, rows ? "not used: it would not narrow this filter"
                              : "not used: it covers no rows");
    }
}

void pn_report_indexes(const pn_snapshot *snapshot, const pn_index_list *list,
                       const pn_index_note *notes, const pn_filter *filter, pn_text *out) {
    for (size_t i = 0; i < list->count; i++) {
        const pn_index *index = &list->indexes[i];
        if (index->kind == PN_INDEX_VECTOR || index->field_count == 0) continue;
        const pn_field *field =
            find_field(filter->columns, filter->column_count, index->field_ids[0]);
        if (!field) continue;
        pn_text_format(out, "%s (%s on %s): ", index->name, index->type, field->name);
        report_index(snapshot, index, notes ? notes[i] : (pn_index_note){0}, out);
        pn_text_add(out, "\n");
    }
}
