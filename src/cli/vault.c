#include <inttypes.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/passphrase.h"
#include "vault/keys.h"
#include "vault/shred.h"

static bool passphrase(struct app *app, struct err *e)
{
    const char *file = NULL;
    bool remove = false;
    const struct flag flags[] = {
        { "file", "FILE", "Read the new passphrase from this file", .value = &file },
        { "remove", NULL, "Go back to having none", .present = &remove },
        { 0 },
    };
    SCOPED(buf_free) struct buf chosen = { 0 };
    TRY(app_begin(app, &(struct usage){ .flags = flags }, e) && app_protect(app, e));
    if (file && remove)
        return fail_setup(e, "give --file or --remove, not both");
    TRY(keys_unlock(&app->vault, e) && (remove || passphrase_choose(file, &chosen, e)) &&
        keys_set_passphrase(&app->vault, buf_slice(&chosen), e));
    app_tidy(app); /* It destroys the keys that the old passphrase opened. */
    tell(TONE_GOOD, remove ? "The vault has no passphrase now."
                           : "The passphrase is set. Without it nothing in the vault opens, and it "
                             "cannot be recovered.");
    return true;
}

static bool erase_evidence(struct app *app, struct err *e)
{
    static const char *const folders[] = { "ledger", "receipts", "validation" };
    app->ledger.unsealed = false;
    for (size_t i = 0; i < COUNT(folders); i++) {
        SCOPED(free_scoped) char *path = text_format("%s/%s", app->config.state, folders[i]);
        /* The first reaches into a folder that is a link to another disk. */
        TRY(shred_all_but(path, "", "", e) && shred(path, &(struct shredded){ 0 }, e));
    }
    return true;
}

static bool erase(struct app *app, struct err *e)
{
    bool yes = false, ledger = false;
    const struct flag flags[] = {
        { "yes", NULL, "Do not ask first", .present = &yes },
        { "ledger", NULL, "Also destroy the ledger, its key, receipts and scorecards",
          .present = &ledger },
        { 0 },
    };
    int64_t objects = 0;
    TRY(app_begin(app, &(struct usage){ .flags = flags, .leaves_state_alone = true }, e));
    if (!yes && !input_confirm(ledger ? "Destroy every retained session and corpus, and the ledger?"
                                      : "Destroy every retained session and corpus?"))
        return fail_setup(e, "nothing was destroyed; confirm it on a terminal, or give --yes");
    if (ledger) /* A damaged one would refuse the records of the erasure. */
        (void)!erase_evidence(app, e);
    TRY(retention_erase_all(&app->vault, &objects, e) && (!ledger || erase_evidence(app, e)));
    tell(TONE_GOOD, "Destroyed the vault, its keys and %" PRId64 " object%s%s.", objects,
         objects == 1 ? "" : "s",
         ledger ? ", and the ledger" : ". The ledger, which holds no content, stays");
    return true;
}

const struct command vault_commands[] = {
    { "passphrase", "Set, change or remove the passphrase", .run = passphrase },
    { "erase", "Destroy everything that is retained", .run = erase },
    { 0 },
};
