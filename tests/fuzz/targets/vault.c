/* The files of the vault, and what a corpus holds once it is decrypted. */
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "base/file.h"
#include "corpus/contents.h"
#include "fuzz.h"
#include "vault/keys.h"
#include "vault/lifecycle.h"
#include "vault/sealed.h"

static const char id[] = "00000000-0000-4000-8000-000000000000";
static const struct hash key = { { 1 } };

static struct sealed sealed_with(struct slice bytes)
{
    SCOPED(free_scoped) char *path = text_format("%s/log", fuzz_folder());
    fuzz_write(path, bytes);
    return (struct sealed){ open(path, O_RDWR | O_CLOEXEC), "the log", .key = &key };
}

/* Nothing opens that was not sealed with the key. */
static void foreign(const struct input *in, struct err *e)
{
    SCOPED(buf_free) struct buf record = { 0 };
    struct sealed file = sealed_with(in->part[0]);
    bool found;
    HOLDS(!sealed_read(&file, &record, &found, e) || !found);
    fd_close(&file.fd);
}

/* Damage, as triples of a place and a byte, and then records. Those that open are as written. */
static void damaged(const struct input *in, struct err *e)
{
    SCOPED(buf_free) struct buf record = { 0 };
    struct sealed file = sealed_with(slice_of(""));
    for (size_t i = 1; i < in->count; i++)
        HOLDS(sealed_write(&file, in->part[i], e));
    for (struct slice rest = in->part[0], harm; take(&rest, 3, "it", &harm, e);)
        HOLDS(pwrite(file.fd, harm.p + 2, 1, (harm.p[0] << 8 | harm.p[1]) % (file.end + 64)) == 1);
    file.end = 0;
    size_t next = 1;
    for (bool found; sealed_read(&file, &record, &found, e) && found; record.n = 0)
        HOLDS(next < in->count && slice_equal(buf_slice(&record), in->part[next++]));
    HOLDS(in->part[0].n || next >= in->count);
    fd_close(&file.fd);
}

/* The checksum is against accidents, so anyone can make it right. */
static void write_key_file(const char *path, struct slice bytes, bool with_checksum)
{
    uint8_t checksum[16];
    SCOPED(buf_free) struct buf file = { 0 };
    crypto_generichash(checksum, sizeof checksum, bytes.p, bytes.n, NULL, 0);
    buf_add(&file, bytes);
    buf_add(&file, (struct slice){ checksum, with_checksum ? sizeof checksum : 0 });
    fuzz_write(path, buf_slice(&file));
}

/* The master's file and an object's, which get checksums unless a third part follows. */
static void keys(const struct input *in, struct err *e)
{
    struct vault vault = { .state = fuzz_folder() };
    SCOPED(free_scoped) char *master_path = vault_path(&vault, PLACE_KEYS, "master");
    SCOPED(free_scoped) char *folder = vault_path(&vault, PLACE_KEYS, id);
    SCOPED(free_scoped) char *objects = vault_path(&vault, PLACE_OBJECTS, NULL);
    struct master master;
    HOLDS(folder_make(objects, e));
    write_key_file(master_path, in->part[0], in->count < 3);
    ATTEMPT(keys_unlock(&vault, e));
    if (!keys_master(&vault, &master, e))
        return;
    SCOPED(free_scoped) char *path = text_format("%s/%s", folder, master.name);
    write_key_file(path, in->part[1], in->count < 3);
    ATTEMPT(keys_read(&vault, id, &(struct object_keys){ 0 }, &(uint64_t){ 0 }, e));
    HOLDS(remove(path) == 0);
}

static void registry(const struct input *in, struct err *e)
{
    const struct vault vault = { .state = fuzz_folder() };
    SCOPED(free_scoped) char *path = vault_path(&vault, PLACE_LIVE, id);
    SCOPED(lifecycle_free) struct lifecycle entry = { 0 };
    SCOPED(node_free) struct node out = node_new();
    fuzz_write(path, in->part[0]);
    if (!lifecycle_load(&vault, id, &entry, e))
        return;
    ATTEMPT(lifecycle_is_usable(&entry, e));
    lifecycle_write_record(&entry, out);
    lifecycle_write_erasure(&entry, out);
    fuzz_touch_node(out);
}

static void search(struct slice stored, struct slice query, struct err *e)
{
    SCOPED(buf_free) struct buf body = { 0 }, words = { 0 }, passage = { 0 };
    SCOPED(contents_free) struct contents c = { 0 };
    SCOPED(matches_free) struct matches matches = { 0 };
    buf_add(&body, stored);
    if (!contents_open(&body, &c, e))
        return;
    for (const struct file *f = c.files; f && f < c.files + c.file_count; f++) {
        contents_file(&c, f->path);
        for (size_t i = 0; i < f->head.page_count; i++)
            fuzz_touch(file_text(f, f->pages[i].text));
        for (size_t i = 0; i < f->head.chunk_count; i++)
            file_passage(f, &f->chunks[i], &passage);
    }
    SCOPED(analyzer_free) struct analyzer *analyzer = analyzer_new();
    analyzer_read(analyzer, query, &words);
    index_match(&c.index, BUF_ITEMS(&words, struct word), BUF_COUNT(&words, struct word), &matches);
}

/* A corpus's body, and a query. */
static void corpus(const struct input *in, struct err *e)
{
    search(in->part[0], in->part[1], e);
}

/* The same, and damage that is done once the index is of today's terms. */
static void indexed(const struct input *in, struct err *e)
{
    SCOPED(buf_free) struct buf body = { 0 };
    SCOPED(contents_free) struct contents c = { 0 };
    buf_add(&body, in->part[0]);
    if (!body.n || !contents_open(&body, &c, e))
        return;
    for (struct slice rest = in->part[2], harm; take(&rest, 3, "it", &harm, e);)
        c.body.p[(size_t)(harm.p[0] << 8 | harm.p[1]) % c.body.n] = harm.p[2];
    search(buf_slice(&c.body), in->part[1], e);
}

fuzz_case *const fuzz_cases[] = { foreign, damaged, keys, registry, corpus, indexed, NULL };
