#include "agent/functions.h"

#include <string.h>

#include "workspace/pattern.h"

enum { LONGEST_SIGNATURE = 12, LONGEST_LINE = 400 };

/* Group 1 is the name. */
static struct pattern first_line = {
    .source = "\\A[ \\t]*+(?|(?:async )?def (\\w++)"
              "|(?:pub(?:\\(\\w+\\))? )?(?:const |async |unsafe )*fn (\\w++)"
              "|func (?:\\([^)]*+\\) )?(\\w++)"
              "|(?:export )?(?:default )?(?:async )?function\\*? *+([\\w$]++)"
              "|(?:export )?(?:const |let |var |(?:module\\.)?exports\\.)([\\w$]++)(?::[^=]*+)? = "
              "(?:async )?(?:function|\\(.*=>|\\w+ =>)"
              "|(?!(?:if|else|for|while|switch|return|catch|do|new|await|describe|it|test|class|"
              "with|elif|except)\\b)"
              "(?:[\\w:<>,\\[\\]]++[ *&]++)*(?:\\w++::)?(\\w++) ?\\((?!.*(?:=>|;|\\bfunction\\b)))"
};
static struct pattern python = { .source = "\\A[ \\t]*+(?:async )?def " };
static struct pattern ends_signature = { .source = "(?:(:)|(\\{)|;)[ \\t]*+(?:(?:#|//).*)?$" };
static struct pattern docstring = {
    .source = "\\A\\s*+(?:(?:import|from) .*\\s*+)?[rRuU]?(\"\"\"|''')[\\s\\S]*?\\1.*\\n"
};

size_t function_extent(const struct function *f, struct slice text, bool at_start, bool *is_over)
{
    size_t extent = 0;
    *is_over = true;
    for (struct slice rest = text, line; take_line(&rest, &line); at_start = true) {
        size_t indent = line_indent(line), end = text.n - rest.n;
        if (slice_starts(slice_from(line, indent), slice_of("```")))
            return extent;
        if (at_start && indent == line.n)
            continue;
        /* In C, a label or a directive may stand at the margin. */
        if (at_start && indent <= f->indent && (!f->has_braces || line.p[indent] == '}'))
            return f->has_braces ? end : extent;
        extent = end;
    }
    *is_over = false;
    return extent;
}

static bool find_body(const struct lines *source, struct function *f)
{
    for (size_t i = f->start; i < source->count && i < f->start + LONGEST_SIGNATURE; i++) {
        struct match m = { 0 };
        TRY(slice_trim(lines_at(source, i)).n);
        if (!pattern_next(&ends_signature, lines_at(source, i), &m))
            continue;
        TRY(m.group[f->has_braces ? 2 : 1].n);
        f->body = i + 1;
        m.end = 0;
        if (!f->has_braces &&
            pattern_next(&docstring, lines_between(source, f->body, source->count), &m))
            while (source->starts[f->body] < source->starts[i + 1] + m.end)
                f->body++;
        return true;
    }
    return false;
}

bool function_next(const struct lines *source, size_t from, struct function *out)
{
    for (; from < source->count; from++) {
        struct slice line = lines_at(source, from);
        struct match m = { 0 };
        bool is_over;
        if (line.n > LONGEST_LINE || !pattern_next(&first_line, line, &m))
            continue;
        *out = (struct function){ m.group[1], from, .indent = line_indent(line),
                                  .has_braces = !pattern_is_in(&python, line) };
        if (!find_body(source, out))
            continue;
        size_t end =
            source->starts[out->body] +
            function_extent(out, lines_between(source, out->body, source->count), true, &is_over);
        for (out->end = out->body; source->starts[out->end] < end;)
            out->end++;
        return is_over || !out->has_braces;
    }
    return false;
}
