#include "engine/history.h"

#include "base/text.h"

enum { ROOM_FOR_ANSWER = 1024 };
enum { PIECE = 2048, LONG_PROMPT = 16 * PIECE, MOST_TOKENS_OF_A_CUT = 16 };

struct conversation {
    const struct template *template;
    struct message *messages;
    size_t count, system_count;
    struct tokens *prompt;
    size_t applied; /* the turns that `prompt` leaves out */
};

/* Sets the prompt to the conversation without its oldest `dropped` turns, and gives its length. */
static size_t apply(struct conversation *c, size_t dropped)
{
    if (dropped != c->applied) {
        struct message *first = c->messages + 2 * dropped, replaced = *first;
        if (c->system_count)
            *first = c->messages[0];
        template_apply(c->template, first, c->count - 2 * dropped, c->prompt);
        *first = replaced;
        c->applied = dropped;
    }
    return tokens_count(c->prompt);
}

/* The fewest turns to drop, from `low` to `high`, for the prompt to be within `limit`. */
static size_t fewest_to_drop(struct conversation *c, size_t low, size_t high, size_t limit)
{
    for (size_t tried = low; low < high; tried = low + (high - low) / 2) {
        if (apply(c, tried) <= limit)
            high = tried;
        else
            low = tried + 1;
    }
    return low;
}

static bool fail_too_long(const char *about, size_t tokens, size_t window, struct err *e)
{
    return fail_setup(e,
                      "the prompt is %s%zu tokens and the window is %zu, which must hold the "
                      "answer too: shorten it, or set a larger --ctx",
                      about, tokens, window);
}

/* libllama needs a hundred times a text's size to tokenize it, and quadratic time for a long run of
 * characters that the vocabulary lacks. So a long prompt is first counted in pieces. */
static bool check_roughly(const struct llama_vocab *vocab, struct slice text, size_t window,
                          struct err *e)
{
    SCOPED(tokens_free) struct tokens tokens = { 0 };
    size_t count = 0, doubt = 0;
    for (; text.n; doubt += MOST_TOKENS_OF_A_CUT) {
        struct slice piece = { text.p, text.n < PIECE ? text.n : PIECE };
        piece.n -= piece.n < text.n ? utf8_unfinished_tail(piece) : 0;
        tokens_truncate(&tokens, 0);
        tokens_add_text(&tokens, vocab, piece, false);
        count += tokens_count(&tokens);
        text = slice_from(text, piece.n);
    }
    return count < window + doubt || fail_too_long("about ", count, window, e);
}

bool history_fit(const struct template *template, const struct settings *settings, size_t window,
                 yyjson_val *messages, struct tokens *prompt, struct fitted *out, struct err *e)
{
    size_t i, count = yyjson_arr_size(messages);
    yyjson_val *item;
    SCOPED(free_scoped) struct message *list = must_have(calloc(count + 1, sizeof *list));
    yyjson_arr_foreach (messages, i, count, item)
        list[i] = (struct message){ json_text(item, "role"), json_slice(item, "content") };
    if (!count)
        return fail(e, "there is no prompt");
    struct slice last = slice_trim(list[count - 1].text);
    TRY(last.n < LONG_PROMPT || check_roughly(template->vocab, last, window, e));
    struct conversation c = { template, list,    count, strcmp(list[0].role, "system") == 0,
                              prompt,   SIZE_MAX };
    size_t turns = (count - c.system_count) / 2, alone = apply(&c, turns);
    TRY(alone < window || fail_too_long("", alone, window, e));

    size_t turn_limit = (size_t)settings->chat_context_turn_limit;
    size_t dropped = fewest_to_drop(&c, turns > turn_limit ? turns - turn_limit : 0, turns,
                                    alone + (size_t)settings->chat_context_token_budget);
    size_t room = settings->max_tokens > 0 ? (size_t)settings->max_tokens : ROOM_FOR_ANSWER;
    size_t fits = window - (room < window / 4 ? room : window / 4);
    /* Dropping means reading the rest again, so a full window gives up enough to last a while. */
    if (apply(&c, dropped) > fits)
        dropped = fewest_to_drop(&c, dropped, turns, alone < fits ? fits - (fits - alone) / 4 : 0);
    apply(&c, dropped);

    SCOPED(tokens_free) struct tokens system = { 0 };
    if (c.system_count)
        tokens_add_text(&system, template->vocab, list[0].text, false);
    *out = (struct fitted){ dropped, tokens_count(&system) };
    return true;
}
