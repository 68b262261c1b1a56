#include "proxy/protocol.h"

#include <strings.h>

const struct protocol_names protocols[PROTOCOLS] = {
    [PROTOCOL_CHAT] = { "openai-chat", "openai" },
    [PROTOCOL_RESPONSES] = { "openai-responses", "openai" },
    [PROTOCOL_ANTHROPIC] = { "anthropic", "anthropic" },
    [PROTOCOL_GEMINI] = { "gemini", "gemini" },
    [PROTOCOL_OLLAMA_CHAT] = { "ollama-chat", "ollama" },
    [PROTOCOL_OLLAMA_GENERATE] = { "ollama-generate", "ollama" },
};

struct label label_of(struct slice text, const char *otherwise)
{
    struct label label = { 0 };
    bool fits = text.n && text.n < sizeof label.text;
    for (size_t i = 0; fits && i < text.n; i++)
        fits = text.p[i] > ' ' && text.p[i] <= '~';
    text = fits ? text : slice_of(otherwise);
    memcpy(label.text, text.p, text.n);
    return label;
}

static bool ends_with(struct slice path, const char *ending)
{
    size_t n = strlen(ending);
    return path.n >= n && !strncasecmp((const char *)path.p + path.n - n, ending, n);
}

struct endpoint endpoint_of(struct slice path)
{
    static const struct {
        const char *ending;
        enum protocol protocol;
        bool streams;
    } known[] = {
        { "/completions", PROTOCOL_CHAT, false },
        { "/responses", PROTOCOL_RESPONSES, false },
        { "/responses/compact", PROTOCOL_RESPONSES, false },
        { "/v1/messages", PROTOCOL_ANTHROPIC, false },
        { ":rawPredict", PROTOCOL_ANTHROPIC, false },
        { ":streamRawPredict", PROTOCOL_ANTHROPIC, true },
        { ":generateContent", PROTOCOL_GEMINI, false },
        { ":streamGenerateContent", PROTOCOL_GEMINI, true },
        { "%3AgenerateContent", PROTOCOL_GEMINI, false },
        { "%3AstreamGenerateContent", PROTOCOL_GEMINI, true },
        { "/api/chat", PROTOCOL_OLLAMA_CHAT, false },
        { "/api/generate", PROTOCOL_OLLAMA_GENERATE, false },
    };
    while (ends_with(path, "/"))
        path.n--;
    for (size_t i = 0; i < COUNT(known); i++) {
        if (!ends_with(path, known[i].ending))
            continue;
        struct endpoint found = { known[i].protocol, .streams = known[i].streams };
        path.n -= strlen(known[i].ending);
        const uint8_t *slash = memrchr(path.p, '/', path.n);
        if (*known[i].ending != '/' && slash)
            found.model = label_of(slice_from(path, (size_t)(slash + 1 - path.p)), "");
        return found;
    }
    return (struct endpoint){ 0 };
}

bool protocol_is_ollama(enum protocol protocol)
{
    return protocol == PROTOCOL_OLLAMA_CHAT || protocol == PROTOCOL_OLLAMA_GENERATE;
}

/* The usual window of each family. */
static int64_t known_window(const char *model)
{
    static const struct {
        const char *family;
        int64_t tokens;
    } known[] = {
        { "gpt-4o", 128000 },
        { "gpt-4-turbo", 128000 },
        { "gpt-4.1", 1047576 },
        { "gpt-5", 400000 },
        { "o3", 200000 },
        { "o4-mini", 200000 },
        { "claude-3", 200000 },
        { "claude-haiku-4-5", 200000 },
        { "claude-sonnet-4-5", 200000 },
        { "claude-opus-4-1", 200000 },
        { "claude-opus-4-5", 200000 },
        { "gemini-2.0-flash", 1048576 },
        { "gemini-2.5-flash", 1048576 },
        { "gemini-2.5-pro", 1048576 },
    };
    for (size_t i = 0; i < COUNT(known); i++) {
        size_t n = strlen(known[i].family);
        if (!strncasecmp(model, known[i].family, n) && (!model[n] || model[n] == '-'))
            return known[i].tokens;
    }
    return 0;
}

int64_t window_of(yyjson_val *context_windows, const char *model)
{
    const char *slash = strrchr(model, '/'), *bare = slash ? slash + 1 : model;
    size_t i, n, longest = 0;
    int64_t tokens = 0;
    yyjson_val *key, *value;
    yyjson_obj_foreach (context_windows, i, n, key, value) {
        size_t length = yyjson_get_len(key);
        if (length >= longest && (!strncasecmp(model, yyjson_get_str(key), length) ||
                                  !strncasecmp(bare, yyjson_get_str(key), length)))
            longest = length, tokens = yyjson_get_sint(value);
    }
    return tokens ? tokens : known_window(bare);
}
