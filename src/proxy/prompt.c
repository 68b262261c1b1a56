/* The protocols differ less than their names suggest, so one reader takes the shapes of them all.
 * What it does not know becomes a block too. docs/formats.md says what a block's text is. */
#include "proxy/prompt.h"

#include "base/text.h"
#include "ledger/canonical.h"
#include "proxy/lenient.h"

/* So many new blocks still fit in one line of the ledger. */
enum { MOST_PROMPT_BLOCKS = 100000 };
enum { MEDIA_TOKENS = 1000, COUNTED_HEAD = 64 };

#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* An object, and its members that have blocks of their own or are said by the role and kind. */
struct source {
    yyjson_val *object;
    const char *const *used;
};

static bool is_empty(yyjson_val *value)
{
    return !value || yyjson_is_null(value) || (yyjson_is_arr(value) && !yyjson_arr_size(value));
}

/* The first of these members that there is. */
static yyjson_val *member(yyjson_val *object, const char *const *keys)
{
    for (; *keys; keys++)
        if (!is_empty(yyjson_obj_get(object, *keys)))
            return yyjson_obj_get(object, *keys);
    return NULL;
}

static bool is_one_of(yyjson_val *text, const char *const *words)
{
    for (; words && *words; words++)
        if (yyjson_equals_str(text, *words))
            return true;
    return false;
}

static struct slice text_of(yyjson_val *value)
{
    return yyjson_is_str(value)
               ? (struct slice){ (const uint8_t *)yyjson_get_str(value), yyjson_get_len(value) }
               : slice_of("");
}

static void add_json(struct buf *out, yyjson_val *value)
{
    size_t n = 0;
    SCOPED(free_scoped)
    char *text = must_have(yyjson_val_write(value, YYJSON_WRITE_INF_AND_NAN_AS_NULL, &n));
    buf_add(out, (struct slice){ (const uint8_t *)text, n });
}

/* Clients move their cache marks on every turn, and the model never sees them. */
static void add_members(struct buf *out, struct source from)
{
    size_t i, n;
    yyjson_val *key, *value;
    yyjson_obj_foreach (from.object, i, n, key, value) {
        if (is_empty(value) || is_one_of(key, from.used) ||
            is_one_of(key, KEYS("cache_control", "prompt_cache_breakpoint")))
            continue;
        buf_add_text(out, out->n ? "," : "{");
        canonical_write_text(text_of(key), out);
        buf_add_text(out, ":");
        add_json(out, value);
    }
}

/* The text is the sources' other members as one JSON object, a line feed, and the body. */
static struct block *add(struct prompt *p, const char *role, const char *kind, struct source outer,
                         struct source inner, yyjson_val *body)
{
    if (BUF_COUNT(&p->blocks, struct block) > MOST_PROMPT_BLOCKS) /* It is refused in the end. */
        return BUF_ITEMS(&p->blocks, struct block);
    struct block block = { role, kind, text_of(body), .continues = p->continues };
    struct buf text = { 0 };
    add_members(&text, outer);
    add_members(&text, inner);
    if (text.n)
        buf_add_text(&text, body ? "}\n" : "}");
    size_t head = text.n;
    if (body && !yyjson_is_str(body))
        add_json(&text, body);
    else if (head)
        buf_add(&text, block.text);
    if (text.p) {
        block.text = buf_slice(&text);
        BUF_PUSH(&p->texts, text.p);
    }
    block.arguments = slice_from(block.text, head);
    if (body && head > COUNTED_HEAD) /* Signatures are long, and no tokens. */
        block.tokens =
            block_estimate(&(struct block){ .text.n = block.arguments.n + COUNTED_HEAD });
    p->continues = true;
    BUF_PUSH(&p->blocks, block);
    return (struct block *)(p->blocks.p + p->blocks.n) - 1;
}

static const struct source nothing;

static struct block *add_whole(struct prompt *p, const char *role, const char *kind,
                               struct source outer, yyjson_val *value)
{
    return yyjson_is_obj(value) ? add(p, role, kind, outer, (struct source){ value, NULL }, NULL)
                                : add(p, role, kind, outer, nothing, value);
}

static void add_call(struct prompt *p, yyjson_val *call)
{
    const char *const *wrappers = KEYS("function", "functionCall", "function_call", "custom");
    const char *const *bodies = KEYS("arguments", "args", "input", "action", "code");
    yyjson_val *wrapped = member(call, wrappers), *inner = wrapped ? wrapped : call;
    if (!yyjson_is_obj(inner)) {
        add_whole(p, "assistant", "tool_call", nothing, call);
        return;
    }
    add(p, "assistant", "tool_call", (struct source){ wrapped ? call : NULL, wrappers },
        (struct source){ inner, bodies }, member(inner, bodies))
        ->name = text_of(member(inner, KEYS("name", "type")));
}

static bool type_has(yyjson_val *part, const char *word)
{
    return strstr((const char *)json_slice(part, "type").p, word);
}

static bool add_media(struct prompt *p, const char *role, struct source outer, yyjson_val *part)
{
    yyjson_val *data = member(part, KEYS("inlineData", "inline_data", "fileData", "file_data"));
    bool is_image =
        type_has(part, "image") || type_has(part, "screenshot") ||
        slice_starts(text_of(member(data, KEYS("mimeType", "mime_type"))), slice_of("image/"));
    TRY(is_image || data || type_has(part, "audio") || type_has(part, "file") ||
        type_has(part, "document") || type_has(part, "video"));
    bool is_text = is_one_of(yyjson_ptr_get(part, "/source/type"), KEYS("text", "content"));
    add_whole(p, role, is_image ? "image" : "file", outer, part)->tokens =
        is_text ? 0 : MEDIA_TOKENS;
    return true;
}

/* Text, media or what is unknown: all that may also be inside a tool's result. */
static void add_plain(struct prompt *p, const char *role, const char *kind, struct source outer,
                      yyjson_val *part)
{
    yyjson_val *text = yyjson_is_str(part) ? part : yyjson_obj_get(part, "text");
    if (yyjson_is_str(text) && !type_has(part, "image"))
        add(p, role, kind, outer, (struct source){ part, KEYS("type", "text", "thought") }, text);
    else if (!add_media(p, role, outer, part))
        add_whole(p, role, strcmp(kind, "text") ? kind : "other", outer, part);
}

static void add_result(struct prompt *p, const char *role, yyjson_val *result)
{
    const struct source head = { result, KEYS("content", "output", "role", "images") };
    yyjson_val *body = member(result, KEYS("content", "output")), *part;
    size_t i, n;
    if (!body)
        add(p, role, "tool_result", head, nothing, NULL);
    else if (!yyjson_is_arr(body))
        add_plain(p, role, "tool_result", head, body);
    yyjson_arr_foreach (body, i, n, part)
        add_plain(p, role, "tool_result", i ? nothing : head, part);
}

static bool type_ends(yyjson_val *part, const char *ending)
{
    struct slice type = json_slice(part, "type");
    return type.n >= strlen(ending) && !strcmp((char *)type.p + type.n - strlen(ending), ending);
}

static void add_part(struct prompt *p, const char *role, const char *kind, struct source outer,
                     yyjson_val *part)
{
    const char *const *thoughts = KEYS("thinking", "summary");
    if (yyjson_is_str(part) || type_ends(part, "text"))
        add_plain(p, role, kind, outer, part);
    else if (type_ends(part, "tool_use") || type_ends(part, "_call") ||
             member(part, KEYS("functionCall", "function_call", "executableCode")))
        add_call(p, part);
    else if (type_ends(part, "tool_result") || type_ends(part, "_output") ||
             member(part, KEYS("functionResponse", "function_response", "codeExecutionResult")))
        add_result(p, role, part);
    else if (type_ends(part, "thinking") || type_ends(part, "reasoning"))
        add(p, "assistant", "thinking", nothing, (struct source){ part, thoughts },
            member(part, thoughts));
    else
        add_plain(p, role, json_bool(part, "thought") ? "thinking" : kind, outer, part);
}

static void add_parts(struct prompt *p, const char *role, const char *kind, struct source outer,
                      yyjson_val *content)
{
    size_t i, n;
    yyjson_val *part;
    if (!is_empty(content) && !yyjson_is_arr(content))
        add_part(p, role, kind, outer, content);
    yyjson_arr_foreach (content, i, n, part)
        add_part(p, role, kind, i ? nothing : outer, part);
}

static void add_images(struct prompt *p, const char *role, yyjson_val *holder)
{
    size_t i, n;
    yyjson_val *image, *images = yyjson_obj_get(holder, "images");
    yyjson_arr_foreach (images, i, n, image)
        add_whole(p, role, "image", nothing, image)->tokens = MEDIA_TOKENS;
}

static bool is_system(yyjson_val *message)
{
    return is_one_of(yyjson_obj_get(message, "role"), KEYS("system", "developer"));
}

static void add_message(struct prompt *p, yyjson_val *message, const char *system_kind)
{
    const char *const *thoughts = KEYS("reasoning_content", "reasoning", "thinking");
    const struct source head = { message, KEYS("role", "type", "content", "parts", "tool_calls",
                                               "function_call", "images", "reasoning_content",
                                               "reasoning", "thinking") };
    yyjson_val *said = yyjson_obj_get(message, "role"), *call;
    yyjson_val *content = member(message, KEYS("content", "parts")), *calls;
    const char *role = is_system(message)                            ? "system"
                       : is_one_of(said, KEYS("assistant", "model")) ? "assistant"
                                                                     : "user";
    const char *kind = *role == 's' ? system_kind : "text";
    size_t i, n;
    p->continues = false;
    if (is_one_of(said, KEYS("tool", "function")) && !yyjson_obj_get(message, "parts")) {
        add_result(p, role, message);
    } else if (!said && !yyjson_obj_get(message, "parts") && !type_ends(message, "message")) {
        add_part(p, role, kind, nothing, message);
    } else {
        if (member(message, thoughts))
            add(p, role, "thinking", nothing, nothing, member(message, thoughts));
        calls = member(message, KEYS("tool_calls", "function_call"));
        if (!calls || !yyjson_equals_str(content, ""))
            add_parts(p, role, kind, head, content);
        if (calls && !yyjson_is_arr(calls))
            add_call(p, calls);
        yyjson_arr_foreach (calls, i, n, call)
            add_call(p, call);
    }
    add_images(p, role, message);
    if (!p->continues)
        add_whole(p, role, *role == 's' ? kind : "other", nothing, message);
}

static void add_tool(struct prompt *p, yyjson_val *tool)
{
    yyjson_val *inner = member(tool, KEYS("function", "custom"));
    p->continues = false;
    struct block *block = add_whole(p, "tool", "definition", nothing, tool);
    block->name = json_slice(inner ? inner : tool, "name");
    block->tokens = json_bool(tool, "defer_loading"); /* The model is not shown it yet. */
}

static void add_tools(struct prompt *p, yyjson_val *tools)
{
    const char *const *lists = KEYS("functionDeclarations", "function_declarations");
    size_t i, n, j, m;
    yyjson_val *tool, *declared;
    yyjson_arr_foreach (tools, i, n, tool) {
        yyjson_val *list = member(tool, lists);
        yyjson_arr_foreach (list, j, m, declared)
            add_tool(p, declared);
        if (!yyjson_is_arr(list))
            add_tool(p, tool);
        else if (yyjson_obj_size(tool) > 1)
            add(p, "tool", "definition", (struct source){ tool, lists }, nothing, NULL);
    }
}

static void add_blocks(struct prompt *p, yyjson_val *root)
{
    yyjson_val *system =
        member(root, KEYS("system", "instructions", "systemInstruction", "system_instruction"));
    yyjson_val *messages = member(root, KEYS("messages", "input", "contents", "prompt"));
    yyjson_val *parts = yyjson_obj_get(system, "parts"), *message;
    yyjson_arr_iter rest = yyjson_arr_iter_with(messages);
    if (!yyjson_equals_str(system, ""))
        add_parts(p, "system", "text", nothing, parts ? parts : system);
    while (is_system(message = yyjson_arr_iter_next(&rest)))
        add_message(p, message, "text");
    add_tools(p, member(root, KEYS("tools", "functions")));
    for (message = yyjson_is_arr(messages) ? message : messages; message;
         message = yyjson_arr_iter_next(&rest))
        add_message(p, message, "reminder");
    add_images(p, "user", root);
    if (json_slice(root, "suffix").n)
        add(p, "user", "text", nothing, nothing, yyjson_obj_get(root, "suffix"));
}

static const char *outside_of(yyjson_val *root)
{
    static const char *const keys[] = { "previous_response_id", "conversation", "cachedContent",
                                        "cached_content", "context" };
    for (size_t i = 0; i < COUNT(keys); i++)
        if (member(root, KEYS(keys[i])))
            return keys[i];
    return yyjson_is_obj(yyjson_obj_get(root, "prompt")) ? "prompt" : NULL;
}

bool prompt_read(struct prompt *p, const struct endpoint *endpoint, struct slice body)
{
    p->doc = lenient_parse(text_without_bom(body));
    yyjson_val *root = yyjson_doc_get_root(p->doc), *stream = yyjson_obj_get(root, "stream");
    yyjson_val *conversation = yyjson_obj_get(root, "conversation");
    int64_t window = json_int(yyjson_obj_get(root, "options"), "num_ctx");
    p->model = label_of(json_slice(root, "model"),
                        *endpoint->model.text ? endpoint->model.text : "unknown");
    p->streams =
        endpoint->streams ||
        (yyjson_is_bool(stream) ? yyjson_get_bool(stream) : protocol_is_ollama(endpoint->protocol));
    TRY(yyjson_is_obj(root));
    p->conversation =
        yyjson_is_obj(conversation) ? json_slice(conversation, "id") : text_of(conversation);
    p->previous_reply = json_slice(root, "previous_response_id");
    if (yyjson_ptr_get(root, "/request/contents")) /* as Gemini's own CLI wraps it */
        root = yyjson_obj_get(root, "request");
    add_blocks(p, root);
    p->context = (struct context){ .model = p->model.text,
                                   .window = window > 0 && window <= MOST_WINDOW ? window : 0,
                                   .blocks = BUF_ITEMS(&p->blocks, struct block),
                                   .count = BUF_COUNT(&p->blocks, struct block),
                                   .outside = outside_of(root) };
    context_estimate(&p->context);
    return p->context.count <= MOST_PROMPT_BLOCKS;
}

void prompt_free(struct prompt *p)
{
    for (size_t i = 0; i < BUF_COUNT(&p->texts, uint8_t *); i++)
        free(BUF_ITEMS(&p->texts, uint8_t *)[i]);
    buf_free(&p->texts);
    buf_free(&p->blocks);
    json_free(&p->doc);
}
