#include "workspace/rules.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

struct rule {
    char *glob;
    bool negated, folders_only, anchored;
    char first, last; /* of any name that matches, as from fold(); 0 for any */
};

static char fold(char c)
{
    return (char)(c | 0x20);
}

static char fixed(char c)
{
    return strchr("*?[]\\", c) ? 0 : fold(c);
}

void rules_add(struct rules *rules, struct slice lines)
{
    lines = text_without_bom(lines);
    for (struct slice line; take_line(&lines, &line);) {
        while (line.n && strchr(" \r", line.p[line.n - 1]) &&
               (line.n < 2 || line.p[line.n - 2] != '\\'))
            line.n--;
        if (!line.n || *line.p == '#')
            continue;
        struct rule rule = { .negated = *line.p == '!', .folders_only = line.p[line.n - 1] == '/' };
        line.n -= rule.folders_only;
        line = slice_from(line, rule.negated);
        rule.anchored = slice_find(line, slice_of("/")) < line.n;
        line = slice_from(line, *line.p == '/');
        rule.glob = text_format("%.*s", (int)line.n, line.p);
        if (!*rule.glob) {
            free_scoped(&rule.glob);
            continue;
        }
        rule.first = rule.anchored ? 0 : fixed(*rule.glob);
        rule.last = fixed(rule.glob[strlen(rule.glob) - 1]);
        BUF_PUSH(&rules->list, rule);
    }
}

void rules_add_private(struct rules *rules)
{
    static const char *const names[] = {
        ".git\n.hg\n.svn\n__pycache__",
        ".env*\n*.env\n!.env*example\n!.env*sample\n!.env*template\n!.env*dist",
        "!example.env\n!sample.env",
        "*.pem\n*.key\n*.p8\n*.p12\n*.pfx\n*.ppk\n*.jks\n*.keystore\n*.kdbx\n*.gpg\n*.ovpn",
        "id_rsa*\nid_dsa*\nid_ecdsa*\nid_ed25519*",
        ".ssh\n.gnupg\n.aws\n.azure\n.gcloud\n.kube\n.docker\n.terraform\n*.tfstate*\n*.tfvars",
        ".netrc\n_netrc\n.npmrc\n.yarnrc.yml\n.pypirc\n.pgpass\n.my.cnf\n.htpasswd",
        ".git-credentials\n.vault-token\n.s3cfg\n.boto\n.*_history\nkubeconfig\n.secrets",
        "secrets.json\nsecrets.y*ml\nsecrets.toml\ncredentials.json\ncredentials.toml",
        "service-account*.json",
    };
    rules->ignores_case = true;
    for (size_t i = 0; i < COUNT(names); i++)
        rules_add(rules, slice_of(names[i]));
}

static const char *after_segment(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash ? slash + 1 : NULL;
}

static bool matches_segment(const char *glob, const char *path, int flags)
{
    char part[PATH_MAX], name[NAME_MAX + 1];
    snprintf(part, sizeof part, "%.*s", (int)strcspn(glob, "/"), glob);
    snprintf(name, sizeof name, "%.*s", (int)strcspn(path, "/"), path);
    return fnmatch(part, name, flags) == 0;
}

/* After a mismatch only the latest ** need take another folder. */
static bool matches_path(const char *glob, const char *path, int flags)
{
    for (const char *again = NULL, *from = NULL; path;) {
        size_t stars = glob ? strspn(glob, "*") : 0;
        if (stars > 1 && stars == strcspn(glob, "/")) {
            again = glob = after_segment(glob);
            from = path;
            if (!glob)
                return true;
        } else if (glob && matches_segment(glob, path, flags)) {
            glob = after_segment(glob);
            path = after_segment(path);
        } else {
            TRY(again);
            glob = again;
            path = from = after_segment(from);
        }
    }
    return !glob;
}

bool rules_exclude(const struct rules *rules, const char *path, bool is_folder)
{
    const char *name = basename(path);
    char first = fold(*name), last = fold(name[*name ? strlen(name) - 1 : 0]);
    for (; rules; rules = rules->outer) {
        int flags = rules->ignores_case ? FNM_CASEFOLD : 0;
        for (size_t i = BUF_COUNT(&rules->list, struct rule); i--;) {
            const struct rule *r = &BUF_ITEMS(&rules->list, struct rule)[i];
            if ((r->last && r->last != last) || (r->first && r->first != first) ||
                (r->folders_only && !is_folder))
                continue;
            if (r->anchored ? matches_path(r->glob, path + rules->base, flags)
                            : fnmatch(r->glob, name, flags) == 0)
                return !r->negated;
        }
    }
    return false;
}

void rules_free(struct rules *rules)
{
    for (size_t i = 0; i < BUF_COUNT(&rules->list, struct rule); i++)
        free_scoped(&BUF_ITEMS(&rules->list, struct rule)[i].glob);
    buf_free(&rules->list);
}
