#include "index/text/doubts.h"

#include <utf8proc.h>

#include "text/english.h"

/* Releases 11 to 13 write what 14 does, but drop these too. */
static bool is_dropped_before_14(pn_bytes token) {
    return pn_is_english_stop_word(PN_LANCE_11, token) &&
           !pn_is_english_stop_word(PN_LANCE_14, token);
}

static pennon_status note_match(void *is_found, pn_bytes token, uint64_t number,
                                pennon_error *error) {
    (void)token, (void)number, (void)error;
    *(bool *)is_found = true;
    return PENNON_OK;
}

/* One of those words in a partition shows that a later release wrote it. */
static pennon_status keeps_such_words(const pn_text_partition *partition, pn_bytes wanted,
                                      bool *out, pennon_error *error) {
    const pn_bytes words[] = {wanted, pn_bytes_of("no"), pn_bytes_of("not"), pn_bytes_of("s"),
                              pn_bytes_of("t")};
    *out = false;
    for (size_t i = 0; i < PN_COUNT(words) && !*out; i++)
        PN_TRY(pn_token_set_match(&partition->tokens, &(pn_fuzzy){.token = words[i]}, note_match,
                                  out, error));
    return PENNON_OK;
}

/* Up to release 4, folding also covered the rarer letters and signs of the Latin blocks. */
static bool was_folded_further(pn_bytes token) {
    utf8proc_ssize_t size = 1;
    for (size_t at = 0; at < token.size && size > 0; at += (size_t)size) {
        int32_t c;
        size = utf8proc_iterate(token.data + at, (utf8proc_ssize_t)(token.size - at), &c);
        if ((c >= 0x80 && c < 0x2b0) || (c >= 0x1d00 && c < 0x1f00) ||
            (c >= 0x2000 && c < 0x2c80) || (c >= 0xa720 && c < 0xa800))
            return true;
    }
    return false;
}

pennon_status pn_text_may_lack_tokens(const pn_analyzer_settings *settings,
                                      const pn_text_contents *contents, const pn_fuzzy *tokens,
                                      size_t count, bool *out, pennon_error *error) {
    const bool may_be_from_11 =
        settings->generation == PN_LANCE_14 && settings->remove_stop_words && !settings->stop_words;
    const bool may_be_from_4 = settings->generation == PN_LANCE_0 && settings->ascii_folding;
    *out = false;
    for (size_t i = 0; i < count && !*out; i++) {
        const pn_fuzzy *wanted = &tokens[i];
        *out = may_be_from_4 && was_folded_further(wanted->token);
        if (!may_be_from_11 || !is_dropped_before_14(wanted->token)) continue;
        for (size_t p = 0; p < contents->partition_count && !*out; p++) {
            bool keeps;
            PN_TRY(keeps_such_words(&contents->partitions[p], wanted->token, &keeps, error));
            *out = !keeps;
        }
    }
    return PENNON_OK;
}
