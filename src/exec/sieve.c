#include "exec/sieve.h"

#include "encoding/kernels.h"
#include "exec/batch.h"

/* What a step has learnt about single values. */
typedef struct verdicts {
    pn_dictionary *dictionary; /* the last one met */
    pn_buffer table;           /* for each of its entries, 0xff if it passes */
    bool knows_null, null_passes;
} verdicts;

struct pn_sieve {
    const pn_filter *filter;
    pn_fragment_reader *reader;
    pn_memory *memory;
    pn_evaluator *evaluator;
    pn_arena arena;
    pn_array *columns; /* made when first needed */
    const pn_array **inputs;
    verdicts *steps;
    pn_buffer passed, judged;
};

static pennon_status check_run(void *run, pennon_error *error) { return pn_run_check(run, error); }

pennon_status pn_sieve_create(pn_run *run, const pn_filter *filter, pn_fragment_reader *reader,
                              pn_sieve **out, pennon_error *error) {
    pn_memory *memory = run->context->memory;
    pn_sieve *sieve = *out = pn_malloc(sizeof *sieve);
    if (!sieve) return pn_out_of_memory(error);
    *sieve = (pn_sieve){.filter = filter, .reader = reader, .memory = memory};
    sieve->passed.memory = sieve->judged.memory = memory;
    sieve->columns = PN_NEW(&sieve->arena, pn_array, filter->column_count);
    sieve->inputs = PN_NEW(&sieve->arena, const pn_array *, filter->column_count);
    sieve->steps = PN_NEW(&sieve->arena, verdicts, filter->step_count);
    pennon_status status = sieve->columns && sieve->inputs && sieve->steps
                               ? pn_evaluator_create(filter, memory, &sieve->evaluator, error)
                               : pn_out_of_memory(error);
    if (status == PENNON_OK) {
        pn_evaluator_watch(sieve->evaluator, check_run, run);
    } else {
        pn_sieve_close(sieve);
        *out = NULL;
    }
    return status;
}

void pn_sieve_close(pn_sieve *sieve) {
    if (!sieve) return;
    for (size_t i = 0; sieve->columns && i < sieve->filter->column_count; i++)
        pn_array_release(&sieve->columns[i]);
    for (size_t i = 0; sieve->steps && i < sieve->filter->step_count; i++) {
        pn_dictionary_release(sieve->steps[i].dictionary);
        pn_buffer_release(&sieve->steps[i].table);
    }
    pn_evaluator_close(sieve->evaluator);
    pn_buffer_release(&sieve->passed);
    pn_buffer_release(&sieve->judged);
    pn_arena_release(&sieve->arena);
    pn_free(sieve);
}

/* Empties a column's array for `rows` more. One row may be of any size. */
static pennon_status prepare_column(pn_sieve *sieve, size_t column, size_t rows,
                                    pennon_error *error) {
    pn_array *array = &sieve->columns[column];
    sieve->inputs[column] = array;
    if (array->limit == PN_MOST_BUFFER_BYTES && rows > 1) {
        pn_array_clear(array);
        return PENNON_OK;
    }
    pn_array_release(array);
    return pn_batch_init(array, &sieve->filter->columns[column].type, rows, sieve->memory, error);
}

/* Runs a step of one column on `values`, into sieve->judged. */
static pennon_status judge(pn_sieve *sieve, size_t step, const pn_array *values,
                           pennon_error *error) {
    sieve->inputs[sieve->filter->steps[step].columns[0]] = values;
    PN_TRY(pn_buffer_reset(&sieve->judged, pn_bitmap_size(values->length), error));
    return pn_evaluator_run(sieve->evaluator, step, sieve->inputs, values->length,
                            sieve->judged.data, error);
}

static pennon_status judge_codes(pn_sieve *sieve, size_t step, const pn_coded *coded, size_t count,
                                 pennon_error *error) {
    verdicts *known = &sieve->steps[step];
    const size_t size = coded->values->length;
    if (known->dictionary != coded->dictionary) {
        PN_TRY(judge(sieve, step, coded->values, error));
        PN_TRY(pn_buffer_reset(&known->table, size, error));
        for (size_t i = 0; i < size; i++)
            known->table.data[i] = pn_bit(sieve->judged.data, i) ? 0xff : 0;
        pn_dictionary_release(known->dictionary);
        known->dictionary = pn_dictionary_retain(coded->dictionary);
    }
    pn_decoders()->look_up(coded->codes, count, known->table.data, size, sieve->passed.data);
    return PENNON_OK;
}

static pennon_status judge_runs(pn_sieve *sieve, size_t step, const pn_coded *coded,
                                pennon_error *error) {
    PN_TRY(judge(sieve, step, coded->values, error));
    for (size_t run = 0, start = 0; run < coded->values->length; start = coded->run_ends[run++])
        pn_bitmap_fill(sieve->passed.data, start, coded->run_ends[run] - start,
                       pn_bit(sieve->judged.data, run));
    return PENNON_OK;
}

static pennon_status judge_nulls(pn_sieve *sieve, size_t step, const uint8_t *validity,
                                 size_t count, pennon_error *error) {
    verdicts *known = &sieve->steps[step];
    if (!known->knows_null) {
        pn_array *null = &sieve->columns[sieve->filter->steps[step].columns[0]];
        PN_TRY(pn_array_append_nulls(null, 1, error));
        PN_TRY(judge(sieve, step, null, error));
        known->knows_null = true;
        known->null_passes = pn_bit(sieve->judged.data, 0);
    }
    uint8_t *passed = sieve->passed.data, if_null = known->null_passes ? 0xff : 0;
    for (size_t i = 0; i < pn_bitmap_size(count); i++)
        passed[i] = (uint8_t)((passed[i] & validity[i]) | (if_null & ~validity[i]));
    return PENNON_OK;
}

pennon_status pn_sieve_run(pn_sieve *sieve, size_t step, const pn_fragment *fragment, pn_rows rows,
                           const uint8_t **passed, pennon_error *error) {
    const pn_filter_step *about = &sieve->filter->steps[step];
    PN_TRY(pn_buffer_reset(&sieve->passed, pn_bitmap_size(rows.count), error));
    *passed = sieve->passed.data;
    for (size_t i = 0; i < about->column_count; i++) {
        const pn_field *field = &sieve->filter->columns[about->columns[i]];
        pn_array *array = &sieve->columns[about->columns[i]];
        PN_TRY(prepare_column(sieve, about->columns[i], rows.count, error));

        /* A dictionary has values of rows that are not ours, which must raise no error. */
        pn_coded coded = {0};
        if (about->column_count == 1 && !about->can_fail)
            PN_TRY(
                pn_fragment_read_coded(sieve->reader, fragment, field, rows, array, &coded, error));
        if (coded.values) {
            PN_TRY(coded.codes ? judge_codes(sieve, step, &coded, rows.count, error)
                               : judge_runs(sieve, step, &coded, error));
            return coded.validity ? judge_nulls(sieve, step, coded.validity, rows.count, error)
                                  : PENNON_OK;
        }
        PN_TRY(pn_fragment_read(sieve->reader, fragment, field, rows, array, error));
    }
    return pn_evaluator_run(sieve->evaluator, step, sieve->inputs, rows.count, sieve->passed.data,
                            error);
}
