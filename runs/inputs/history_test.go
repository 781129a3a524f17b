package inputs

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestNoSecretComesBackThroughGit(t *testing.T) {
	const back = "would bring back"
	const committed = "git init -q; echo A=hunter2 >.env; commit; "
	const ignored = "git rm -q --cached .env; echo .env >.gitignore; commit; "
	const deleted = "git init -q; echo $TOKEN >a; commit; rm a; "
	checkVerdicts(t, map[string]verdictCase{
		"excluded":                   {script: committed, exclude: ".env", refusal: back + ` ".env"`},
		"excluded and deleted":       {script: committed + "rm .env", exclude: ".env", refusal: back},
		"excluded, in an old commit": {script: committed + ignored + "bury; echo A=other >.env", exclude: ".env", refusal: back},
		"once under another name":    {script: committed + "git rm -q --cached .env; mv .env b.env; echo b.env >.gitignore; commit; bury", exclude: "b.env", refusal: back},
		"too large to read":          {script: "git init -q; truncate -s 17M a.p12; commit", exclude: "a.p12", refusal: back},
		"only staged":                {script: "git init -q; echo A=hunter2 >.env; git add .env", exclude: ".env", refusal: back},
		"in an excluded folder": {exclude: "private", refusal: back + ` "etc/private/a"`,
			script: `git init -q; mkdir -p etc/private; echo "$KEY" >etc/private/a; commit; rm etc/private/a; commit; bury`},
		"in a submodule": {exclude: "sub/.env", refusal: ".git/modules/sub\" " + back,
			script: "mkdir ../s; cd ../s; " + committed + "cd ../p; git init -q; git submodule -q add ../s sub"},
		"a token deleted":          {script: deleted, refusal: back},
		"a token edited away":      {script: deleted + "echo clean >a; commit; git gc -q", refusal: back},
		"a token amended away":     {script: deleted + "git commit -qam new --amend --allow-empty", refusal: back + ` "a"`},
		"a token stashed":          {script: "git init -q; commit; echo $TOKEN >a; git stash -qu", refusal: back},
		"a token staged once":      {script: "git init -q; echo $TOKEN >a; git add a; git rm -qf a", refusal: "once staged"},
		"a token in a bare clone":  {script: deleted + "git clone -q --bare . ../b; rm -rf .git; mv ../b .", refusal: back},
		"a login folder deleted":   {script: "git init -q; mkdir .aws; echo x >.aws/config; commit; rm -r .aws; commit", refusal: back},
		"a damaged repository":     {script: committed + "git gc -q; for i in .git/objects/pack/*.idx; do rm $i; echo x >$i; done", refusal: "cannot be searched"},
		"a repository in SHA-256":  {script: "git init -q --object-format=sha256; commit", refusal: "SHA-256"},
		"SHA-256, let in":          {script: "git init -q --object-format=sha256; commit", allow: ".git/objects", findings: ".git/objects:allowed"},
		".git excluded too":        {script: committed, exclude: ".env .git"},
		"excluded and allowed":     {script: committed, exclude: ".env", allow: ".env", findings: ".env:allowed"},
		"never committed":          {script: "git init -q; commit; bury; echo A=hunter2 >.env", exclude: ".env"},
		"excluded, with no secret": {script: "git init -q; echo x >a.o; commit", exclude: "*.o"},
		"tests left out for size":  {script: `git init -q; mkdir tests; echo "$KEY" >tests/a.key; commit`, exclude: "tests"},
		"a shallow clone":          {script: "git init -q ../o; cd ../o; commit; commit; git clone -q --depth 1 file://$PWD ../p; mkdir ../p/out", exclude: "out"},
	})
}

func TestGitsOwnFiles(t *testing.T) {
	const start = "git init -q; commit; "
	checkVerdicts(t, map[string]verdictCase{
		"refs":                        {script: start + "for b in fix/load-dot.env id_rsa a.key sourcegraph; do git switch -qc $b; done; git gc -q; git switch -qc b.key"},
		"a ref that reads as a token": {script: start + "git -c core.logAllRefUpdates=false branch $TOKEN; git pack-refs --all"},
		"a plain remote":              {script: start + "git remote add a https://bot@git.test/a; git remote add b ssh://git@git.test:22/a; git config user.signingkey $PASSWORD"},

		"a password in a URL":     {script: start + "git remote add a https://bot:$PASSWORD@git.test/a", refusal: "git-url-password"},
		"a token as the user":     {script: start + "git remote add a https://$PASSWORD$PASSWORD@git.test/a", refusal: "git-url-password"},
		"a CI's header":           {script: start + `git config http.extraHeader "AUTHORIZATION: basic $PASSWORD"`, refusal: "git-http-header"},
		"a mail password":         {script: start + "git config sendemail.smtpPass $PASSWORD", refusal: "git-config-password"},
		"the config as input":     {script: start + "git remote add a https://bot:$PASSWORD@git.test/a", input: ".git/config", refusal: "git-url-password"},
		"a key in a vendored one": {script: `git init -q vendor/tests; echo "$KEY" >vendor/tests/.git/deploy`, refusal: "private-key"},
		"a key kept there":        {script: start + `echo "$KEY" >.git/deploy`, refusal: "private-key"},
	})
}

func TestARepositorysConfigIsNotObeyed(t *testing.T) {
	dir := build(t, testKeys+`printf '#!/bin/sh\ntouch %s/ran' "$PWD/.." >../hook; chmod +x ../hook; echo '* filter=f diff=f' >.gitattributes
		for key in core.fsmonitor filter.f.clean filter.f.smudge diff.f.textconv; do git config $key "$PWD/../hook"; done
		git config core.worktree /; echo "$PWD/.git/objects" >.git/objects/info/alternates; mkfifo .git/packed-refs .git/commondir`)
	set := scan(t, dir+"/p")
	if _, err := os.Stat(dir + "/ran"); err == nil || summary(set.Findings) != "keys/server.key:committed" {
		t.Errorf("%v, %+v", err, set.Findings)
	}
}

// inGuest runs git in a copy of the layer, once the host's own copy is gone.
func inGuest(t *testing.T, set *Set, hostDir, dir string) (string, error) {
	layer, root := layerOf(t, set), t.TempDir()
	check(t, os.RemoveAll(hostDir))
	unpack := exec.Command("tar", "-x", "--no-same-owner", "-C", root)
	unpack.Stdin = bytes.NewReader(layer)
	check(t, unpack.Run())
	output, err := exec.Command("git", "-C", root+dir, "log", "--format=%s").CombinedOutput()
	return string(output), err
}

func TestWorktreesAndSubmodules(t *testing.T) {
	const withSubmodule = "mkdir ../s; cd ../s; " + testKeys + "cd ../p; git init -q; git submodule -q add ../s sub; commit"
	t.Run("a submodule works inside its project", func(t *testing.T) {
		dir := build(t, withSubmodule)
		set := scan(t, dir+"/p")
		if log, err := inGuest(t, set, dir, "/src/sub"); log != "change\n" || len(set.Notes) > 0 || summary(set.Findings) != "sub/keys/server.key:committed" {
			t.Errorf("%q, %v, %q, %+v", log, err, set.Notes, set.Findings)
		}
	})
	for input, script := range map[string]string{"/p/sub": withSubmodule, "/w": testKeys + "git worktree add -q ../w"} {
		t.Run("a line says why not for "+input, func(t *testing.T) {
			set := scan(t, build(t, script)+input)
			if len(set.Notes) != 1 || !strings.Contains(set.Notes[0], `"/src" has no git history`) || summary(set.Findings) != "keys/server.key:committed" {
				t.Errorf("%q, %+v", set.Notes, set.Findings)
			}
			layer := tar.NewReader(bytes.NewReader(layerOf(t, set)))
			for header, err := layer.Next(); err == nil; header, err = layer.Next() {
				if header.Name == "src/.git" {
					t.Error("the guest has a .git that leads nowhere")
				}
			}
		})
	}
	t.Run("a line says that objects are borrowed", func(t *testing.T) {
		set := scan(t, build(t, "git init -q; commit; git clone -q --shared . ../c")+"/c")
		if len(set.Notes) != 1 || !strings.Contains(set.Notes[0], "borrows") {
			t.Errorf("%q", set.Notes)
		}
	})
}
