/* runs.c inverts the rows, partition.c merges the result, and this adds metadata.lance. An update
 * analyzes the rows of the segments that it takes in again, so the words of deleted rows go. */
#include "write/index/text/inverted.h"

#include "base/wire/roaring.h"
#include "index/file.h"
#include "index/text/format.h"
#include "text/settings.h"
#include "write/index/text/partition.h"
#include "write/index/text/posting_writer.h"

enum { VERSION = 2 };

static pennon_status read_settings(const pn_snapshot *table, const pn_segment *segment,
                                   pn_arena *arena, pn_analyzer_settings *out,
                                   pennon_error *error) {
    pn_workspace work;
    pn_workspace_init(&work, table->context->memory);
    pn_index_file file;
    pennon_status status =
        pn_index_file_open(table, segment, PN_TEXT_METADATA_FILE, &work, &file, error);
    if (status == PENNON_OK)
        status = pn_analyzer_settings_read(arena, file.schema, segment->details, out, error);
    pn_index_file_close(&file);
    pn_workspace_release(&work);
    return status;
}

static pennon_status check_analyzer(const pn_analyzer_settings *settings, pennon_error *error) {
    pn_analyzer *analyzer;
    PN_TRY(pn_analyzer_create(settings, &analyzer, error));
    pn_analyzer_close(analyzer);
    return PENNON_OK;
}

/* Lists their numbers as JSON. */
static pennon_status write_partitions(pn_index_build *build, const pn_text_runs *runs,
                                      bool has_positions, pn_text *numbers, pennon_error *error) {
    const pn_text_run *list = (const pn_text_run *)runs->list.data;
    const size_t count = runs->list.size / sizeof *list;
    uint64_t steps = 0;
    for (size_t i = 0; i < count; i++) steps += list[i].terms;
    pn_index_progress_stage(build->progress, "writing", steps);
    pn_text_add(numbers, "[");
    for (size_t done = 0, number = 0; done < count; number++) {
        const size_t some = pn_text_partition_fit(build, list + done, count - done);
        PN_TRY(
            pn_text_partition_write(build, number, has_positions, runs, list + done, some, error));
        pn_text_format(numbers, "%s%zu", number ? "," : "", number);
        done += some;
    }
    pn_text_add(numbers, "]");
    return numbers->failed ? pn_out_of_memory(error) : PENNON_OK;
}

static pennon_status write_metadata(pn_index_build *build, const pn_analyzer_settings *settings,
                                    const char *partitions, pennon_error *error) {
    const pn_field column = {.name = PN_TEXT_DELETED_FRAGMENTS, .type.id = PN_BINARY};
    pn_index_writer *file = NULL;
    pn_buffer none = {0};
    char *params = NULL;
    pennon_status status = pn_analyzer_settings_print(settings, &params, error);
    if (status == PENNON_OK) status = pn_roaring_write_list(NULL, 0, &none, error);
    if (status == PENNON_OK)
        status = pn_index_writer_open(build, PN_TEXT_METADATA_FILE, &column, 1, &file, error);
    if (status == PENNON_OK) {
        pn_index_writer_add_metadata(file, PN_TEXT_PARAMS_KEY, params);
        pn_index_writer_add_metadata(file, PN_TEXT_PARTITIONS_KEY, partitions);
        pn_index_writer_add_metadata(file, PN_TEXT_TOKEN_SET_KEY, PN_TEXT_TOKEN_SET_FST);
        pn_describe_postings(file, settings->with_position);
        status = pn_index_writer_append_row(file, &(pn_bytes){none.data, none.size}, error);
    }
    if (status == PENNON_OK) status = pn_index_writer_finish(file, error);
    pn_index_writer_close(file);
    pn_buffer_release(&none);
    pn_free(params);
    return status;
}

/* A segment that joins those of an earlier generation must be known for one of them. */
static void write_details(pn_index_build *build, const pn_analyzer_settings *settings) {
    build->version = VERSION;
    pn_analyzer_settings_put(settings, &build->details);
    pn_proto_put_uint(&build->details, PN_INVERTED_BLOCK_SIZE, PN_TEXT_BLOCK);
    if (settings->generation <= PN_LANCE_11)
        pn_proto_put_uint(&build->details, PN_INVERTED_POSTING_FORMAT, VERSION);
}

static pennon_status build_inverted(pn_index_build *build, pennon_error *error) {
    const pn_old_segments *old = build->old;
    pn_analyzer_settings settings;
    PN_TRY(old ? read_settings(old->table, old->model, &build->arena, &settings, error)
               : pn_analyzer_settings_choose(&build->arena, build->settings, build->setting_count,
                                             &settings, error));
    PN_TRY(check_analyzer(&settings, error));
    write_details(build, &settings);
    pn_text_runs runs = {0};
    pn_text partitions = {0};
    pennon_status status = pn_text_runs_make(build, &settings, &runs, error);
    if (status == PENNON_OK)
        status = write_partitions(build, &runs, settings.with_position, &partitions, error);
    pn_text_runs_release(&runs);
    if (status == PENNON_OK) status = write_metadata(build, &settings, partitions.data, error);
    pn_text_release(&partitions);
    return status;
}

/* The releases of Lance that write an older format do not read ours. */
static pennon_status can_update(const pn_snapshot *table, const pn_segment *model,
                                const pn_segment *other, bool *out, pennon_error *error) {
    *out = true;
    if (model != other) return PENNON_OK;
    pn_arena arena = {0};
    pn_analyzer_settings settings = {0};
    pennon_status status = model->version == VERSION
                               ? read_settings(table, model, &arena, &settings, error)
                               : PENNON_OK;
    if (status == PENNON_OK && (model->version != VERSION || settings.generation == PN_LANCE_0))
        status = pn_unsupported(error, PENNON_REASON_ENCODING,
                                "it has another format than Pennon writes; build it again");
    if (status == PENNON_OK) status = check_analyzer(&settings, error);
    pn_arena_release(&arena);
    return status;
}

static bool is_text(const pn_field *field) {
    return !field->is_jsonb && pn_can_analyze(&field->type);
}

const pn_index_builder pn_inverted_builder = {
    .type = "INVERTED",
    .kind = PN_INDEX_INVERTED,
    .details_type = "/lance.table.InvertedIndexDetails",
    .settings = pn_analyzer_setting_names,
    .prefers_ids = true,
    .build = build_inverted,
    .can_merge = can_update,
    .can_index = is_text,
    .wanted_column = "text or a list of texts",
};
