#include "ledger/note.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { ED25519 = 1, KEY_BYTES = 32, SIZE_DIGITS = 16 };

static const char private_label[] = "PRIVATE+KEY+", signature_label[] = "\xe2\x80\x94 ";

static void set_id(struct note_key *key)
{
    SCOPED(buf_free) struct buf text = { 0 };
    uint8_t hash[crypto_hash_sha256_BYTES];
    buf_printf(&text, "%s\n%c", key->name, ED25519);
    buf_add(&text, (struct slice){ key->bytes, sizeof key->bytes });
    crypto_hash_sha256(hash, text.p, text.n);
    memcpy(key->id, hash, sizeof key->id);
}

static void write_key(const struct note_key *key, const uint8_t bytes[KEY_BYTES], struct buf *out)
{
    uint8_t tagged[1 + KEY_BYTES] = { ED25519 };
    memcpy(tagged + 1, bytes, KEY_BYTES);
    buf_printf(out, "%s+%02x%02x%02x%02x+", key->name, key->id[0], key->id[1], key->id[2],
               key->id[3]);
    base64_add(out, (struct slice){ tagged, sizeof tagged });
    explicit_bzero(tagged, sizeof tagged);
}

/* Reads NAME+ID+BYTES, and leaves the id to be checked by writing the key again. */
static bool read_key(struct slice text, struct note_key *key, uint8_t tagged[1 + KEY_BYTES])
{
    size_t n = slice_find(text, slice_of("+"));
    *key = (struct note_key){ 0 };
    TRY(n && n < sizeof key->name);
    for (size_t i = 0; i < n; i++)
        TRY(text.p[i] > ' ' && text.p[i] < 0x7f);
    memcpy(key->name, text.p, n);
    return base64_read(slice_from(text, n + 2 * KEY_ID_BYTES + 2), tagged, 1 + KEY_BYTES);
}

bool note_key_read(struct slice text, struct note_key *out, struct err *e)
{
    SCOPED(buf_free) struct buf again = { 0 };
    uint8_t tagged[1 + KEY_BYTES];
    text = slice_trim(text_without_bom(text));
    if (read_key(text, out, tagged)) {
        memcpy(out->bytes, tagged + 1, KEY_BYTES);
        set_id(out);
        note_key_write(out, &again);
    }
    return (again.n && slice_equal(text, buf_slice(&again))) ||
           fail(e, "it is not a public key as 'tacet log key' prints it");
}

void note_key_write(const struct note_key *key, struct buf *out)
{
    write_key(key, key->bytes, out);
}

void note_signer_new(struct note_signer *out)
{
    struct note_key *key = &out->key;
    crypto_sign_keypair(key->bytes, out->secret);
    snprintf(key->name, sizeof key->name, "tacet/ledger/v1/%.16s",
             hex_of(hash_of((struct slice){ key->bytes, KEY_BYTES })).text);
    set_id(key);
}

bool note_signer_read(struct slice text, struct note_signer *out, struct err *e)
{
    SCOPED(buf_free) struct buf again = { 0 };
    uint8_t tagged[1 + KEY_BYTES];
    text = slice_trim(text);
    if (read_key(slice_from(text, strlen(private_label)), &out->key, tagged)) {
        crypto_sign_seed_keypair(out->key.bytes, out->secret, tagged + 1);
        set_id(&out->key);
        note_signer_write(out, &again);
    }
    explicit_bzero(tagged, sizeof tagged);
    return (again.n && slice_equal(text, buf_slice(&again))) || fail(e, "it is not a signing key");
}

void note_signer_write(const struct note_signer *signer, struct buf *out)
{
    uint8_t seed[crypto_sign_SEEDBYTES];
    crypto_sign_ed25519_sk_to_seed(seed, signer->secret);
    buf_add_text(out, private_label);
    write_key(&signer->key, seed, out);
    explicit_bzero(seed, sizeof seed);
}

void note_signer_wipe(struct note_signer *signer)
{
    explicit_bzero(signer, sizeof *signer);
}

void note_sign(const struct note_signer *signer, struct checkpoint checkpoint, struct buf *out)
{
    uint8_t signature[KEY_ID_BYTES + crypto_sign_BYTES];
    size_t start = out->n;
    buf_printf(out, "%s\n%" PRId64 "\n", signer->key.name, checkpoint.size);
    base64_add(out, (struct slice){ checkpoint.root.bytes, HASH_BYTES });
    buf_add_text(out, "\n");
    memcpy(signature, signer->key.id, KEY_ID_BYTES);
    crypto_sign_detached(signature + KEY_ID_BYTES, NULL, out->p + start, out->n - start,
                         signer->secret);
    buf_printf(out, "\n%s%s ", signature_label, signer->key.name);
    base64_add(out, (struct slice){ signature, sizeof signature });
    buf_add_text(out, "\n");
}

static bool read_size(struct slice text, int64_t *out)
{
    TRY(text.n && text.n <= SIZE_DIGITS && (text.p[0] != '0' || text.n == 1));
    *out = 0;
    for (size_t i = 0; i < text.n; i++) {
        TRY(text.p[i] >= '0' && text.p[i] <= '9');
        *out = *out * 10 + (text.p[i] - '0');
    }
    return true;
}

/* Splits the line of anyone's signature. */
static bool read_signature(struct slice line, struct slice *name, struct slice *encoded)
{
    TRY(slice_starts(line, slice_of(signature_label)));
    line = slice_from(line, strlen(signature_label));
    *name = (struct slice){ line.p, slice_find(line, slice_of(" ")) };
    *encoded = slice_from(line, name->n + 1);
    return name->n && encoded->n;
}

static bool check_signatures(struct slice body, struct slice signatures, const struct note_key *key,
                             struct err *e)
{
    uint8_t signature[KEY_ID_BYTES + crypto_sign_BYTES];
    bool found = false;
    for (struct slice line, name, encoded; take_line(&signatures, &line);) {
        if (!read_signature(line, &name, &encoded))
            return fail(e, "it ends with a line that is not a signature");
        if (!slice_equal(name, slice_of(key->name)) ||
            !base64_read(encoded, signature, sizeof signature) ||
            memcmp(signature, key->id, KEY_ID_BYTES) != 0)
            continue;
        if (crypto_sign_verify_detached(signature + KEY_ID_BYTES, body.p, body.n, key->bytes))
            return fail(e, "its signature is not valid");
        found = true;
    }
    return found || fail(e, "it is not signed by the key %s", key->name);
}

void note_add_plain(struct slice note, struct buf *out)
{
    note = slice_trim(text_without_bom(note));
    for (struct slice line; take_line(&note, &line);) {
        buf_add(out, slice_trim(line));
        buf_add_text(out, "\n");
    }
}

bool note_open(struct slice note, const struct note_key *key, struct checkpoint *out, struct err *e)
{
    SCOPED(buf_free) struct buf plain = { 0 };
    struct slice lines[3] = { 0 }, line;
    note_add_plain(note, &plain);
    note = buf_slice(&plain);
    struct slice body = { note.p, 0 };
    for (size_t i = 0; take_line(&note, &line) && line.n; i++) {
        if (i < COUNT(lines))
            lines[i] = line;
        body.n += line.n + 1;
    }
    if (!note.n || !lines[2].n || !read_size(lines[1], &out->size) ||
        !base64_read(lines[2], out->root.bytes, HASH_BYTES))
        return fail(e, "it is not a checkpoint");
    if (!key)
        return true;
    TRY(check_signatures(body, note, key, e));
    return slice_equal(lines[0], slice_of(key->name)) || fail(e, "it is of another ledger");
}
