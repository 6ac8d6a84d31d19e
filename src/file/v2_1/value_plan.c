/* Choosing how to store a page's values. Each encoding that could suit them encodes a few chunks,
 * and the smallest wins, after a handicap for what it costs to read. */
#include "encoding/bitpack.h"
#include "encoding/fsst_write.h"
#include "encoding/plain.h"
#include "file/v2_1/page_write.h"

/* Values of this size on average, or one of the longest, make a page full-zip. */
enum { LARGE_VALUE = 256, LONGEST_IN_CHUNK_2_1 = 8 << 10, LONGEST_IN_CHUNK_2_2 = 64 << 10 };

/* A take reads and decodes whole chunks, so they are small unless zstd needs more to work on. */
enum { CHUNK_VALUES = 4096, CHUNK_BYTES = 4 << 10, RUN_CHUNK_VALUES = 2048 };
enum { ZSTD_CHUNK_VALUES = 8192, ZSTD_CHUNK_BYTES_2_1 = 16 << 10, ZSTD_CHUNK_BYTES_2_2 = 64 << 10 };

/* A reader loads a page's whole dictionary, however few rows it wants. */
enum { MOST_ENTRIES = 1 << 16, MOST_DICTIONARY_BYTES = 1 << 20 };

/* Below these a page is not worth the attempt. */
enum { LEAST_CODED = 64, LEAST_COMPRESSED_BYTES = 512, LEAST_FSST_BYTES = 32 << 10 };

/* Handicaps, as the percentage at which a size is counted. */
typedef struct handicaps {
    unsigned packed, runs, dictionary, fsst, general;
} handicaps;

static const handicaps FAST = {
    .packed = 105, .runs = 130, .dictionary = 125, .fsst = 120, .general = 200};
static const handicaps SMALL = {
    .packed = 101, .runs = 101, .dictionary = 102, .fsst = 100, .general = 105};

typedef struct planner {
    pn_page_work *work;
    const handicaps *handicap;
    pn_buffer trial;
} planner;

static uint64_t power_of_two_within(uint64_t value) {
    return (uint64_t)1 << (pn_bits_needed(value) - 1);
}

size_t pn_plan_chunk_length(const pn_value_plan *plan, size_t first) {
    const pn_array *from = plan->from;
    size_t count = pn_min(plan->chunk_values, from->length - first);
    while (from->layout == PN_LAYOUT_BYTES && count > 2 &&
           count * from->width + pn_array_offset(from, first + count) -
                   pn_array_offset(from, first) >
               plan->chunk_bytes)
        count = power_of_two_within(count - 1);
    return count;
}

/* Sets plan->size from a sample of chunks, evenly spaced. */
static pennon_status estimate(planner *choice, pn_value_plan *plan, pennon_error *error) {
    enum { MOST_SAMPLES = 8, CHUNKS_PER_SAMPLE = 32, HEADER = 12 };
    const pn_array *from = plan->from;
    const size_t chunks = from->length / pn_plan_chunk_length(plan, 0);
    const size_t samples = pn_min(pn_div_up(chunks, CHUNKS_PER_SAMPLE), MOST_SAMPLES);
    uint64_t plain = 0, encoded = 0;
    for (size_t i = 0, sizes[PN_MOST_CHUNK_BUFFERS]; i < samples; i++) {
        const size_t first =
            chunks > 1 ? (2 * i + 1) * (chunks - 1) / (2 * samples) * (from->length / chunks) : 0;
        const pn_rows rows = pn_rows_range(first, pn_plan_chunk_length(plan, first));
        choice->trial.size = 0;
        PN_TRY(pn_encode_chunk(choice->work->encoder, plan->encoding, from, rows, &choice->trial,
                               sizes, error));
        encoded += choice->trial.size + HEADER;
        plain += rows.count * pn_max(from->width, 1);
        if (from->layout == PN_LAYOUT_BYTES)
            plain += pn_array_offset(from, pn_rows_end(rows)) - pn_array_offset(from, first);
    }
    const uint64_t whole = from->layout == PN_LAYOUT_BYTES ? from->offsets.size + from->values.size
                                                           : from->length * pn_max(from->width, 1);
    plan->size = encoded * whole / pn_max(plain, 1);
    return PENNON_OK;
}

static const pn_encoding *keep(pn_page_work *work, pn_encoding encoding) {
    pn_encoding *kept = PN_NEW(&work->arena, pn_encoding, 1);
    if (kept) *kept = encoding;
    return kept;
}

static void take_if_better(pn_value_plan *best, pn_value_plan plan) {
    if (!best->encoding || plan.cost < best->cost) *best = plan;
}

/* plan.encoding is NULL if there was no memory for it. */
static pennon_status try_plan(planner *choice, pn_value_plan plan, unsigned handicap,
                              pn_value_plan *best, pennon_error *error) {
    if (!plan.encoding) return pn_out_of_memory(error);
    PN_TRY(estimate(choice, &plan, error));
    plan.cost = plan.size * handicap / 100;
    take_if_better(best, plan);
    return PENNON_OK;
}

/* The plan whose chunks hold about `bytes` of `from` in a plain `encoding`. */
static pn_value_plan plan_of(const pn_encoding *encoding, const pn_array *from, size_t bytes,
                             size_t most_values) {
    const size_t width = encoding ? pn_encoded_width(encoding) : 0;
    const size_t values =
        from->layout == PN_LAYOUT_BITS || !width ? most_values : pn_max(bytes / width, 2);
    /* Halving leaves a chunk of strings three quarters full on average. */
    return (pn_value_plan){.encoding = encoding,
                           .from = from,
                           .chunk_values = power_of_two_within(pn_min(values, most_values)),
                           .chunk_bytes = bytes + bytes / 4};
}

/* Tries `inner` under general compression, in chunks that suit the plain encoding. */
static pennon_status try_compressed(planner *choice, const pn_encoding *plain,
                                    const pn_encoding *inner, const pn_array *from,
                                    pn_value_plan *best, pennon_error *error) {
    pn_page_work *work = choice->work;
    if (!inner) return pn_out_of_memory(error);
    if (pn_array_bytes(from) < LEAST_COMPRESSED_BYTES) return PENNON_OK;
    const size_t zstd_bytes =
        work->options.format < PN_FORMAT_2_2 ? ZSTD_CHUNK_BYTES_2_1 : ZSTD_CHUNK_BYTES_2_2;
    const bool is_zstd = work->options.is_small;
    pn_value_plan plan = plan_of(plain, from, is_zstd ? zstd_bytes : CHUNK_BYTES,
                                 is_zstd ? ZSTD_CHUNK_VALUES : CHUNK_VALUES);
    plan.encoding = keep(work, (pn_encoding){.kind = PN_ENCODING_GENERAL,
                                             .codec = is_zstd ? PN_CODEC_ZSTD : PN_CODEC_LZ4,
                                             .inner = inner});
    return try_plan(choice, plan, choice->handicap->general, best, error);
}

static bool is_word(const pn_array *array) {
    return array->layout == PN_LAYOUT_FIXED && array->width <= 8 &&
           __builtin_popcount(array->width) == 1;
}

static pennon_status try_words(planner *choice, const pn_encoding *flat, const pn_array *words,
                               pn_value_plan *best, pennon_error *error) {
    pn_page_work *work = choice->work;
    pn_value_plan plan = {.from = words, .chunk_values = PN_BLOCK_VALUES};
    plan.encoding =
        keep(work, (pn_encoding){.kind = PN_ENCODING_INLINE_BITPACKING, .bits = flat->bits});
    PN_TRY(try_plan(choice, plan, choice->handicap->packed, best, error));
    plan.chunk_values = RUN_CHUNK_VALUES;
    plan.encoding = keep(work, (pn_encoding){.kind = PN_ENCODING_RLE, .bits = flat->bits});
    PN_TRY(try_plan(choice, plan, choice->handicap->runs, best, error));
    if (!work->options.is_small || words->width < 4) return PENNON_OK;
    const pn_encoding *split =
        keep(work, (pn_encoding){.kind = PN_ENCODING_BYTE_STREAM_SPLIT, .bits = flat->bits});
    return try_compressed(choice, flat, split, words, best, error);
}

/* Whether a plain encoding has a form for chunks. */
static bool has_chunk_form(const pn_encoding *encoding) {
    if (encoding->kind == PN_ENCODING_FIXED_SIZE_LIST)
        return pn_chunk_buffer_count(encoding) <= PN_MOST_CHUNK_BUFFERS &&
               has_chunk_form(encoding->inner);
    return encoding->kind != PN_ENCODING_VARIABLE_PACKED_STRUCT &&
           encoding->kind != PN_ENCODING_CONSTANT;
}

/* The encodings that take an array as it is. */
static pennon_status try_direct(planner *choice, const pn_array *from, pn_value_plan *best,
                                pennon_error *error) {
    const pn_encoding *plain = pn_encoding_plain(&choice->work->arena, from);
    if (!plain) return pn_out_of_memory(error);
    if (!has_chunk_form(plain)) return PENNON_OK;
    PN_TRY(try_plan(choice, plan_of(plain, from, CHUNK_BYTES, CHUNK_VALUES), 100, best, error));
    if (is_word(from)) PN_TRY(try_words(choice, plain, from, best, error));
    /* Wide values, such as decimals, have nothing lighter than LZ4. */
    const bool is_wide = from->layout == PN_LAYOUT_FIXED && from->width > 8;
    const bool may_compress =
        choice->work->options.is_small ? pn_chunk_buffer_count(plain) == 1 : is_wide;
    return may_compress ? try_compressed(choice, plain, plain, from, best, error) : PENNON_OK;
}

/* Fills work->narrow_codes. */
static pennon_status resize_codes(pn_page_work *work, const pn_array *codes, size_t width,
                                  pennon_error *error) {
    pn_array *to = &work->narrow_codes;
    *to = pn_array_of_width(width, work->memory);
    PN_TRY(pn_array_reserve_values(to, codes->length * width, error));
    const uint32_t *from = (const uint32_t *)codes->values.data;
    uint8_t *out = to->values.data;
    for (size_t i = 0, count = codes->length; i < count; i++) pn_uint_put(out, width, i, from[i]);
    return pn_plain_grow(to, codes->length, error);
}

static pennon_status try_codes(planner *choice, const pn_array *codes, size_t width,
                               const pn_array *dictionary, pn_value_plan *best,
                               pennon_error *error) {
    if (width != codes->width) PN_TRY(resize_codes(choice->work, codes, width, error));
    pn_value_plan plan = {0};
    PN_TRY(try_direct(choice, width == codes->width ? codes : &choice->work->narrow_codes, &plan,
                      error));
    plan.dictionary = dictionary;
    plan.cost = (plan.cost + pn_array_bytes(dictionary)) * choice->handicap->dictionary / 100;
    take_if_better(best, plan);
    return PENNON_OK;
}

/* The most entries with which a dictionary could beat that cost. */
static size_t most_entries(const planner *choice, uint64_t cost) {
    const pn_array *values = choice->work->values;
    const uint64_t room = cost * 100 / choice->handicap->dictionary,
                   code_bits = room * 8 / values->length;
    const uint64_t entry_size = pn_div_up(pn_array_bytes(values), values->length);
    const uint64_t most = pn_min(pn_min(room, MOST_DICTIONARY_BYTES) / entry_size,
                                 pn_min(values->length / 2, MOST_ENTRIES));
    /* Runs of codes, and zstd, may take far fewer bits than a packed code. */
    const bool may_shrink = choice->work->options.is_small || !is_word(values);
    return may_shrink ? most : pn_min(most, (uint64_t)1 << pn_min(code_bits, 32));
}

/* Whether the first codes suggest far more than `most` values in all. Of n values drawn from d,
 * about n * n / 2d repeat an earlier one. A run counts once, since nulls repeat their neighbours.
 * Only words can store runs without a dictionary, so others give it up only if they have few. */
static bool promise_too_many(const pn_page_work *work, size_t count, size_t most) {
    const uint32_t *codes = (const uint32_t *)work->codes.values.data;
    const size_t distinct = work->distinct.values.length;
    const size_t longest_run = is_word(work->values) ? 8 : 2;
    if (distinct <= count / longest_run / 2) return false;
    size_t runs = 1;
    for (size_t i = 1; i < count; i++) runs += codes[i] != codes[i - 1];
    return runs > count / longest_run && distinct > runs / 2 &&
           runs * runs > 3 * most * (runs - distinct);
}

/* Fills work->distinct and work->codes, or leaves the codes empty if there are over `most`. */
static pennon_status find_codes(pn_page_work *work, size_t most, pennon_error *error) {
    enum { FIRST_STEP = 1024, GROWTH = 8 };
    const pn_array *values = work->values, *entries = &work->distinct.values;
    work->codes = pn_array_of_width(sizeof(uint32_t), work->memory);
    PN_TRY(pn_array_reserve_values(&work->codes, values->length * sizeof(uint32_t), error));
    uint32_t *codes = (uint32_t *)work->codes.values.data;
    PN_TRY(pn_distinct_init(&work->distinct, values, work->memory, error));
    for (size_t done = 0, end = FIRST_STEP; done < values->length; done = end, end *= GROWTH) {
        end = pn_min(end, values->length);
        PN_TRY(pn_distinct_add(&work->distinct, values, pn_rows_range(done, end - done), most,
                               codes + done, error));
        if (entries->length > most || promise_too_many(work, end, most)) return PENNON_OK;
    }
    return pn_plain_grow(&work->codes, values->length, error);
}

static pennon_status try_dictionary(planner *choice, uint64_t cost, pn_value_plan *best,
                                    pennon_error *error) {
    pn_page_work *work = choice->work;
    const pn_array *entries = &work->distinct.values;
    const size_t most = most_entries(choice, cost);
    if (work->values->length < LEAST_CODED || most < 2) return PENNON_OK;
    PN_TRY(find_codes(work, most, error));
    if (work->codes.length == 0) return PENNON_OK;
    /* Readers want u32 codes, but zstd does better on fewer bytes. */
    const size_t width = work->options.is_small && entries->length <= 256 ? 1 : sizeof(uint32_t);
    return try_codes(choice, &work->codes, width, entries, best, error);
}

/* Fills work->compressed and gives its encoding, unless the strings would cost over `cost`. */
static pennon_status apply_fsst(const planner *choice, uint64_t cost, const pn_encoding **out,
                                pennon_error *error) {
    pn_page_work *work = choice->work;
    const pn_array *strings = work->values;
    const size_t size = strings->values.size, least = strings->offsets.size + PN_FSST_TABLE_SIZE;
    *out = NULL;
    if (size < LEAST_FSST_BYTES || size > PN_FSST_MOST_BYTES ||
        least + size / PN_FSST_SYMBOL_SIZE >= cost)
        return PENNON_OK;
    pn_fsst *fsst = PN_NEW(&work->arena, pn_fsst, 1);
    const pn_encoding *plain = pn_encoding_plain(&work->arena, strings);
    if (!fsst || !plain) return pn_out_of_memory(error);
    size_t percent;
    PN_TRY(pn_fsst_train(strings, &work->encoder->scratch, fsst, &percent, error));
    const size_t expected = size * percent / 100;
    if ((least + expected) * choice->handicap->fsst / 100 >= cost) return PENNON_OK;

    pn_array_release(&work->compressed);
    PN_TRY(pn_array_init_like(&work->compressed, strings, work->memory, error));
    PN_TRY(pn_buffer_reserve(&work->compressed.values, expected + expected / 4, error));
    PN_TRY(pn_array_reserve_offsets(&work->compressed, strings->length, error));
    PN_TRY(pn_fsst_compress(fsst, strings, &work->encoder->scratch, &work->compressed, error));
    *out = keep(work, (pn_encoding){.kind = PN_ENCODING_FSST, .fsst = fsst, .inner = plain});
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status try_fsst(planner *choice, pn_value_plan *best, pennon_error *error) {
    pn_page_work *work = choice->work;
    const pn_encoding *fsst;
    /* zstd may yet shrink the codes and their offsets. */
    PN_TRY(apply_fsst(choice, best->cost * (work->options.is_small ? 2 : 1), &fsst, error));
    if (!fsst) return PENNON_OK;
    PN_TRY(try_plan(choice, plan_of(fsst, &work->compressed, CHUNK_BYTES, CHUNK_VALUES),
                    choice->handicap->fsst, best, error));
    return work->options.is_small
               ? try_compressed(choice, fsst, fsst, &work->compressed, best, error)
               : PENNON_OK;
}

static size_t longest_string(const pn_array *strings) {
    size_t longest = 0;
    for (size_t row = 0; row < strings->length; row++)
        longest =
            pn_max(longest, pn_array_offset(strings, row + 1) - pn_array_offset(strings, row));
    return longest;
}

static bool suits_chunks(const pn_page_work *work) {
    const pn_array *values = work->values;

    if (pn_leaf_needs_chunks(work->leaf)) return true;
    if (values->layout != PN_LAYOUT_BYTES)
        return pn_array_bytes(values) / values->length < LARGE_VALUE;
    const size_t longest =
        work->options.format < PN_FORMAT_2_2 ? LONGEST_IN_CHUNK_2_1 : LONGEST_IN_CHUNK_2_2;
    return values->values.size / pn_max(values->length - work->null_count, 1) < LARGE_VALUE &&
           longest_string(values) <= longest;
}

static pennon_status plan_chunks(planner *choice, pn_value_plan *best, pennon_error *error) {
    const pn_page_work *work = choice->work;
    const pn_array *values = work->values;
    const pn_type key = {.id = work->leaf->field->type.key};
    if (work->dictionary)
        return try_codes(choice, values, pn_type_width(&key), work->dictionary, best, error);
    const bool is_direct = suits_chunks(work);
    if (is_direct) PN_TRY(try_direct(choice, values, best, error));
    if (values->layout == PN_LAYOUT_FIXED || values->layout == PN_LAYOUT_BYTES)
        PN_TRY(try_dictionary(choice, is_direct ? best->cost : pn_array_bytes(values) / 4, best,
                              error));
    return is_direct && values->layout == PN_LAYOUT_BYTES ? try_fsst(choice, best, error)
                                                          : PENNON_OK;
}

static planner planner_for(pn_page_work *work) {
    return (planner){work, work->options.is_small ? &SMALL : &FAST, {.memory = work->memory}};
}

pennon_status pn_plan_chunks(pn_page_work *work, pn_value_plan *out, pennon_error *error) {
    planner choice = planner_for(work);
    *out = (pn_value_plan){0};
    const pennon_status status = plan_chunks(&choice, out, error);
    pn_buffer_release(&choice.trial);
    return status;
}

/* What the strings would cost if each were compressed alone, by the starts of a few. */
static pennon_status cost_of_compressing(planner *choice, pn_codec codec, uint64_t *cost,
                                         pennon_error *error) {
    enum { SAMPLES = 16, SAMPLE_BYTES = 16 << 10 };
    const pn_array *strings = choice->work->values;
    uint64_t plain = 0;
    for (size_t row = 0; row < strings->length; row += pn_div_up(strings->length, SAMPLES)) {
        pn_bytes value = pn_array_value(strings, row);
        value.size = pn_min(value.size, SAMPLE_BYTES);
        if (value.size)
            PN_TRY(
                pn_deflate(&choice->work->encoder->deflater, codec, value, &choice->trial, error));
        plain += value.size;
    }
    *cost =
        plain ? choice->trial.size * choice->handicap->general / 100 * strings->values.size / plain
              : UINT64_MAX;
    return PENNON_OK;
}

static pennon_status plan_strings(planner *choice, pn_value_plan *best, pennon_error *error) {
    enum { LONGEST_FOR_FSST = 32 << 10 };
    pn_page_work *work = choice->work;
    const pn_array *strings = work->values;
    const size_t longest = longest_string(strings);
    /* Older readers take a null for a damaged LZ4 block. */
    const pn_codec codec =
        work->options.is_small || work->null_count ? PN_CODEC_ZSTD : PN_CODEC_LZ4;
    pn_value_plan plan = *best;
    if (longest <= PN_MOST_DEFLATED) {
        PN_TRY(cost_of_compressing(choice, codec, &plan.cost, error));
        plan.encoding = keep(
            work,
            (pn_encoding){.kind = PN_ENCODING_GENERAL, .codec = codec, .inner = best->encoding});
        if (!plan.encoding) return pn_out_of_memory(error);
        take_if_better(best, plan);
    }
    if (strings->values.size / strings->length > LONGEST_FOR_FSST) return PENNON_OK;
    PN_TRY(apply_fsst(choice, best->cost, &plan.encoding, error));
    plan.from = &work->compressed;
    plan.cost = work->compressed.values.size * choice->handicap->fsst / 100;
    if (plan.encoding) take_if_better(best, plan);
    return PENNON_OK;
}

pennon_status pn_plan_each(pn_page_work *work, pn_value_plan *out, pennon_error *error) {
    *out = (pn_value_plan){.encoding = pn_encoding_plain(&work->arena, work->values),
                           .from = work->values,
                           .cost = work->values->values.size};
    if (!out->encoding) return pn_out_of_memory(error);
    static const pn_encoding byte_each = {.kind = PN_ENCODING_FLAT, .bits = 8};
    if (work->values->layout == PN_LAYOUT_BITS) out->encoding = &byte_each;
    if (work->values->layout != PN_LAYOUT_BYTES) return PENNON_OK;
    planner choice = planner_for(work);
    const pennon_status status = plan_strings(&choice, out, error);
    pn_buffer_release(&choice.trial);
    return status;
}
