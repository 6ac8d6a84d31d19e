/* Building, updating and dropping indexes. */
#include "pennon/index.h"

#include "base/utf8.h"
#include "table/blob.h"
#include "table/column_path.h"
#include "write/index/update.h"
#include "write/rerun.h"

/* One of the three calls. */
typedef struct index_call {
    /* Fills in the edits for the base, which has the indexes of `list`. */
    pennon_status (*plan)(struct index_call *self, const pn_snapshot *base, pennon_error *error);
    bool skips_ahead; /* see write/rerun.h */
    const char *column;
    const pn_index_builder *builder;
    pennon_index_options options;
    pennon_update_indexes_options update;
    pn_index_progress progress;
    /* Of one run. */
    pn_arena arena;
    pn_index_list *list;
    pn_index_edit *edits; /* room for one more than there are indexes */
    size_t edit_count;
} index_call;

static size_t count_indexes(const index_call *self) { return self->list ? self->list->count : 0; }

static const pn_index *find_index(const index_call *self, const char *name) {
    for (size_t i = 0; i < count_indexes(self); i++) {
        if (strcmp(self->list->indexes[i].name, name) == 0) return &self->list->indexes[i];
    }
    return NULL;
}

static pennon_status open_base(const pn_target *target, pennon_dataset **out, pennon_error *error) {
    if (!out) return PENNON_OK;
    PN_TRY(pn_dataset_create(target->base, target->dataset, out, error));
    pn_entry_attach(target->entry, *out);
    return PENNON_OK;
}

static pennon_status plan_and_commit(index_call *self, const pn_target *target, pn_change *change,
                                     pennon_dataset **out, pennon_error *error) {
    PN_TRY(pn_index_list_load(target->base, NULL, &self->list, error));
    self->edits = PN_NEW(&self->arena, pn_index_edit, count_indexes(self) + 1);
    if (!self->edits) return pn_out_of_memory(error);
    PN_TRY(self->plan(self, target->base, error));
    if (self->edit_count == 0) return open_base(target, out, error);
    return pn_commit_index_edits(target, change, self->edits, self->edit_count, out, error);
}

static pennon_status run(void *user, const pn_target *target, pn_change *change,
                         pennon_dataset **out, pennon_error *error) {
    index_call *self = user;
    const pennon_status status = plan_and_commit(self, target, change, out, error);
    for (size_t i = 0; i < self->edit_count; i++) {
        pn_new_segment *added = &self->edits[i].added;
        if (status != PENNON_OK && status != PENNON_OUTCOME_UNKNOWN && added->entry.bytes.size)
            pn_new_segment_discard(target->base, added);
        pn_new_segment_release(added);
    }
    pn_index_list_release(self->list);
    pn_arena_release(&self->arena);
    self->list = NULL;
    self->edit_count = 0;
    return status;
}

static pennon_status call(index_call *self, pennon_dataset *dataset, pennon_dataset **out,
                          pennon_error *error) {
    pennon_error unwanted;
    if (!error) error = &unwanted;
    pn_index_progress_begin(&self->progress, self->options.poll, self->options.poll_user);
    pn_target target = {0};
    const pn_rerun rerun = {.change.operation = &pn_create_index_operation,
                            .skips_ahead = self->skips_ahead,
                            .run = run,
                            .user = self};
    pennon_status status = pn_target_of(dataset, &target, error);
    if (status == PENNON_OK) status = pn_run_until_committed(&target, &rerun, out, error);
    pn_target_release(&target);
    return pn_index_progress_end(&self->progress, status, error);
}

static pennon_status find_column(const index_call *self, const pn_snapshot *table,
                                 pn_column_path *path, pennon_error *error) {
    const pn_index_builder *builder = self->builder;
    PN_TRY(pn_column_find(&table->schema, self->column, 0, path, error));
    const pn_field *field = path->fields[path->depth - 1];
    for (size_t i = 0; i < path->depth; i++) {
        if (pn_is_blob_description(path->fields[i]))
            return pn_invalid(error, "'%s' holds blobs, which take no index",
                              path->fields[i]->name);
    }
    if (field->id < 0)
        return pn_invalid(error, "'%s' is a metadata column, which takes no index", self->column);
    if (!builder->can_index || builder->can_index(field)) return PENNON_OK;
    if (field->is_jsonb)
        return pn_unsupported(error, PENNON_REASON_TYPE,
                              "'%s' is JSON, on which Pennon builds no %s index; add a column "
                              "such as json_get_string(%s, 'key'), and index that",
                              self->column, builder->type, self->column);
    return pn_invalid(error, "%s needs %s, and '%s' is %s", builder->type, builder->wanted_column,
                      self->column, pn_type_name(&field->type).text);
}

static pennon_status choose_name(index_call *self, const pn_column_path *path, const char **out,
                                 pennon_error *error) {
    *out = self->options.name;
    if (!*out) {
        pn_text name = {0};
        for (size_t i = 0; i < path->depth; i++) pn_column_print(path->fields[i]->name, &name);
        pn_text_add(&name, "_idx");
        PN_TRY(pn_text_store(&name, &self->arena, out, error));
    }
    if (!**out || !pn_is_utf8(pn_bytes_of(*out)) || pn_without_prefix(*out, "__lance"))
        return pn_invalid(error, "an index's name must be text that is not empty, and must not "
                                 "start with __lance");
    const pn_index *former = find_index(self, *out);
    if (!former || self->options.replace) return PENNON_OK;
    return pn_invalid(error,
                      "there is already a %s index named '%s'; give another name, or ask to "
                      "replace it",
                      former->type, *out);
}

static pennon_status plan_creation(index_call *self, const pn_snapshot *base, pennon_error *error) {
    pn_column_path path;
    PN_TRY(find_column(self, base, &path, error));
    pn_index_edit *edit = &self->edits[self->edit_count++];
    PN_TRY(choose_name(self, &path, &edit->name, error));
    edit->field_id = path.fields[path.depth - 1]->id;
    const pn_segment_request request = {.table = base,
                                        .builder = self->builder,
                                        .name = edit->name,
                                        .field_id = edit->field_id,
                                        .setting_count = self->options.setting_count,
                                        .settings = self->options.settings,
                                        .progress = &self->progress};
    return pn_segment_write(&request, &edit->added, error);
}

pennon_status pennon_dataset_create_index(pennon_dataset *dataset, const char *column,
                                          const char *type, const pennon_index_options *options,
                                          pennon_dataset **out, pennon_error *error) {
    if (out) *out = NULL;
    if (!column || !type) return pn_invalid(error, "an index needs a column and a type");
    index_call self = {.plan = plan_creation, .column = column};
    PN_TRY(pn_options_read(options, &self.options, sizeof self.options, error));
    PN_TRY(pn_index_builder_find(type, &self.builder, error));
    PN_TRY(pn_index_settings_check(self.builder, self.options.settings, self.options.setting_count,
                                   error));
    return call(&self, dataset, out, error);
}

static pennon_status plan_updates(index_call *self, const pn_snapshot *base, pennon_error *error) {
    for (size_t i = 0; i < count_indexes(self); i++) {
        const pn_index *index = &self->list->indexes[i];
        pn_index_edit *edit = &self->edits[self->edit_count];
        const char *obstacle;
        const pennon_status status = pn_index_update(base, self->list, index, &self->progress,
                                                     &self->arena, edit, &obstacle, error);
        self->edit_count += edit->name != NULL;
        PN_TRY(status);
        if (obstacle && self->update.on_skipped)
            self->update.on_skipped(self->update.user, index->name, obstacle);
    }
    return PENNON_OK;
}

pennon_status pennon_dataset_update_indexes(pennon_dataset *dataset,
                                            const pennon_update_indexes_options *options,
                                            pennon_dataset **out, pennon_error *error) {
    if (out) *out = NULL;
    index_call self = {.plan = plan_updates, .skips_ahead = true};
    PN_TRY(pn_options_read(options, &self.update, sizeof self.update, error));
    self.options.poll = self.update.poll;
    self.options.poll_user = self.update.user;
    return call(&self, dataset, out, error);
}

static pennon_status plan_drop(index_call *self, const pn_snapshot *base, pennon_error *error) {
    (void)base;
    const char *name = self->options.name;
    if (find_index(self, name)) {
        self->edits[self->edit_count++].name = name;
        return PENNON_OK;
    }
    pn_text names = {0};
    for (size_t i = 0; i < count_indexes(self); i++)
        pn_text_format(&names, "%s'%s'", i ? ", " : "", self->list->indexes[i].name);
    const pennon_status status =
        pn_not_found(error, "there is no index named '%s'; the table has %s", name,
                     names.size ? pn_text_view(&names) : "none");
    pn_text_release(&names);
    return status;
}

pennon_status pennon_dataset_drop_index(pennon_dataset *dataset, const char *name,
                                        pennon_dataset **out, pennon_error *error) {
    if (out) *out = NULL;
    if (!name) return pn_invalid(error, "an index is dropped by its name, and none was given");
    index_call self = {.plan = plan_drop, .skips_ahead = true, .options.name = name};
    return call(&self, dataset, out, error);
}
