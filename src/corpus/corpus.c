#include "corpus/corpus.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "corpus/gather.h"
#include "vault/catalog.h"

/* A shorter prefix of an id could too easily be a mistyped name, or a folder's. One as long as
 * listings show comes before any name, and so needs no passphrase. */
enum { LEAST_ID_PREFIX = 4, SHOWN_ID_PREFIX = 8 };

void corpus_init(struct corpus *corpus, const struct config *config, struct vault *vault)
{
    *corpus = (struct corpus){ config, vault, .id = uuid_new() };
}

bool corpus_check_name(const char *name, struct err *e)
{
    struct slice text = slice_of(name);
    if (!slice_trim(text).n || text.n > NAME_LIMIT || utf8_valid_prefix(text) < text.n)
        return fail_setup(e, "a corpus's name is UTF-8 text of 1 to %d bytes", NAME_LIMIT);
    return true;
}

static bool keep_label(void *name, struct slice record, struct err *e)
{
    (void)e;
    buf_add(name, record);
    return true;
}

bool corpus_read_name(struct vault *vault, const char *id, struct buf *name, struct err *e)
{
    SCOPED(object_close) struct object object = { 0 };
    buf_truncate(name, 0);
    return object_open(vault, id, &object, e) && object_read_log(&object, keep_label, name, e);
}

/* Leaves `id` empty if there is none. */
static bool find_by_name(struct vault *vault, const char *wanted, struct uuid *id, struct err *e)
{
    SCOPED(buf_free) struct buf ids = { 0 }, name = { 0 };
    TRY(catalog_usable(vault, OBJECT_CORPUS, &ids, e) && (!ids.n || keys_unlock(vault, e)));
    for (size_t i = 0; i < BUF_COUNT(&ids, struct uuid); i++) {
        const struct uuid *each = &BUF_ITEMS(&ids, struct uuid)[i];
        if (!corpus_read_name(vault, each->text, &name, e) ||
            !text_is_like(buf_slice(&name), slice_of(wanted)))
            continue;
        if (*id->text)
            return fail_setup(e,
                              "several corpora have that name; give an id of 'tacet corpus list'");
        *id = *each;
    }
    return true;
}

bool corpus_find(struct vault *vault, const char *name_or_id, struct lifecycle *out, struct err *e)
{
    struct uuid id = { 0 };
    if (strlen(name_or_id) >= SHOWN_ID_PREFIX &&
        catalog_find(vault, OBJECT_CORPUS, name_or_id, out, e))
        return true;
    TRY(find_by_name(vault, name_or_id, &id, e));
    const char *prefix = *id.text || strlen(name_or_id) < LEAST_ID_PREFIX ? id.text : name_or_id;
    return catalog_find(vault, OBJECT_CORPUS, prefix, out, e) ||
           (e->cause == CAUSE_UNKNOWN &&
            fail_unknown(e, "no corpus has that name or id; see 'tacet corpus list'"));
}

static bool read_contents(struct corpus *c, struct err *e)
{
    SCOPED(buf_free) struct buf body = { 0 };
    contents_free(&c->contents);
    return object_read_body(&c->object, &body, e) && contents_open(&body, &c->contents, e);
}

static bool open_object(struct corpus *c, struct uuid id, struct err *e)
{
    c->id = id;
    return object_open(c->vault, id.text, &c->object, e) &&
           object_read_log(&c->object, keep_label, &c->name, e);
}

bool corpus_open(struct corpus *c, const char *name_or_id, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    return corpus_find(c->vault, name_or_id, &l, e) && open_object(c, l.id, e) &&
           read_contents(c, e);
}

bool corpus_hold(struct corpus *c, const char *name, const struct retention *retention,
                 bool always_new, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    SCOPED(free_scoped) char *path = text_format("%s/vault/names.lock", c->vault->state);
    SCOPED(fd_close) int lock = -1;
    TRY(corpus_check_name(name, e) && vault_lock(c->vault, &lock, e));
    fd_close(&lock);
    /* Two processes must not both find that there is none of this name. */
    TRY(keys_unlock(c->vault, e) && file_lock(path, &lock, e));
    struct uuid id = { 0 };
    TRY(always_new || find_by_name(c->vault, name, &id, e));
    bool by_id = !*id.text && !always_new && (!retention || strlen(name) >= SHOWN_ID_PREFIX) &&
                 corpus_find(c->vault, name, &l, e);
    if (*id.text || by_id)
        return open_object(c, by_id ? l.id : id, e) &&
               object_hold(&c->object, (struct object_notes){ 0 }, e) && read_contents(c, e);
    TRY(retention);
    SCOPED(node_free) struct node report = node_new();
    put_text(report, "corpus_id", c->id.text);
    buf_add_text(&c->name, name);
    return object_create(
        c->vault,
        &(struct object_plan){
            OBJECT_CORPUS, c->id, slice_of(name), *retention, { .report = report } },
        &c->object, e);
}

bool corpus_save(struct corpus *c, struct err *e)
{
    if (!c->object.holding || object_write_body(&c->object, buf_slice(&c->contents.body), e))
        return true;
    (void)!read_contents(c, &(struct err){ 0 });
    return false;
}

bool corpus_refresh(struct corpus *c, struct err *e)
{
    bool changed = false;
    TRY(!c->object.vault || object_check(&c->object, &changed, e));
    if (!changed)
        return true;
    embedder_end(&c->embedder, &c->wipes);
    return read_contents(c, e) && corpus_start_embedder(c, e);
}

bool corpus_start_embedder(struct corpus *c, struct err *e)
{
    const struct making *making = &c->contents.making;
    SCOPED(model_free) struct model model = { 0 };
    struct stat status;
    if (c->embedder.engine.worker.pid || !making->embedding_model ||
        !model_find(c->config, making->embedding_model, &model, &(struct err){ 0 }) ||
        strcmp(model.id, making->embedding_model) != 0 || stat(model.path, &status) < 0 ||
        status.st_size != making->model_bytes)
        return true;
    return embedder_start(&c->embedder, &model, e);
}

static bool ends_with_part(const char *path, const char *end)
{
    size_t n = strlen(path), m = strlen(end);
    return m && m <= n && !strcmp(path + n - m, end) && (m == n || path[n - m - 1] == '/');
}

bool corpus_choose(const struct corpus *c, const char *wanted, bool several, bool **chosen,
                   struct err *e)
{
    SCOPED(free_scoped) char *whole = path_made_whole(wanted);
    SCOPED(free_scoped) char *folder = text_format("%s/", whole);
    const struct contents *all = &c->contents;
    *chosen = must_have(calloc(all->file_count + 1, sizeof **chosen));
    for (int way = 0; way < 3 && *wanted; way++) {
        size_t count = 0;
        for (size_t i = 0; i < all->file_count; i++) {
            const char *path = all->files[i].path;
            (*chosen)[i] = way == 0   ? !strcmp(path, whole) || !strcmp(path, wanted)
                           : way == 1 ? ends_with_part(path, wanted)
                                      : several && slice_starts(slice_of(path), slice_of(folder));
            count += (*chosen)[i];
        }
        if (count > 1 && way < 2)
            return fail_setup(e, "%zu files of the corpus have that name; give more of its path",
                              count);
        if (count)
            return true;
    }
    return fail_unknown(e, "the corpus has no such file; 'tacet corpus list NAME' shows its files");
}

void corpus_forget(struct corpus *c)
{
    embedder_end(&c->embedder, &c->wipes);
    contents_free(&c->contents);
    analyzer_free(&c->analyzer);
    buf_free(&c->name);
}

void corpus_close(struct corpus *c)
{
    corpus_forget(c);
    object_close(&c->object);
}
