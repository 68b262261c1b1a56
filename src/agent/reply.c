#include "agent/reply.h"

#include "workspace/pattern.h"

const char reply_help_reading[] =
    "read PATH\n    Shows a file. Add FIRST-LAST, as in 'read a.py 40-90', for some of its lines.\n"
    "list FOLDER\n    Lists files; '.' is the whole project.\n"
    "search TEXT\n    Finds the lines that have that exact text.\n";

const char reply_help_editing[] =
    "edit PATH\n<<<<<<< SEARCH\nlines copied exactly from the file\n=======\nthe lines to put "
    "there\n>>>>>>> REPLACE\n"
    "    Changes part of a file. More such blocks may follow.\n"
    "write PATH\n```\nthe whole new file\n```\n    Makes or replaces a file. Leave nothing out.\n"
    "delete PATH\n"
    "diff\n    Shows your changes so far.\n";

static const struct verb {
    const char *word, *key;
    enum action_type type;
} verbs[] = {
    { "read", "path", ACTION_READ_FILE },      { "list", "path", ACTION_LIST_FILES },
    { "search", "query", ACTION_SEARCH_TEXT }, { "edit", "path", ACTION_REPLACE_TEXT },
    { "write", "path", ACTION_WRITE_FILE },    { "delete", "path", ACTION_DELETE_FILE },
    { "diff", NULL, ACTION_SHOW_DIFF },        { "run", "recipe_name", ACTION_RUN_TASK },
    { "done", "summary", ACTION_COMPLETE },
};

/* Group 1 is the verb, and group 2 the rest of its line. */
static struct pattern verb_line = {
    .source = "^[ \\t]*+[`*]*+(?|(read|list|search|edit|write|delete|run)[ \\t]++(.*[^`*\\s])|"
              "(list|diff)()|([Dd]one)\\b[ \\t:.*`]*+(.*))[`* \\t\\r]*+$"
};
static struct pattern json_start = { .source = "^[ \\t]*+\\{\\s*+\"" };
static struct pattern opening_fence = { .source = "\\A\\s*+(`{3,}+)[^\\n`]*+\\n" };

static const struct verb *verb_of(struct slice word)
{
    const struct verb *verb = verbs;
    while (word.n != strlen(verb->word) ||
           strncasecmp(verb->word, (const char *)word.p, word.n) != 0)
        verb++;
    return verb;
}

/* A fence with a language opens a block inside the file, which the next bare one closes. */
static bool take_fenced(struct slice text, struct slice *content)
{
    struct match m = { 0 };
    TRY(pattern_next(&opening_fence, text, &m));
    *content = text = slice_from(text, m.end);
    int depth = 1;
    for (struct slice line; take_line(&text, &line);) {
        if (!slice_starts(line, m.group[1]))
            continue;
        depth += slice_trim(line).n > m.group[1].n ? 1 : -1;
        if (!depth) {
            content->n = (size_t)(line.p - content->p);
            return true;
        }
    }
    return false;
}

/* Moves `text` past the next block. */
static bool take_block(struct slice *text, struct slice *old, struct slice *new)
{
    static struct pattern marks[] = { { .source = "^<{5,9} ?SEARCH[ \\t\\r]*+\\n" },
                                      { .source = "^={5,9}[ \\t\\r]*+\\n" },
                                      { .source = "^>{5,9} ?REPLACE[ \\t\\r]*+$" } };
    struct slice *parts[] = { &(struct slice){ 0 }, old, new };
    struct match m = { 0 };
    for (size_t i = 0, from = 0; i < COUNT(marks); i++, from = m.end) {
        TRY(pattern_next(&marks[i], *text, &m));
        *parts[i] = (struct slice){ text->p + from, (size_t)(m.group[0].p - text->p) - from };
        /* A block under another action's line is not this one's. */
        TRY(i || !pattern_is_in(&verb_line, *parts[i]));
    }
    *text = slice_from(*text, m.end);
    return true;
}

static void add_marked(struct buf *patch, char mark, struct slice lines)
{
    for (struct slice line; take_line(&lines, &line);)
        buf_printf(patch, "%c%.*s\n", mark, (int)line.n, line.p);
}

/* Several blocks become a patch, so that they are made all or not at all. */
static bool put_blocks(struct slice path, struct slice text, struct node action, struct err *e)
{
    SCOPED(buf_free) struct buf patch = { 0 };
    struct slice old, new;
    int count = 0;
    buf_printf(&patch, "--- a/%.*s\n+++ b/%.*s\n", (int)path.n, path.p, (int)path.n, path.p);
    for (; take_block(&text, &old, &new); count++) {
        put_slice(action, "old", old);
        put_slice(action, "new", new);
        buf_add_text(&patch, "@@\n");
        add_marked(&patch, '-', old);
        add_marked(&patch, '+', new);
    }
    if (count > 1) {
        yyjson_mut_obj_clear(action.value);
        put_text(action, "type", action_names[ACTION_APPLY_PATCH]);
        put_slice(action, "patch", buf_slice(&patch));
    }
    return count || fail(e, "after 'edit PATH' must come the lines <<<<<<< SEARCH, the old text, "
                            "=======, the new text and >>>>>>> REPLACE");
}

static struct slice unquoted(struct slice text)
{
    bool is_quoted = text.n > 1 && strchr("\"'`", *text.p) && text.p[text.n - 1] == *text.p;
    return is_quoted ? (struct slice){ text.p + 1, text.n - 2 }
                     : slice_from(text, text.n && *text.p == '`');
}

static bool parse_verb(struct slice reply, const struct match *line, struct action *out,
                       struct err *e)
{
    static struct pattern range = { .source = "[ :]++(\\d{1,9})-(\\d{1,9})\\z" };
    const struct verb *verb = verb_of(line->group[1]);
    SCOPED(node_free) struct node action = action_new(verb->type);
    struct slice subject = line->group[2], below = slice_from(reply, line->end), content;
    struct match lines = { 0 };
    if (verb->type == ACTION_READ_FILE && pattern_next(&range, subject, &lines)) {
        subject.n -= lines.group[0].n;
        put_int(action, "start_line", (int64_t)match_number(&lines, 1));
        put_int(action, "end_line", (int64_t)match_number(&lines, 2));
    }
    subject = verb->type == ACTION_COMPLETE ? slice_from(reply, (size_t)(subject.p - reply.p))
                                            : unquoted(subject);
    if (verb->key)
        put_slice(action, verb->key, subject);
    if (verb->type == ACTION_WRITE_FILE) {
        if (!take_fenced(below, &content))
            return fail(e, "after 'write PATH' must come the whole file, between two lines of ```");
        put_slice(action, "content", content);
    }
    return (verb->type != ACTION_REPLACE_TEXT || put_blocks(subject, below, action, e)) &&
           action_read(action, out, e);
}

bool reply_parse(struct slice reply, bool allows_prose, struct action *out, struct err *e)
{
    struct match fence = { 0 }, line = { 0 }, json = { 0 };
    pattern_next(&opening_fence, reply, &fence);
    const uint8_t *start = slice_trim(slice_from(reply, fence.end)).p;
    bool has_verb =
        pattern_next(&verb_line, reply, &line) && (!allows_prose || line.group[0].p <= start);
    if (pattern_next(&json_start, reply, &json) && (!allows_prose || json.group[0].p <= start) &&
        (!has_verb || json.group[0].p < line.group[0].p)) {
        const uint8_t *from = json.group[0].p,
                      *last = memrchr(from, '}', reply.n - (size_t)(from - reply.p));
        return action_parse(
            (struct slice){ from, last ? (size_t)(last - from) + 1 : json.group[0].n }, out, e);
    }
    if (has_verb)
        return parse_verb(reply, &line, out, e);
    if (!allows_prose || !slice_trim(reply).n)
        return fail(e, "a reply must start with one of these words: read, list, search, edit, "
                       "write, delete, diff, run, done");
    SCOPED(node_free) struct node action = action_new(ACTION_COMPLETE);
    put_slice(action, "summary", reply);
    return action_read(action, out, e);
}

bool reply_is_whole(struct slice reply)
{
    struct match line = { 0 };
    struct slice old, new;
    TRY(reply.n && reply.p[reply.n - 1] == '\n' && pattern_next(&verb_line, reply, &line) &&
        line.group[0].p == reply.p);
    struct slice below = slice_from(reply, line.end);
    enum action_type type = verb_of(line.group[1])->type;
    if (type != ACTION_REPLACE_TEXT)
        return type == ACTION_WRITE_FILE ? take_fenced(below, &old) : type != ACTION_COMPLETE;
    bool has_block = false;
    while (take_block(&below, &old, &new))
        has_block = true;
    below = slice_trim(below);
    return has_block && below.n && *below.p != '<' && *below.p != '`';
}

static void add_choice(const char *rule, const struct buf *texts, struct buf *out)
{
    buf_printf(out, "%s ::= %s", rule, texts->n ? "" : "text");
    for (const char *text = NULL; (text = buf_next_listed(texts, text));) {
        buf_add_text(out, text == buf_text(texts) ? "\"" : " | \"");
        for (const char *c = text; *c; c++)
            buf_printf(out, *c == '"' || *c == '\\' || (uint8_t)*c < ' ' ? "\\x%02x" : "%c", *c);
        buf_add_text(out, "\"");
    }
    buf_add_text(out, "\n");
}

void reply_add_grammar(const struct choices *choices, struct buf *out)
{
    buf_add_text(out, "root ::= line (\"\\n\" .*)?\ntext ::= [^\\n]+\nnew ::= [a-zA-Z0-9_./-]+\n"
                      "line ::= \"read \" readable (\" \" [0-9]+ \"-\" [0-9]+)? | \"list \" text | "
                      "\"search \" text");
    if (choices->may_edit)
        buf_add_text(
            out, " | (\"edit \" | \"delete \") editable | \"write \" (editable | new) | \"diff\"");
    buf_add_text(out, choices->recipes.n ? " | \"run \" recipe" : "");
    buf_add_text(out, choices->may_complete ? " | \"done\" text?\n" : "\n");
    add_choice("readable", &choices->readable, out);
    add_choice("editable", &choices->editable, out);
    add_choice("recipe", &choices->recipes, out);
}

const char *language_of(const char *path)
{
    static const char *const names[][2] = {
        { ".py", "python" },      { ".js", "javascript" }, { ".mjs", "javascript" },
        { ".cjs", "javascript" }, { ".jsx", "jsx" },       { ".ts", "typescript" },
        { ".tsx", "tsx" },        { ".c", "c" },           { ".h", "c" },
        { ".cc", "cpp" },         { ".cpp", "cpp" },       { ".hpp", "cpp" },
        { ".go", "go" },          { ".rs", "rust" },       { ".java", "java" },
        { ".kt", "kotlin" },      { ".cs", "csharp" },     { ".rb", "ruby" },
        { ".php", "php" },        { ".swift", "swift" },   { ".sh", "bash" },
    };
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT(names); i++)
        if (!strcasecmp(dot, names[i][0]))
            return names[i][1];
    return "";
}

void reply_add_fenced(const char *path, struct slice text, struct buf *out)
{
    const char *fence = slice_find(text, slice_of("```")) < text.n ? "`````" : "```";
    buf_printf(out, "%s%s\n%.*s%s%s\n", fence, language_of(path), (int)text.n, text.p,
               text.n && text.p[text.n - 1] != '\n' ? "\n" : "", fence);
}
