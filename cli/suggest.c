#include "suggest.h"

#include <ctype.h>

#include "commands.h"

enum { LONGEST_WORD = 32, UNLIKE = 100 };

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(span a, span b) {
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0) continue;
            bool differs = tolower((unsigned char)a.data[i - 1]) != b.data[j - 1];
            size_t best = smaller(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = smaller(best, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                best = smaller(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a.size][b.size];
}

static span without_hyphens(span word) {
    while (word.size > 0 && word.data[0] == '-') word = span_after(word, 1);
    return word;
}

/* Small for a slip of the fingers or an abbreviation, else UNLIKE. */
static size_t unlikeness(span typed, span name) {
    if (typed.size > LONGEST_WORD || name.size > LONGEST_WORD) return UNLIKE;
    size_t distance = edit_distance(typed, name);
    if (distance <= (name.size + 1) / 4) return distance;
    bool is_abbreviation =
        typed.size > 1 && typed.size < name.size && memcmp(typed.data, name.data, typed.size) == 0;
    return is_abbreviation ? 2 : UNLIKE;
}

static bool has_word(const char *words, span word) {
    while (*words) {
        size_t size = strcspn(words, " ");
        if (size == word.size && memcmp(words, word.data, size) == 0) return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

/* Puts the names that are least unlike, and returns whether there are any. */
static bool put_guesses(text *out, const char *const *names, const size_t *scores, size_t count) {
    size_t best = UNLIKE - 1, guesses = 0;
    for (size_t i = 0; i < count; i++) best = smaller(best, scores[i]);
    for (size_t i = 0; i < count; i++) {
        if (scores[i] != best) continue;
        put_string(out, guesses++ ? " or " : "; did you mean ");
        put_string(out, names[i]);
    }
    if (guesses > 0) put_char(out, '?');
    return guesses > 0;
}

void refuse_command(const char *typed) {
    if (typed[0] == '-')
        wrong_call(
            "a command comes first, as in: pennon scan TABLE [options]; see 'pennon --help'");
    const char **names = allocate(command_count, sizeof *names);
    size_t *scores = allocate(command_count, sizeof *scores);
    for (size_t i = 0; i < command_count; i++) {
        names[i] = all_commands[i].name;
        scores[i] = unlikeness(span_of(typed), span_of(names[i]));
    }
    text advice = {0};
    if (!put_guesses(&advice, names, scores, command_count)) {
        put_string(&advice, "; the commands are ");
        for (size_t i = 0; i < command_count; i++) {
            put_joint(&advice, i, command_count, " and ");
            put_string(&advice, names[i]);
        }
    }
    wrong_call("there is no command '%.*s'%s", (int)strcspn(typed, "?"), typed,
               text_string(&advice));
}

static bool put_similar_options(text *out, const command *chosen, span typed) {
    const char *names[OPTION_COUNT];
    size_t scores[OPTION_COUNT];
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const option *candidate = &all_options[i];
        names[i] = candidate->name;
        scores[i] = !(candidate->group & chosen->groups) ? UNLIKE
                    : has_word(candidate->synonyms, typed)
                        ? 0
                        : unlikeness(typed, without_hyphens(span_of(candidate->name)));
    }
    return put_guesses(out, names, scores, OPTION_COUNT);
}

static void put_commands_taking(text *out, group_set group) {
    size_t count = 0, listed = 0;
    for (size_t i = 0; i < command_count; i++) count += (all_commands[i].groups & group) != 0;
    for (size_t i = 0; i < command_count; i++) {
        if (!(all_commands[i].groups & group)) continue;
        put_joint(out, listed++, count, " and ");
        put_string(out, all_commands[i].name);
    }
}

void refuse_option(const command *chosen, span typed, option_id known) {
    text advice = {0};
    if (!put_similar_options(&advice, chosen, without_hyphens(typed))) {
        if (known == OPTION_COUNT) {
            put_format(&advice, "; see 'pennon %s --help'", chosen->name);
        } else {
            put_string(&advice, "; it goes with ");
            put_commands_taking(&advice, all_options[known].group);
        }
    }
    wrong_call("%s has no option %.*s%s", chosen->name, (int)typed.size, typed.data,
               text_string(&advice));
}
