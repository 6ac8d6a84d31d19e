/* The words that each generation of Lance leaves out of English text. */
#include "text/english.h"

enum { LONGEST = 10 };

static const char ALWAYS[] =
    " a an and are as at be but by for if in into is it of on or such that the their then there "
    "these they this to was will with ";
static const char BEFORE_14[] = " no not ";
static const char FROM_9[] =
    " about above after again against all am any because been before being below between both can "
    "did do does doing down during each few from further had has have having he her here hers "
    "herself him himself his how i its itself just me more most my myself now off once only other "
    "our ours ourselves out over own re same she should so some than theirs them themselves those "
    "through too under until up very we were what when where which while who whom why you your "
    "yours yourself yourselves he'd he'll he's i'd i'll i'm i've it'd it'll it's she'd she'll "
    "she's should've that'll they'd they'll they're they've we'd we'll we're we've you'd you'll "
    "you're you've ";
static const char FROM_9_TO_13[] =
    " ain aren couldn d didn doesn don hadn hasn haven isn ll m ma mightn mustn needn nor o s shan "
    "shouldn t ve wasn weren won wouldn y aren't couldn't didn't doesn't don't hadn't hasn't "
    "haven't isn't mightn't mustn't needn't shan't shouldn't wasn't weren't won't wouldn't ";

bool pn_is_english_stop_word(pn_generation generation, pn_bytes word) {
    if (word.size == 0 || word.size > LONGEST) return false;
    char spaced[LONGEST + 3] = " ";
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] <= ' ') return false;
        spaced[i + 1] = (char)word.data[i];
    }
    spaced[word.size + 1] = ' ';
    const bool is_first = generation == PN_LANCE_0, is_last = generation == PN_LANCE_14;
    return strstr(ALWAYS, spaced) || (!is_last && strstr(BEFORE_14, spaced)) ||
           (!is_first && strstr(FROM_9, spaced)) ||
           (!is_first && !is_last && strstr(FROM_9_TO_13, spaced));
}
