/* The tokens that stay keep their order, so the postings are read and written in one pass. */
#include "write/index/text/prune.h"

#include "base/utf8.h"
#include "file/container_format.h"
#include "write/index/text/fst_writer.h"
#include "write/index/text/varint.h"

typedef struct pruner {
    pn_index_build *build;
    pn_partition_reader *old;
    const pn_pruning *pruning;
    pn_posting_layout layout;
    pn_posting_writer *postings;
    pn_buffer kept;    /* of one token's postings, as a run has them */
    uint32_t *tokens;  /* for each old one, its new number or PN_PRUNED */
    uint32_t unlisted; /* the new tokens whose text has not been written yet */
    pn_fst_writer fst;
    pn_index_writer *list; /* in its place, for a partition that has none */
} pruner;

static pennon_status read_layout(pn_partition_reader *old, pn_posting_layout *out,
                                 pennon_error *error) {
    PN_TRY(pn_partition_open_file(old, PN_INVERT_FILE, error));
    const pn_index_file *file = &old->files[PN_INVERT_FILE];
    const pn_posting_format format = old->source->outline->format;
    const char *positions =
        format.has_position_stream ? PN_TEXT_POSITION_STREAM : PN_TEXT_POSITION_LISTS;
    *out = (pn_posting_layout){format, pn_index_file_column(file, positions) != NULL,
                               pn_index_file_column(file, PN_TEXT_IMPACTS) != NULL};
    const size_t of_positions = format.has_position_stream ? 2 : 1;
    if (file->schema->type.child_count == 3U + out->has_impacts + out->has_positions * of_positions)
        return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_ENCODING,
                          "its postings have columns that Pennon does not write");
}

pennon_status pn_partition_check_prunable(pn_partition_reader *old, pennon_error *error) {
    pn_posting_layout layout;
    return read_layout(old, &layout, error);
}

static pennon_status prune_postings(void *user, uint64_t token, const pn_postings *postings,
                                    pennon_error *error) {
    pruner *self = user;
    const uint32_t *documents = (const uint32_t *)postings->documents.data;
    const uint32_t *frequencies = (const uint32_t *)postings->frequencies.data;
    const uint32_t *positions = (const uint32_t *)postings->positions.data;
    const size_t values = 2 * postings->count + postings->positions.size / sizeof *positions;
    PN_TRY(pn_buffer_reset(&self->kept, values * PN_VARINT32_BYTES, error));
    uint8_t *to = self->kept.data;
    uint32_t count = 0, last = 0;
    for (size_t i = 0, first = 0; i < postings->count; first += frequencies[i++]) {
        const uint32_t document = self->pruning->numbers[documents[i]];
        if (document == PN_PRUNED) continue;
        to = pn_put_varint32(pn_put_varint32(to, document - last), frequencies[i]);
        for (size_t at = first; self->layout.has_positions && at < first + frequencies[i]; at++)
            to = pn_put_varint32(to, positions[at] - (at > first ? positions[at - 1] : 0));
        last = document;
        count++;
    }
    self->tokens[token] = count ? self->unlisted++ : PN_PRUNED;
    if (count == 0) return PENNON_OK;
    pn_posting_writer_start_term(self->postings, count);
    return pn_posting_writer_add(
        self->postings, (pn_bytes){self->kept.data, (size_t)(to - self->kept.data)}, 0, error);
}

static pennon_status copy_metadata(pruner *self, pennon_error *error) {
    const pn_field *schema = self->old->files[PN_INVERT_FILE].schema;
    pn_arena *arena = &self->build->arena;
    for (size_t i = 0; i < schema->metadata_count; i++) {
        const pn_metadata *pair = &schema->metadata[i];
        if (pn_bytes_equal(pair->key, pn_bytes_of(PN_CHECKSUMS_KEY))) continue;
        const char *key = pn_arena_copy(arena, pair->key.data, pair->key.size);
        const char *value = pn_arena_copy(arena, pair->value.data, pair->value.size);
        if (!key || !value) return pn_out_of_memory(error);
        pn_index_writer_add_metadata(pn_posting_writer_file(self->postings), key, value);
    }
    return PENNON_OK;
}

static pennon_status write_postings(pruner *self, const char *name, pennon_error *error) {
    PN_TRY(read_layout(self->old, &self->layout, error));
    PN_TRY(pn_posting_writer_open(self->build, name, self->layout, self->pruning->kept,
                                  &self->postings, error));
    PN_TRY(copy_metadata(self, error));
    PN_TRY(pn_partition_each_postings(self->old, self->layout.has_positions, prune_postings, self,
                                      error));
    return pn_posting_writer_finish(self->postings, error);
}

static pennon_status disagreement(pennon_error *error) {
    return pn_corrupt(error, "the files of a partition do not agree");
}

static pennon_status add_token(void *user, pn_bytes text, uint64_t token, pennon_error *error) {
    pruner *self = user;
    const uint32_t number = self->tokens[token];
    if (number == PN_PRUNED) return PENNON_OK;
    if (!pn_is_utf8(text)) return pn_corrupt(error, "a token is not UTF-8");
    self->tokens[token] = PN_PRUNED; /* so that no number is written twice */
    self->unlisted--;
    if (!self->list) return pn_fst_writer_add(&self->fst, text, number, error);
    const pn_bytes values[] = {text, {(const uint8_t *)&number, sizeof number}};
    return pn_index_writer_append_row(self->list, values, error);
}

static pennon_status write_tokens(pruner *self, const char *name, pennon_error *error) {
    const pn_field fields[] = {{.name = PN_TEXT_TOKEN, .type.id = PN_STRING},
                               {.name = PN_TEXT_TOKEN_ID, .type.id = PN_UINT32}};
    if (!self->old->source->outline->has_fst)
        PN_TRY(
            pn_index_writer_open(self->build, name, fields, PN_COUNT(fields), &self->list, error));
    PN_TRY(pn_partition_each_token(self->old, add_token, self, error));
    if (self->unlisted) return disagreement(error);
    return self->list ? pn_index_writer_finish(self->list, error)
                      : pn_fst_writer_save(&self->fst, self->build, name, error);
}

pennon_status pn_partition_prune(pn_index_build *build, pn_partition_reader *old,
                                 const pn_pruning *pruning, pennon_error *error) {
    PN_TRY(pn_partition_describe(old, error));
    const pn_text_partition *partition = old->partition;
    if (partition->document_count != pruning->count) return disagreement(error);
    const char *postings = pn_arena_format(&build->arena, PN_TEXT_INVERT_FILE, partition->number);
    const char *tokens = pn_arena_format(&build->arena, PN_TEXT_TOKENS_FILE, partition->number);
    pruner self = {build, old, pruning,
                   .tokens = pn_calloc(partition->token_count, sizeof(uint32_t))};
    pennon_status status = postings && tokens && self.tokens
                               ? write_postings(&self, postings, error)
                               : pn_out_of_memory(error);
    pn_posting_writer_close(self.postings);
    pn_buffer_release(&self.kept);
    if (status == PENNON_OK) status = write_tokens(&self, tokens, error);
    pn_index_writer_close(self.list);
    pn_fst_writer_release(&self.fst);
    pn_free(self.tokens);
    return status;
}
