#include "text/snowball.h"

#include <limits.h>
#include <pthread.h>
#include <strings.h>

#include "storage/http/dynamic.h"

/* Snowball 3.1 has the stems of Lance 11 and later in every language. These say where 2.2 has them
 * too, and where it has those of earlier releases. */
enum { SAME_FROM_11 = 1, SAME_BEFORE_11 = 2, SAME = SAME_FROM_11 | SAME_BEFORE_11 };

static const struct language {
    const char *name, *code;
    unsigned in_snowball_2;
} LANGUAGES[] = {
    {"Arabic", "ar", SAME_FROM_11},
    {"Danish", "da", SAME},
    {"Dutch", "nl", SAME_BEFORE_11},
    {"English", "en", SAME_BEFORE_11},
    {"Finnish", "fi", 0},
    {"French", "fr", 0},
    {"German", "de", SAME_BEFORE_11},
    {"Greek", "el", 0},
    {"Hungarian", "hu", SAME},
    {"Italian", "it", SAME},
    {"Norwegian", "no", SAME_BEFORE_11},
    {"Portuguese", "pt", SAME},
    {"Romanian", "ro", SAME_BEFORE_11},
    {"Russian", "ru", SAME_FROM_11},
    {"Spanish", "es", SAME_BEFORE_11},
    {"Swedish", "sv", SAME_BEFORE_11},
    {"Tamil", "ta", SAME_FROM_11},
    {"Turkish", "tr", SAME},
};

static struct {
    bool is_loaded;
    pn_snowball *(*open)(const char *language, const char *encoding);
    void (*close)(pn_snowball *stemmer);
    const uint8_t *(*stem)(pn_snowball *stemmer, const uint8_t *word, int size);
    int (*length)(pn_snowball *stemmer);
} library;

static void load(void) {
    static const char *const FILES[] = {"libstemmer.so.0d", "libstemmer.so.3", "libstemmer.so.2",
                                        "libstemmer.so.0", NULL};
    const pn_symbol symbols[] = {{"sb_stemmer_new", &library.open},
                                 {"sb_stemmer_delete", &library.close},
                                 {"sb_stemmer_stem", &library.stem},
                                 {"sb_stemmer_length", &library.length}};
    library.is_loaded = pn_load_library(FILES, symbols, PN_COUNT(symbols));
}

static const struct language *find_language(const char *name) {
    for (size_t i = 0; i < PN_COUNT(LANGUAGES); i++) {
        if (strcasecmp(name, LANGUAGES[i].name) == 0) return &LANGUAGES[i];
    }
    return NULL;
}

const char *pn_language_find(const char *name) {
    const struct language *language = find_language(name);
    return language ? language->name : NULL;
}

pennon_status pn_snowball_stem(pn_snowball *stemmer, pn_bytes word, pn_bytes *out,
                               pennon_error *error) {
    if (word.size > INT_MAX / 2) return pn_invalid(error, "a word is too long to stem");
    const uint8_t *stem = library.stem(stemmer, word.data, (int)word.size);
    if (!stem) return pn_out_of_memory(error);
    *out = (pn_bytes){stem, (size_t)library.length(stemmer)};
    return PENNON_OK;
}

/* The library does not tell its release, but its English does: 3.0 and 3.1 each changed a stem. */
static pennon_status has_revised(const char *word, const char *stem, bool *out,
                                 pennon_error *error) {
    pn_snowball *english = library.open("en", "UTF_8");
    if (!english) return pn_out_of_memory(error);
    pn_bytes given = {0};
    const pennon_status status = pn_snowball_stem(english, pn_bytes_of(word), &given, error);
    *out = pn_bytes_equal(given, pn_bytes_of(stem));
    library.close(english);
    return status;
}

static pennon_status check_agreement(const struct language *language, pn_generation generation,
                                     pennon_error *error) {
    bool is_3_0, is_3_1;
    PN_TRY(has_revised("university", "universiti", &is_3_0, error));
    PN_TRY(has_revised("internal", "internal", &is_3_1, error));
    const bool is_from_11 = generation <= PN_LANCE_11;
    const unsigned wanted = is_from_11 ? SAME_FROM_11 : SAME_BEFORE_11;
    if (language->in_snowball_2 == SAME || (is_3_1 && is_from_11) ||
        (!is_3_0 && language->in_snowball_2 & wanted))
        return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_ENCODING,
                          "this system's libstemmer does not stem %s as %s; build the index with "
                          "stem=false",
                          language->name,
                          is_from_11 ? "Lance does, which takes Snowball 3.1"
                                     : "Lance did before 11");
}

pennon_status pn_snowball_open(const char *name, pn_generation generation, pn_snowball **out,
                               pennon_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct language *language = find_language(name);
    assert(language);
    pthread_once(&once, load);
    if (!library.is_loaded)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "stemming %s needs libstemmer, which is not installed (on Debian, "
                              "libstemmer0d)",
                              name);
    PN_TRY(check_agreement(language, generation, error));
    *out = library.open(language->code, "UTF_8");
    if (*out) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_ENCODING, "this system's libstemmer lacks %s", name);
}

void pn_snowball_close(pn_snowball *stemmer) {
    if (stemmer) library.close(stemmer);
}
