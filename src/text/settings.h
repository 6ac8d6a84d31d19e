/* An analyzer's settings as a new index is given them, and as its entry repeats them. */
#ifndef PN_TEXT_SETTINGS_H
#define PN_TEXT_SETTINGS_H

#include "base/wire/protobuf_write.h"
#include "pennon/dataset.h"
#include "text/analyzer.h"

/* InvertedIndexDetails. */
enum {
    PN_INVERTED_TOKENIZER = 1,
    PN_INVERTED_LANGUAGE = 2, /* as JSON, with its quotes */
    PN_INVERTED_WITH_POSITION = 3,
    PN_INVERTED_MAX_TOKEN_LENGTH = 4,
    PN_INVERTED_LOWER_CASE = 5,
    PN_INVERTED_STEM = 6,
    PN_INVERTED_REMOVE_STOP_WORDS = 7,
    PN_INVERTED_ASCII_FOLDING = 8,
    PN_INVERTED_MIN_NGRAM_LENGTH = 9,
    PN_INVERTED_MAX_NGRAM_LENGTH = 10,
    PN_INVERTED_PREFIX_ONLY = 11,
    PN_INVERTED_BLOCK_SIZE = 12,
    PN_INVERTED_GRANULARITY = 14, /* 0: a document is a row */
    PN_INVERTED_POSTING_FORMAT = 15
};

/* Lance's names of the settings, and then NULL. */
extern const char *const pn_analyzer_setting_names[];

/* The two names are plain text, and every other value is JSON. */
PN_STATUS pn_analyzer_settings_choose(pn_arena *arena, const pennon_option *given, size_t count,
                                      pn_analyzer_settings *out, pennon_error *error);

/* Puts the fields up to PN_INVERTED_PREFIX_ONLY. */
void pn_analyzer_settings_put(const pn_analyzer_settings *settings, pn_proto_writer *details);

#endif
