#define PCRE2_CODE_UNIT_WIDTH 8
#include "workspace/pattern.h"

#include <pcre2.h>
#include <stdatomic.h>

static pcre2_code *compiled(struct pattern *pattern)
{
    void *known = pattern->code;
    if (known)
        return known;
    pcre2_code *code = must_have(pcre2_compile((PCRE2_SPTR)pattern->source, PCRE2_ZERO_TERMINATED,
                                               PCRE2_MULTILINE, &(int){ 0 }, &(size_t){ 0 }, NULL));
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    if (atomic_compare_exchange_strong(&pattern->code, &known, code))
        return code;
    pcre2_code_free(code);
    return known;
}

bool pattern_next(struct pattern *pattern, struct slice text, struct match *m)
{
    if (m->end >= text.n)
        return false;
    pcre2_match_data *data = must_have(pcre2_match_data_create(PATTERN_GROUPS, NULL));
    int groups = pcre2_match(compiled(pattern), text.p, text.n, m->end, 0, data, NULL);
    const size_t *at = pcre2_get_ovector_pointer(data);
    for (int i = 0; groups > 0 && i < PATTERN_GROUPS; i++)
        m->group[i] = i < groups && at[2 * i] != PCRE2_UNSET
                          ? (struct slice){ text.p + at[2 * i], at[2 * i + 1] - at[2 * i] }
                          : slice_of("");
    if (groups > 0)
        m->end = at[1] + (at[1] == at[0]);
    pcre2_match_data_free(data);
    return groups > 0;
}

size_t match_number(const struct match *m, int group)
{
    size_t value = 0;
    for (size_t i = 0; i < m->group[group].n; i++)
        value = 10 * value + (size_t)(m->group[group].p[i] - '0');
    return value;
}

bool pattern_is_in(struct pattern *pattern, struct slice text)
{
    return pattern_next(pattern, text, &(struct match){ 0 });
}
