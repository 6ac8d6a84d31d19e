#include "exec/scan/filter_step.h"

#include "encoding/kernels.h"
#include "exec/batch.h"
#include "expr/needles.h"

/* What a step has learnt about single values. */
typedef struct verdicts {
    pn_dictionary *dictionary; /* the last one met */
    pn_buffer table;           /* for each of its entries, 0xff if it passes */
    bool knows_null, null_passes;
    pn_fsst_search *search; /* NULL if the step has no needles */
} verdicts;

/* The rows that a column's array holds from the last step that read it. */
typedef struct held_rows {
    const pn_fragment *fragment; /* NULL if it holds no range */
    pn_rows range;
    bool has_blanks; /* a search may have emptied strings */
} held_rows;

struct pn_step_runner {
    const pn_filter *filter;
    pn_fragment_reader *reader;
    pn_decoder *decoder; /* the reader's */
    pn_memory *memory;
    pn_evaluator *evaluator;
    pn_arena arena;
    pn_array *columns; /* made when first needed */
    pn_quota quota;    /* of those */
    held_rows *held;
    const pn_array **inputs;
    verdicts *steps;
    pn_buffer passed, judged;
};

static pennon_status check_run(void *run, pennon_error *error) { return pn_run_check(run, error); }

static pennon_status create_searches(pn_step_runner *runner, pennon_error *error) {
    for (size_t i = 0; i < runner->filter->step_count; i++) {
        pn_needles needles;
        if (pn_step_needles(runner->filter, i, &needles))
            PN_TRY(
                pn_fsst_search_create(&needles, runner->memory, &runner->steps[i].search, error));
    }
    return PENNON_OK;
}

pennon_status pn_step_runner_create(pn_run *run, const pn_filter *filter,
                                    pn_fragment_reader *reader, pn_workspace *work,
                                    pn_step_runner **out, pennon_error *error) {
    pn_memory *memory = run->context->memory;
    pn_step_runner *runner = *out = pn_malloc(sizeof *runner);
    if (!runner) return pn_out_of_memory(error);
    *runner = (pn_step_runner){.filter = filter,
                               .reader = reader,
                               .decoder = &work->decoder,
                               .memory = memory,
                               .quota.limit = PN_MOST_BATCH_BYTES};
    runner->passed.memory = runner->judged.memory = memory;
    runner->columns = PN_NEW(&runner->arena, pn_array, filter->column_count);
    runner->held = PN_NEW(&runner->arena, held_rows, filter->column_count);
    runner->inputs = PN_NEW(&runner->arena, const pn_array *, filter->column_count);
    runner->steps = PN_NEW(&runner->arena, verdicts, filter->step_count);
    pennon_status status = runner->columns && runner->held && runner->inputs && runner->steps
                               ? pn_evaluator_create(filter, memory, &runner->evaluator, error)
                               : pn_out_of_memory(error);
    if (status == PENNON_OK) status = create_searches(runner, error);
    if (status == PENNON_OK) {
        pn_evaluator_set_check(runner->evaluator, check_run, run);
    } else {
        pn_step_runner_close(runner);
        *out = NULL;
    }
    return status;
}

void pn_step_runner_close(pn_step_runner *runner) {
    if (!runner) return;
    for (size_t i = 0; runner->columns && i < runner->filter->column_count; i++)
        pn_array_release(&runner->columns[i]);
    for (size_t i = 0; runner->steps && i < runner->filter->step_count; i++) {
        pn_dictionary_release(runner->steps[i].dictionary);
        pn_buffer_release(&runner->steps[i].table);
        pn_fsst_search_close(runner->steps[i].search);
    }
    pn_evaluator_close(runner->evaluator);
    pn_buffer_release(&runner->passed);
    pn_buffer_release(&runner->judged);
    pn_arena_release(&runner->arena);
    pn_free(runner);
}

/* Empties a column's array for `rows` more. One row may be of any size. */
static pennon_status prepare_column(pn_step_runner *runner, size_t column, size_t rows,
                                    pennon_error *error) {
    pn_array *array = &runner->columns[column];
    runner->inputs[column] = array;
    runner->held[column].fragment = NULL;
    if (array->validity.quota && rows > 1) {
        pn_array_clear(array);
        return PENNON_OK;
    }
    pn_array_release(array);
    PN_TRY(pn_array_init(array, &runner->filter->columns[column].type, runner->memory, error));
    pn_array_set_limit(array, rows > 1 ? runner->quota.limit : PN_MOST_ROW_BYTES);
    if (rows > 1) pn_array_set_quota(array, &runner->quota);
    return PENNON_OK;
}

/* Runs a step of one column on `values`, into runner->judged. */
static pennon_status judge(pn_step_runner *runner, size_t step, const pn_array *values,
                           pennon_error *error) {
    runner->inputs[runner->filter->steps[step].columns[0]] = values;
    PN_TRY(pn_buffer_reset(&runner->judged, pn_bitmap_size(values->length), error));
    return pn_evaluator_run(runner->evaluator, step, runner->inputs, values->length,
                            runner->judged.data, error);
}

static pennon_status judge_codes(pn_step_runner *runner, size_t step, const pn_coded *coded,
                                 size_t count, pennon_error *error) {
    verdicts *known = &runner->steps[step];
    const size_t size = coded->values->length;
    if (known->dictionary != coded->dictionary) {
        PN_TRY(judge(runner, step, coded->values, error));
        PN_TRY(pn_buffer_reset(&known->table, size, error));
        for (size_t i = 0; i < size; i++)
            known->table.data[i] = pn_bit(runner->judged.data, i) ? 0xff : 0;
        pn_dictionary_release(known->dictionary);
        known->dictionary = pn_dictionary_retain(coded->dictionary);
    }
    pn_decoders()->look_up(coded->codes, count, known->table.data, size, runner->passed.data);
    return PENNON_OK;
}

static pennon_status judge_runs(pn_step_runner *runner, size_t step, const pn_coded *coded,
                                pennon_error *error) {
    PN_TRY(judge(runner, step, coded->values, error));
    for (size_t run = 0, start = 0; run < coded->values->length; start = coded->run_ends[run++])
        pn_bitmap_fill(runner->passed.data, start, coded->run_ends[run] - start,
                       pn_bit(runner->judged.data, run));
    return PENNON_OK;
}

static pennon_status judge_nulls(pn_step_runner *runner, size_t step, const uint8_t *validity,
                                 size_t count, pennon_error *error) {
    verdicts *known = &runner->steps[step];
    if (!known->knows_null) {
        pn_array *null = &runner->columns[runner->filter->steps[step].columns[0]];
        PN_TRY(pn_array_append_nulls(null, 1, error));
        PN_TRY(judge(runner, step, null, error));
        known->knows_null = true;
        known->null_passes = pn_bit(runner->judged.data, 0);
    }
    uint8_t *passed = runner->passed.data, if_null = known->null_passes ? 0xff : 0;
    for (size_t i = 0; i < pn_bitmap_size(count); i++)
        passed[i] = (uint8_t)((passed[i] & validity[i]) | (if_null & ~validity[i]));
    return PENNON_OK;
}

/* With a search, strings that are of no interest to the step may be left empty. */
static pennon_status read_column(pn_step_runner *runner, pn_fsst_search *search,
                                 const pn_fragment *fragment, const pn_field *field, pn_rows rows,
                                 pn_array *array, pennon_error *error) {
    if (search) pn_fsst_search_begin(search, array);
    runner->decoder->search = search;
    const pennon_status status =
        pn_fragment_read(runner->reader, fragment, field, rows, array, error);
    runner->decoder->search = NULL;
    return status;
}

static pennon_status run_step(pn_step_runner *runner, size_t step, const pn_fragment *fragment,
                              pn_rows rows, pennon_error *error) {
    const pn_filter_step *about = &runner->filter->steps[step];
    PN_TRY(pn_buffer_reset(&runner->passed, pn_bitmap_size(rows.count), error));
    for (size_t i = 0; i < about->column_count; i++) {
        const pn_field *field = &runner->filter->columns[about->columns[i]];
        pn_array *array = &runner->columns[about->columns[i]];
        PN_TRY(prepare_column(runner, about->columns[i], rows.count, error));

        /* A dictionary has values of rows that are not ours, which must raise no error. */
        pn_coded coded = {0};
        if (about->column_count == 1 && !about->can_fail)
            PN_TRY(pn_fragment_read_coded(runner->reader, fragment, field, rows, array, &coded,
                                          error));
        if (coded.values) {
            PN_TRY(coded.codes ? judge_codes(runner, step, &coded, rows.count, error)
                               : judge_runs(runner, step, &coded, error));
            return coded.validity ? judge_nulls(runner, step, coded.validity, rows.count, error)
                                  : PENNON_OK;
        }
        pn_fsst_search *search = runner->steps[step].search;
        PN_TRY(read_column(runner, search, fragment, field, rows, array, error));
        if (!rows.picks)
            runner->held[about->columns[i]] = (held_rows){fragment, rows, search != NULL};
    }
    return pn_evaluator_run(runner->evaluator, step, runner->inputs, rows.count,
                            runner->passed.data, error);
}

/* A few small columns are worth keeping for the next rows, since their buffers are in cache. */
pennon_status pn_step_runner_run(pn_step_runner *runner, size_t step, const pn_fragment *fragment,
                                 pn_rows rows, const uint8_t **passed, pennon_error *error) {
    pennon_status status = run_step(runner, step, fragment, rows, error);
    *passed = runner->passed.data;
    const pn_filter_step *about = &runner->filter->steps[step];
    const bool keeps = runner->quota.used <= PN_BATCH_BYTES && rows.count > 1;
    for (size_t i = 0; !keeps && i < about->column_count; i++) {
        pn_array_release(&runner->columns[about->columns[i]]);
        runner->held[about->columns[i]].fragment = NULL;
    }
    return status;
}

static bool has_empty_value(const pn_array *strings, pn_rows rows) {
    for (size_t i = 0; i < rows.count; i++) {
        if (pn_array_value(strings, pn_rows_at(rows, i)).size == 0) return true;
    }
    return false;
}

const pn_array *pn_step_runner_find(const pn_step_runner *runner, const pn_fragment *fragment,
                                    const pn_field *field, pn_rows *rows) {
    for (size_t i = 0; rows->count && i < runner->filter->column_count; i++) {
        const pn_field *column = &runner->filter->columns[i];
        const pn_array *array = &runner->columns[i];
        const held_rows *held = &runner->held[i];
        if (held->fragment != fragment || column->id != field->id) continue;
        if (array->layout != PN_LAYOUT_BYTES || column->type.id != field->type.id ||
            column->is_jsonb != field->is_jsonb || pn_rows_at(*rows, 0) < held->range.first ||
            pn_rows_end(*rows) > pn_rows_end(held->range))
            return NULL;
        const pn_rows within = pn_rows_from(*rows, held->range.first);
        if (held->has_blanks && has_empty_value(array, within)) return NULL;
        *rows = within;
        return array;
    }
    return NULL;
}
