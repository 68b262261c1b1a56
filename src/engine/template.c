#include "engine/template.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The template is applied to stand-ins, so that it is known which bytes of the result are its own.
 * A stand-in is the message's number between two of these, inside the message's white space, which
 * some templates trim. */
#define EDGE "\x01"

static void render_generic(const llama_chat_message *chat, size_t count, struct buf *out)
{
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%c%s: %s\n\n", toupper(chat[i].role[0]), chat[i].role + 1,
                   chat[i].content);
    buf_add_text(out, "Assistant:");
}

static bool render(const char *source, const struct message *messages, size_t count,
                   struct buf *out)
{
    SCOPED(free_scoped) llama_chat_message *chat = must_have(calloc(count, sizeof *chat));
    for (size_t i = 0; i < count; i++) {
        struct slice text = messages[i].text, core = slice_trim(text);
        int before = core.n ? (int)(core.p - text.p) : 0, after = (int)(text.n - core.n) - before;
        chat[i] = (llama_chat_message){ messages[i].role,
                                        text_format("%.*s" EDGE "%zu" EDGE "%.*s", before, text.p,
                                                    i, after, text.p + text.n - after) };
    }
    int32_t size = source ? llama_chat_apply_template(source, chat, count, true, NULL, 0) : 0;
    if (!source)
        render_generic(chat, count, out);
    else if (size > 0)
        buf_grew(out, (size_t)llama_chat_apply_template(source, chat, count, true,
                                                        (char *)buf_room(out, (size_t)size), size));
    for (size_t i = 0; i < count; i++)
        free((char *)chat[i].content);
    return size >= 0;
}

static bool is_delimiter(const struct template *t, llama_token token)
{
    for (size_t i = 0; i < tokens_count(&t->delimiters); i++)
        if (*tokens_at(&t->delimiters, i) == token)
            return true;
    return false;
}

/* Tokenizes and empties `text`. The library matches "user-defined" tokens even in plain text, and
 * some models mark their delimiters so: those are spelled out in two parts. */
static void flush_plain(const struct template *t, struct buf *text, struct tokens *out)
{
    SCOPED(tokens_free) struct tokens plain = { 0 };
    if (text->n)
        tokens_add_text(&plain, t->vocab, buf_slice(text), false);
    buf_truncate(text, 0);
    for (size_t i = 0; i < tokens_count(&plain); i++) {
        llama_token token = *tokens_at(&plain, i);
        struct slice name = slice_of(llama_vocab_get_text(t->vocab, token));
        if (name.n > 1 && (is_delimiter(t, token) || llama_vocab_is_eog(t->vocab, token))) {
            tokens_add_text(out, t->vocab, (struct slice){ name.p, 1 }, false);
            tokens_add_text(out, t->vocab, slice_from(name, 1), false);
        } else {
            tokens_add(out, &token, 1);
        }
    }
}

/* `frame` is text of the template's own. What is not a delimiter joins `plain`, so that it is
 * tokenized together with the message beside it, as it was in training. */
static void add_frame(const struct template *t, struct slice frame, struct buf *plain,
                      struct tokens *out)
{
    SCOPED(tokens_free) struct tokens parsed = { 0 };
    tokens_add_text(&parsed, t->vocab, frame, true);
    for (size_t i = 0; i < tokens_count(&parsed); i++) {
        llama_token token = *tokens_at(&parsed, i);
        if (!is_delimiter(t, token))
            continue;
        struct slice name = slice_of(llama_vocab_get_text(t->vocab, token));
        size_t at = slice_find(frame, name);
        buf_add(plain, (struct slice){ frame.p, at });
        flush_plain(t, plain, out);
        tokens_add(out, &token, 1);
        frame = slice_from(frame, at + name.n);
        if (llama_vocab_get_attr(t->vocab, token) & LLAMA_TOKEN_ATTR_RSTRIP)
            while (frame.n && isspace(frame.p[0]))
                frame = slice_from(frame, 1);
    }
    buf_add(plain, frame);
}

void template_apply(const struct template *template, const struct message *messages, size_t count,
                    struct tokens *out)
{
    SCOPED(buf_free) struct buf rendered = { 0 }, plain = { 0 };
    llama_token first = llama_vocab_bos(template->vocab);
    render(template->source, messages, count, &rendered);
    tokens_truncate(out, 0);
    if (llama_vocab_get_add_bos(template->vocab) && first != LLAMA_TOKEN_NULL &&
        !slice_starts(buf_slice(&rendered), slice_of(llama_vocab_get_text(template->vocab, first))))
        tokens_add(out, &first, 1);
    for (struct slice rest = buf_slice(&rendered); rest.n;) {
        size_t at = slice_find(rest, slice_of(EDGE));
        add_frame(template, (struct slice){ rest.p, at }, &plain, out);
        rest = slice_from(rest, at + 1);
        if (rest.n)
            buf_add(&plain, slice_trim(messages[strtoul((const char *)rest.p, NULL, 10)].text));
        rest = slice_from(rest, slice_find(rest, slice_of(EDGE)) + 1);
    }
    flush_plain(template, &plain, out);
}

/* libllama recognises a template but does not run it, so it would leave this text out. */
struct slice template_default_system(const struct template *template)
{
    static const char *const openings[] = { "<|im_start|>system\n", "<|im_start|>system\\n" };
    for (size_t i = 0; template->source && i < COUNT(openings); i++) {
        for (const char *at = template->source; (at = strstr(at, openings[i]));) {
            at += strlen(openings[i]);
            size_t n = strcspn(at, "<{}'\"\\");
            if (n && slice_starts(slice_of(at + n), slice_of("<|im_end|>")))
                return (struct slice){ (const uint8_t *)at, n };
        }
    }
    return slice_of("");
}

static bool fail_no_template(const char *name, struct err *e)
{
    const char *known[128];
    int32_t count = llama_chat_builtin_templates(known, COUNT(known));
    SCOPED(buf_free) struct buf list = { 0 };
    for (int32_t i = 0; i < count && i < (int32_t)COUNT(known); i++)
        buf_printf(&list, " %s", known[i]);
    if (strcasecmp(name, "auto") == 0)
        return fail_setup(e,
                          "llama.cpp does not know this model's chat template; set --chat-template "
                          "to one of: generic%s",
                          buf_text(&list));
    return fail_setup(e, "unknown chat_template '%.40s'; choose from: auto generic%s", name,
                      buf_text(&list));
}

static const char *find_source(const struct llama_model *model, const char *name)
{
    const char *known[128];
    int32_t count = llama_chat_builtin_templates(known, COUNT(known));
    for (int32_t i = 0; i < count && i < (int32_t)COUNT(known); i++)
        if (strcasecmp(name, known[i]) == 0)
            return known[i];
    return strcasecmp(name, "auto") == 0              ? llama_model_chat_template(model, NULL)
           : strcasecmp(name, "generic") == 0         ? NULL
           : strcasecmp(name, "llama3-instruct") == 0 ? "llama3"
                                                      : name;
}

static bool render_sample(const char *source, struct buf *out)
{
    struct slice none = slice_of("");
    const struct message every_role[] = {
        { "system", none }, { "user", none }, { "assistant", none }, { "user", none }
    };
    return render(source, every_role, COUNT(every_role), out);
}

/* libllama does not say which it took a model's template for, so each is tried. */
const char *template_name(const struct template *template)
{
    const char *known[128], *alike = NULL;
    int32_t count = llama_chat_builtin_templates(known, COUNT(known));
    SCOPED(buf_free) struct buf own = { 0 };
    render_sample(template->source, &own);
    for (int32_t i = 0; template->source && i < count && i < (int32_t)COUNT(known); i++) {
        SCOPED(buf_free) struct buf theirs = { 0 };
        if (!strcmp(template->source, known[i]))
            return known[i];
        if (!alike && render_sample(known[i], &theirs) &&
            slice_equal(buf_slice(&own), buf_slice(&theirs)))
            alike = known[i];
    }
    return alike ? alike : template->source ? "the model's own" : "generic";
}

bool template_open(struct template *out, const struct llama_model *model, const char *name,
                   struct err *e)
{
    *out = (struct template){ llama_model_get_vocab(model), .source = find_source(model, name) };
    out->stop = out->source ? NULL : "\n\nUser:";
    SCOPED(buf_free) struct buf sample = { 0 };
    SCOPED(tokens_free) struct tokens parsed = { 0 };
    if (!render_sample(out->source, &sample))
        return fail_no_template(name, e);
    tokens_add_text(&parsed, out->vocab, buf_slice(&sample), true);
    for (size_t i = 0; i < tokens_count(&parsed); i++) {
        llama_token token = *tokens_at(&parsed, i);
        struct slice text = slice_trim(slice_of(llama_vocab_get_text(out->vocab, token)));
        bool special = llama_vocab_get_attr(out->vocab, token) &
                       (LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_USER_DEFINED);
        if (special && text.n && slice_find(buf_slice(&sample), text) < sample.n)
            tokens_add(&out->delimiters, &token, 1);
    }
    /* A template that is forced on a model may end turns with text that is no token of its own. */
    static const char *const endings[] = { "<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|end|>",
                                           "</s>" };
    for (size_t i = 0; !out->stop && !tokens_count(&out->delimiters) && i < COUNT(endings); i++)
        out->stop = strstr(buf_text(&sample), endings[i]) ? endings[i] : NULL;
    return true;
}
