/* Word documents: the body, then its footnotes, endnotes, headers and footers. */
#include <expat.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "extract/format.h"
#include "extract/prose.h"

enum {
    MOST_STYLES = 4096,
    MOST_PARTS = 256,
    DEEPEST_HEADING = 6,
};

struct style {
    char id[64], based_on[64];
    int heading; /* from 1; 0 if it does not say; more than DEEPEST_HEADING for body text */
    bool listed;
};

struct part {
    char kind[32], path[256];
};

struct reader {
    XML_Parser parser;
    struct reading *out;
    size_t allowance;
    char folder[256]; /* of the part whose relationships are being read */
    struct part parts[MOST_PARTS];
    struct style styles[MOST_STYLES], paragraph;
    size_t part_count, style_count;
    int skipped, cells; /* how deep in elements that are passed over, and in table cells */
    bool in_text, begun, first_cell;
};

static zip_t *archive;
static size_t archive_size;

static const char *local(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

static bool is(const char *name, const char *wanted)
{
    return strcmp(local(name), wanted) == 0;
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (is(attributes[0], name))
            return attributes[1];
    return "";
}

#define COPY(array, text) snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, text)

static void start_relationship(void *reader, const char *name, const char **attributes)
{
    struct reader *r = reader;
    const char *kind = strrchr(attribute(attributes, "Type"), '/');
    const char *target = attribute(attributes, "Target");
    if (!is(name, "Relationship") || !kind || !strstr(target, ".xml") ||
        r->part_count == MOST_PARTS)
        return;
    struct part *part = &r->parts[r->part_count++];
    SCOPED(free_scoped)
    char *path = text_format("%s%s", *target == '/' ? "" : r->folder, target + (*target == '/'));
    COPY(part->kind, kind + 1);
    COPY(part->path, path);
}

/* What a style and a paragraph can both say. */
static void read_property(struct style *style, const char *name, const char *value)
{
    if (is(name, "basedOn") || is(name, "pStyle"))
        COPY(style->based_on, value);
    else if (is(name, "outlineLvl"))
        style->heading = (int)(strtoul(value, NULL, 10) % 10) + 1;
    else if (is(name, "numId"))
        style->listed = strcmp(value, "0") != 0;
}

static void start_style(void *reader, const char *name, const char **attributes)
{
    struct reader *r = reader;
    if (is(name, "style") && r->style_count < MOST_STYLES - 1)
        COPY(r->styles[++r->style_count].id, attribute(attributes, "styleId"));
    struct style *style = &r->styles[r->style_count];
    const char *value = attribute(attributes, "val");
    read_property(style, name, value);
    /* Identifiers are in the writer's language, but the names of built-in styles never are. */
    if (is(name, "name") && strcasecmp(value, "title") == 0)
        style->heading = 1;
    if (is(name, "name") && strncasecmp(value, "heading ", 8) == 0)
        style->heading = (int)(strtoul(value + 8, NULL, 10) % 10);
}

static void add(struct reader *r, const char *text)
{
    buf_add_text(&r->out->text, text);
}

/* Writes the marks of a heading or a list item, before the first text of a paragraph. */
static void begin_text(struct reader *r)
{
    if (r->begun)
        return;
    r->begun = true;
    struct style all = r->paragraph;
    for (int depth = 0; depth < 8 && *all.based_on; depth++) {
        const struct style *s = r->styles + r->style_count;
        while (s > r->styles && strcmp(s->id, all.based_on) != 0)
            s--;
        all.heading = all.heading ? all.heading : s->heading;
        all.listed |= s->listed;
        memcpy(all.based_on, s->based_on, sizeof all.based_on);
    }
    if (r->cells)
        return;
    if (all.heading && all.heading <= DEEPEST_HEADING)
        buf_printf(&r->out->text, "%.*s ", all.heading, "######");
    else if (all.listed)
        add(r, "- ");
}

static void end_paragraph(struct reader *r)
{
    if (r->begun)
        add(r, r->cells ? " " : "\n\n");
    r->begun = false;
    r->paragraph = (struct style){ 0 };
}

static bool is_passed_over(const char *name, const char **attributes)
{
    /* Deleted and earlier text, second copies, tab stops, and readings printed above Han. */
    static const char *const names[] = { "del", "moveFrom", "pPrChange", "Fallback", "tabs", "rt" };
    for (size_t i = 0; i < COUNT(names); i++)
        if (is(name, names[i]))
            return true;
    return (is(name, "footnote") || is(name, "endnote")) && *attribute(attributes, "type") &&
           strcmp(attribute(attributes, "type"), "normal") != 0;
}

static void start_text(void *reader, const char *name, const char **attributes)
{
    struct reader *r = reader;
    name = local(name);
    if (r->skipped || is_passed_over(name, attributes)) {
        r->skipped++;
    } else if (is(name, "t")) {
        r->in_text = true;
    } else if (is(name, "p")) { /* A text box has paragraphs within a paragraph. */
        end_paragraph(r);
    } else if (is(name, "tr")) {
        r->first_cell = true;
    } else if (is(name, "tc")) {
        add(r, r->first_cell ? "" : "| ");
        r->first_cell = false;
        r->cells++;
    } else if (is(name, "tab") || is(name, "ptab")) {
        add(r, r->begun ? "\t" : "");
    } else if (is(name, "br") || is(name, "cr")) {
        add(r, r->cells ? " " : "\n");
    } else if (is(name, "noBreakHyphen")) {
        add(r, "-");
    } else if (is(name, "footnoteReference") || is(name, "endnoteReference") ||
               is(name, "footnote") || is(name, "endnote")) {
        buf_printf(&r->out->text, "[^%s%s]%s", *name == 'e' ? "e" : "", attribute(attributes, "id"),
                   strstr(name, "Reference") ? "" : ":");
    } else {
        read_property(&r->paragraph, name, attribute(attributes, "val"));
    }
}

static void end_text(void *reader, const char *name)
{
    struct reader *r = reader;
    r->in_text = false;
    if (r->skipped)
        r->skipped--;
    else if (is(name, "p"))
        end_paragraph(r);
    else if (is(name, "tc"))
        r->cells--;
    else if (is(name, "tr") || is(name, "tbl"))
        add(r, r->cells ? "; " : "\n");
}

static void characters(void *reader, const char *text, int length)
{
    struct reader *r = reader;
    if (!r->in_text)
        return;
    begin_text(r);
    buf_add(&r->out->text, (struct slice){ (const uint8_t *)text, (size_t)length });
}

/* The format forbids a document type, and with it entities that expand. */
static void refuse_doctype(void *reader, const char *name, const char *system, const char *public,
                           int internal)
{
    (void)name, (void)system, (void)public, (void)internal;
    XML_StopParser(((struct reader *)reader)->parser, XML_FALSE);
}

static enum fault feed(struct reader *r, zip_file_t *entry)
{
    char piece[1 << 15];
    for (zip_int64_t n = 1; n;) {
        if ((n = zip_fread(entry, piece, sizeof piece)) < 0)
            return FAULT_DAMAGED;
        if ((size_t)n > r->allowance)
            return FAULT_ZIP_BOMB;
        r->allowance -= (size_t)n;
        if (XML_Parse(r->parser, piece, (int)n, !n) != XML_STATUS_OK)
            return FAULT_DAMAGED;
        if (r->out->text.n > r->out->room)
            return FAULT_TEXT;
    }
    return FAULT_NONE;
}

/* A part that is not there is FAULT_UNSUPPORTED. */
static enum fault parse(struct reader *r, const char *path, XML_StartElementHandler start)
{
    zip_file_t *entry = zip_fopen(archive, path, ZIP_FL_NOCASE);
    if (!entry) {
        int code = zip_error_code_zip(zip_get_error(archive));
        return code == ZIP_ER_NOENT      ? FAULT_UNSUPPORTED
               : code == ZIP_ER_NOPASSWD ? FAULT_PASSWORD
                                         : FAULT_DAMAGED;
    }
    r->parser = must_have(XML_ParserCreate(NULL));
    XML_SetUserData(r->parser, r);
    XML_SetStartDoctypeDeclHandler(r->parser, refuse_doctype);
    XML_SetElementHandler(r->parser, start, start == start_text ? end_text : NULL);
    XML_SetCharacterDataHandler(r->parser, characters);
    enum fault cause = feed(r, entry);
    XML_ParserFree(r->parser);
    zip_fclose(entry);
    return cause;
}

static enum fault parse_each(struct reader *r, const char *kind, XML_StartElementHandler start)
{
    enum fault cause = FAULT_NONE;
    for (size_t i = 0; i < r->part_count && (!cause || cause == FAULT_UNSUPPORTED); i++)
        if (strcmp(r->parts[i].kind, kind) == 0)
            cause = parse(r, r->parts[i].path, start);
    return cause == FAULT_UNSUPPORTED ? FAULT_NONE : cause;
}

static enum fault read_parts(struct reader *r)
{
    static const char *const kinds[] = { "footnotes", "endnotes", "header", "footer" };
    enum fault cause = parse(r, "_rels/.rels", start_relationship);
    const char *body = "word/document.xml";
    for (size_t i = 0; i < r->part_count; i++)
        body = strcmp(r->parts[i].kind, "officeDocument") == 0 ? r->parts[i].path : body;
    if (cause && cause != FAULT_UNSUPPORTED)
        return cause;
    if (strncasecmp(body, "word/", 5) != 0) /* a spreadsheet or slides */
        return FAULT_UNSUPPORTED;
    COPY(r->folder, "word/");
    SCOPED(free_scoped) char *relationships = text_format("word/_rels/%s.rels", body + 5);
    cause = parse(r, relationships, start_relationship);
    cause = cause && cause != FAULT_UNSUPPORTED ? cause : parse_each(r, "styles", start_style);
    cause = cause ? cause : parse(r, body, start_text);
    for (size_t i = 0; i < COUNT(kinds) && !cause; i++)
        cause = parse_each(r, kinds[i], start_text);
    return cause;
}

static enum fault read_docx(size_t index, struct reading *out)
{
    (void)index;
    SCOPED(free_scoped) struct reader *r = must_have(calloc(1, sizeof *r));
    r->out = out;
    r->allowance = UNPACKED_FREELY + MOST_ZIP_RATIO * archive_size;
    enum fault cause = read_parts(r);
    if (cause)
        buf_free(&out->text);
    return cause;
}

static enum fault open_docx(struct slice bytes, size_t *pages)
{
    zip_source_t *source = must_have(zip_source_buffer_create(bytes.p, bytes.n, 0, NULL));
    archive = zip_open_from_source(source, ZIP_RDONLY, NULL);
    if (!archive)
        zip_source_free(source);
    archive_size = bytes.n;
    *pages = 1;
    return archive ? FAULT_NONE : FAULT_DAMAGED;
}

static void close_docx(void)
{
    if (archive)
        zip_discard(archive);
    archive = NULL;
}

const struct format docx_format = { false, open_docx, read_docx, close_docx };
