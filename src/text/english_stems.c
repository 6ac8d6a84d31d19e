/* Martin Porter's second stemmer for English, whose steps take suffixes off a word's end. Most need
 * theirs to lie in a region: R1 starts after the first consonant that follows a vowel, and R2 after
 * the next such. A y that is a consonant is written Y meanwhile. Any other script is consonants.
 *
 * Lance has had the revision of Snowball 3.1 since its release 11, and before it that of 2.0. */
#include "base/utf8.h"
#include "text/english.h"

typedef struct word {
    uint8_t *text;
    size_t size, r1, r2;
    bool is_revised;
} word;

/* A table of them has a longer suffix before any that ends it, and then {0}. */
typedef struct rule {
    const char *suffix, *to;
    const char *after; /* if not NULL, one of these letters must come before the suffix */
    bool needs_r2;
} rule;

static const rule WHOLE_WORDS[] = {{"skis", .to = "ski"},      {"skies", .to = "sky"},
                                   {"idly", .to = "idl"},      {"gently", .to = "gentl"},
                                   {"ugly", .to = "ugli"},     {"early", .to = "earli"},
                                   {"only", .to = "onli"},     {"singly", .to = "singl"},
                                   {"sky", .to = "sky"},       {"news", .to = "news"},
                                   {"howe", .to = "howe"},     {"atlas", .to = "atlas"},
                                   {"cosmos", .to = "cosmos"}, {"bias", .to = "bias"},
                                   {"andes", .to = "andes"},   {0}};
static const rule FORMER_WHOLE_WORDS[] = {
    {"dying", .to = "die"}, {"lying", .to = "lie"}, {"tying", .to = "tie"}, {0}};

static const rule STEP_2[] = {{"ization", .to = "ize"},
                              {"ational", .to = "ate"},
                              {"fulness", .to = "ful"},
                              {"ousness", .to = "ous"},
                              {"iveness", .to = "ive"},
                              {"tional", .to = "tion"},
                              {"biliti", .to = "ble"},
                              {"lessli", .to = "less"},
                              {"entli", .to = "ent"},
                              {"ation", .to = "ate"},
                              {"alism", .to = "al"},
                              {"aliti", .to = "al"},
                              {"ousli", .to = "ous"},
                              {"iviti", .to = "ive"},
                              {"fulli", .to = "ful"},
                              {"enci", .to = "ence"},
                              {"anci", .to = "ance"},
                              {"abli", .to = "able"},
                              {"izer", .to = "ize"},
                              {"ator", .to = "ate"},
                              {"alli", .to = "al"},
                              {"bli", .to = "ble"},
                              {"ogi", .to = "og", .after = "l"},
                              {"li", .to = "", .after = "cdeghkmnrt"},
                              {0}};
static const rule REVISED_STEP_2[] = {{"ogist", .to = "og"}, {0}};

static const rule STEP_3[] = {{"ational", .to = "ate"}, {"tional", .to = "tion"},
                              {"alize", .to = "al"},    {"icate", .to = "ic"},
                              {"iciti", .to = "ic"},    {"ative", .to = "", .needs_r2 = true},
                              {"ical", .to = "ic"},     {"ness", .to = ""},
                              {"ful", .to = ""},        {0}};

static const rule STEP_4[] = {{"ement", .to = ""},
                              {"ance", .to = ""},
                              {"ence", .to = ""},
                              {"able", .to = ""},
                              {"ible", .to = ""},
                              {"ment", .to = ""},
                              {"ant", .to = ""},
                              {"ent", .to = ""},
                              {"ism", .to = ""},
                              {"ate", .to = ""},
                              {"iti", .to = ""},
                              {"ous", .to = ""},
                              {"ion", .to = "", .after = "st"},
                              {"ive", .to = ""},
                              {"ize", .to = ""},
                              {"al", .to = ""},
                              {"er", .to = ""},
                              {"ic", .to = ""},
                              {0}};

static bool is_one_of(uint8_t letter, const char *letters) {
    return letter && strchr(letters, letter);
}

static bool is_vowel(uint8_t letter) {
    return letter == 'a' || letter == 'e' || letter == 'i' || letter == 'o' || letter == 'u' ||
           letter == 'y';
}

static bool has_vowel_before(const word *w, size_t end) {
    while (end && !is_vowel(w->text[end - 1])) end--;
    return end;
}

/* Where the character starts that ends at `end`; 0 if there is none. */
static size_t step_back(const word *w, size_t end) {
    while (end && pn_utf8_continues(w->text[--end])) continue;
    return end;
}

static bool ends_at(const word *w, size_t end, const char *suffix) {
    const size_t size = strlen(suffix);
    return size <= end && w->text[end - 1] == (uint8_t)suffix[size - 1] &&
           memcmp(w->text + end - size, suffix, size) == 0;
}

static bool ends_with(const word *w, const char *suffix) { return ends_at(w, w->size, suffix); }

/* Whether the first `size` bytes are one of these, which end with NULL. */
static bool starts_as(const word *w, size_t size, const char *const *texts) {
    while (*texts && !pn_bytes_equal((pn_bytes){w->text, size}, pn_bytes_of(*texts))) texts++;
    return *texts;
}

static void replace_from(word *w, size_t start, const char *ending) {
    for (w->size = start; *ending; ending++) w->text[w->size++] = (uint8_t)*ending;
}

static bool replace_whole(word *w, const rule *rules) {
    while (rules->suffix && !(strlen(rules->suffix) == w->size && ends_with(w, rules->suffix)))
        rules++;
    if (rules->suffix) replace_from(w, 0, rules->to);
    return rules->suffix;
}

/* Only the longest suffix counts, even if its conditions fail. False if there is none. */
static bool apply(word *w, const rule *rules, size_t region) {
    while (rules->suffix && !ends_with(w, rules->suffix)) rules++;
    if (!rules->suffix) return false;
    const size_t start = w->size - strlen(rules->suffix);
    if (start >= (rules->needs_r2 ? w->r2 : region) &&
        (!rules->after || is_one_of(w->text[start - 1], rules->after)))
        replace_from(w, start, rules->to);
    return true;
}

static size_t region_after(const word *w, size_t at) {
    while (at < w->size && !is_vowel(w->text[at])) at++;
    while (at < w->size && is_vowel(w->text[at])) at++;
    if (at < w->size) at++;
    while (at < w->size && pn_utf8_continues(w->text[at])) at++;
    return at;
}

static void find_regions(word *w) {
    static const char *const PREFIXES[] = {"gener", "commun", "arsen", "past", "univers",
                                           "later", "emerg",  "organ", "inter"};
    enum { FORMER_PREFIXES = 3 };
    w->r1 = region_after(w, 0);
    for (size_t i = 0; i < (w->is_revised ? PN_COUNT(PREFIXES) : FORMER_PREFIXES); i++) {
        const size_t size = strlen(PREFIXES[i]);
        if (size <= w->size && ends_at(w, size, PREFIXES[i])) w->r1 = size;
    }
    w->r2 = region_after(w, w->r1);
}

static bool has_short_syllable_at(const word *w, size_t end) {
    const size_t last = step_back(w, end);
    if (w->is_revised && ends_at(w, end, "past")) return true;
    if (last == 0 || is_vowel(w->text[last]) || !is_vowel(w->text[last - 1])) return false;
    return last == 1 || (!is_vowel(w->text[last - 2]) && !is_one_of(w->text[last], "wxY"));
}

static void drop_plural(word *w) {
    w->size -= ends_with(w, "'s'") ? 3 : ends_with(w, "'s") ? 2 : ends_with(w, "'");
    if (ends_with(w, "sses")) {
        w->size -= 2;
    } else if (ends_with(w, "ied") || ends_with(w, "ies")) {
        replace_from(w, w->size - 3, step_back(w, w->size - 3) ? "i" : "ie");
    } else if (ends_with(w, "s") && !ends_with(w, "us") && !ends_with(w, "ss")) {
        w->size -= has_vowel_before(w, step_back(w, w->size - 1));
    }
}

/* After "ed" or "ing" has gone: "hoping" is "hope", and "hopping" "hop". */
static void mend_stem(word *w) {
    const uint8_t last = w->text[w->size - 1];
    if (w->size > 1 && last == w->text[w->size - 2] && is_one_of(last, "bdfgmnprt")) {
        w->size -= !(w->is_revised && w->size == 3 && is_one_of(w->text[0], "aeo"));
    } else if (ends_with(w, "at") || ends_with(w, "bl") || ends_with(w, "iz") ||
               (w->size == w->r1 && has_short_syllable_at(w, w->size))) {
        replace_from(w, w->size, "e");
    }
}

static void drop_verb_ending(word *w) {
    static const char *const KEEP_EED[] = {"proc", "exc", "succ", NULL};
    static const char *const KEEP_ING[] = {"even", "inn", "out", "cann", "herr", "earr", NULL};
    const size_t end = w->size - (ends_with(w, "ly") ? 2 : 0);
    const bool is_adverb = end < w->size, is_ing = ends_at(w, end, "ing");
    if (ends_at(w, end, "eed")) {
        const bool stays = (w->is_revised || !is_adverb) && starts_as(w, end - 3, KEEP_EED);
        if (end - 3 >= w->r1 && !stays) w->size = end - 1;
        return;
    }
    if (!is_ing && !ends_at(w, end, "ed")) return;
    const size_t start = end - (is_ing ? 3 : 2);
    if (is_ing && !is_adverb && starts_as(w, start, KEEP_ING + !w->is_revised)) return;
    if (w->is_revised && ends_with(w, "ying") && start > 1 && step_back(w, start - 1) == 0) {
        replace_from(w, start - 1, "ie");
    } else if (has_vowel_before(w, start)) {
        w->size = start;
        mend_stem(w);
    }
}

static void turn_final_y(word *w) {
    if (!ends_with(w, "y") && !ends_with(w, "Y")) return;
    const size_t before = step_back(w, w->size - 1);
    if (before && !is_vowel(w->text[before])) w->text[w->size - 1] = 'i';
}

static void drop_final_letter(word *w) {
    const size_t last = w->size - 1;
    if (ends_with(w, "e")) {
        w->size -= last >= w->r2 || (last >= w->r1 && !has_short_syllable_at(w, last));
    } else if (ends_with(w, "ll")) {
        w->size -= last >= w->r2;
    }
}

/* Whether there was any. */
static bool mark_consonant_ys(word *w) {
    bool has_any = false;
    for (size_t i = 0; i < w->size; i++) {
        if (w->text[i] != 'y' || (i && !is_vowel(w->text[i - 1]))) continue;
        w->text[i] = 'Y';
        has_any = true;
    }
    return has_any;
}

size_t pn_english_stem(pn_generation generation, uint8_t *text, size_t size) {
    word w = {text, size, .is_revised = generation <= PN_LANCE_11};
    if (step_back(&w, step_back(&w, size)) == 0) return size;
    if (replace_whole(&w, WHOLE_WORDS) || (!w.is_revised && replace_whole(&w, FORMER_WHOLE_WORDS)))
        return w.size;
    if (text[0] == '\'') memmove(text, text + 1, --w.size);
    const bool has_marks = mark_consonant_ys(&w);
    find_regions(&w);
    drop_plural(&w);
    drop_verb_ending(&w);
    turn_final_y(&w);
    if (!w.is_revised || !apply(&w, REVISED_STEP_2, w.r1)) apply(&w, STEP_2, w.r1);
    apply(&w, STEP_3, w.r1);
    apply(&w, STEP_4, w.r2);
    drop_final_letter(&w);
    for (size_t i = 0; has_marks && i < w.size; i++) text[i] = text[i] == 'Y' ? 'y' : text[i];
    return w.size;
}
