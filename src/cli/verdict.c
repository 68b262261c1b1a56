#include "cli/verdict.h"

#include "cli/output.h"
#include "session/summary.h"
#include "session/verdict.h"

bool tell_verdict(yyjson_val *report, bool verbose)
{
    const char *verdict = json_text(report, "verdict");
    enum tone tone = !strcmp(verdict, verdict_names[VERDICT_VERIFIED])  ? TONE_GOOD
                     : !strcmp(verdict, verdict_names[VERDICT_PARTIAL]) ? TONE_WARNING
                                                                        : TONE_BAD;
    SCOPED(buf_free) struct buf text = { 0 };
    if (verbose) {
        summary_add(report, &text);
        tell_text(TONE_PLAIN, buf_slice(&text));
    } else {
        summary_add_verdict(report, &text);
        tell(tone, "tacet: privacy %s", buf_text(&text));
    }
    return tone != TONE_BAD;
}
