#define TOML_HEADER_ONLY 1
#define TOML_MAX_NESTED_VALUES 32
#include <sstream>
#include <toml++/toml.h>
#include <yyjson.h>

extern "C" {
#include "config/toml.h"
}

bool toml_parse(struct slice text, yyjson_doc **out, struct err *e)
{
    std::ostringstream json;
    try {
        toml::table table = toml::parse(std::string_view((const char *)text.p, text.n));
        json << toml::json_formatter(table);
    } catch (const toml::parse_error &error) {
        return fail_setup(e, "line %u: %s", error.source().begin.line, error.what());
    }
    return json_parse(slice_of(json.str().c_str()), "the file", out, e);
}
