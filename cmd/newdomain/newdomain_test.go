package main

import (
	"errors"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// .ci/fork-rehearsal builds and runs what these tests only read.

const (
	engineEntry  = "version: \"2\"\nsql:\n  - engine: postgresql\n    schema: sql/engine\n\n  # Domains.\n"
	exampleEntry = "  - engine: postgresql\n    schema: sql/settlement\n    gen:\n      go: {}\n"
)

// checkout is a small stand-in, since a fork runs these tests after the example is gone.
func checkout(t *testing.T, changes map[string]string) string {
	files := map[string]string{
		wiringFile: "package domain\n\nimport \"example.com/m/domain/settlement\"\n\n// New is ours.\nfunc New() any { return settlement.New() }\n",
		sqlcFile:   engineEntry + exampleEntry,

		"domain/settlement/a.go": "", "sql/settlement/a.sql": "", "sql/engine/a.sql": "", "bench/main.go": "",
	}
	maps.Copy(files, changes)
	tree, dir := fstest.MapFS{}, t.TempDir()
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

// contents lists folders too, with no content.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path.Join(dir, name))
		}
		files[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func mustRun(t *testing.T, dir string, args ...string) map[string]string {
	t.Helper()
	if err := run(dir, args, io.Discard); err != nil {
		t.Fatal(err)
	}
	return contents(t, dir)
}

func TestAddsBesideTheExampleAndReplacesItLater(t *testing.T) {
	dir := checkout(t, nil)
	files := mustRun(t, dir, "wallet")
	if _, kept := files["bench/main.go"]; !kept || !strings.HasPrefix(files[sqlcFile], engineEntry+exampleEntry+"\n  - engine") {
		t.Errorf("the example did not stay:\n%s", files[sqlcFile])
	}

	files = mustRun(t, dir, "gift_cards", "--replace")
	for name, content := range files {
		if strings.Contains(name+content, "settlement") || strings.HasPrefix(name, "bench") {
			t.Errorf("%s is left of the example", name)
		}
	}
	const wiring = "package domain\n\nimport \"example.com/m/domain/gift_cards\"\n\n// New is ours.\nfunc New() any { return gift_cards.New() }\n"
	if files[wiringFile] != wiring {
		t.Errorf("the wiring is\n%s", files[wiringFile])
	}
	config := files[sqlcFile]
	if !strings.HasPrefix(config, engineEntry+"  - engine: postgresql\n    schema: sql/wallet\n") || !strings.Contains(config, "out: domain/gift_cards/db\n") {
		t.Errorf("sqlc.yaml is\n%s", config)
	}
	if !strings.Contains(files["domain/gift_cards/domain.go"], `"example.com/m/worker/identity"`) {
		t.Error("the domain does not import from the repository's module")
	}
}

func TestDomainIsUnderSixtyLinesOfGo(t *testing.T) {
	files, err := renderDomain(blanks{Module: "example.com/m", Name: "wallet"})
	if err != nil {
		t.Fatal(err)
	}
	lines := 0
	for name, content := range files {
		if text := string(content); path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") && !strings.HasPrefix(text, "// Code generated") {
			lines += strings.Count(text, "\n")
		}
	}
	if lines == 0 || lines >= 60 {
		t.Errorf("the domain has %d lines of Go, comments and blank lines included", lines)
	}
}

func wantRefusal(t *testing.T, dir, want string, args ...string) error {
	t.Helper()
	before := contents(t, dir)
	err := run(dir, args, io.Discard)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%q: got %v, want %q", args, err, want)
	}
	if !maps.Equal(before, contents(t, dir)) {
		t.Errorf("%q changed files", args)
	}
	return err
}

func TestBadNamesChangeNothing(t *testing.T) {
	dir := checkout(t, nil)
	for want, names := range map[string][]string{
		"lower-case":         {"", "Wallet", "gift-cards", "2fa", "../up", "a/b", "café", "_a", "a_", "a b", "wallet\n"},
		"at most 40":         {strings.Repeat("a", 41)},
		"Go keyword":         {"type", "go"},
		"meaning of its own": {"string", "new", "main", "init", "internal", "testdata", "aux", "wallet_test"},
		"clashes":            {"worker", "domain", "db"},
		"reserved":           {"onceward", "onceward_x", "pg"},
		"already exists":     {"settlement", "engine"},
	} {
		for _, name := range names {
			if err := wantRefusal(t, dir, want, name, "--replace"); !errors.As(err, new(usageError)) {
				t.Errorf("%q is no usage error", name)
			}
		}
	}
	_ = wantRefusal(t, dir, "give one name", "--replace")
	_ = wantRefusal(t, dir, "give one name", "a", "b")
	_ = wantRefusal(t, dir, "unknown flag", "a", "--force")
	mustRun(t, dir, "wallet", "--replace")
	_ = wantRefusal(t, dir, "already exists", "wallet")
	_ = wantRefusal(t, dir, "merges would conflict", "settlement")
}

func TestUnfamiliarCheckoutsAreLeftAlone(t *testing.T) {
	for want, dir := range map[string]string{
		"root of the repository": t.TempDir(),
		"exactly one domain":     checkout(t, map[string]string{wiringFile: "package domain\n"}),
		"does not call":          checkout(t, map[string]string{wiringFile: "package domain\nimport \"m/domain/mine\"\nvar New = mine.Make\n"}),
		"end with its sql list":  checkout(t, map[string]string{sqlcFile: engineEntry + "rules: []\n"}),
	} {
		_ = wantRefusal(t, dir, want, "wallet", "--replace")
	}
}

func TestFailedWriteIsTakenBack(t *testing.T) {
	dir := checkout(t, map[string]string{"queries/engine/a.sql": ""})
	repository, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer repository.Close()
	p, err := makePlan(repository.FS(), "wallet", true)
	if err != nil {
		t.Fatal(err)
	}
	p.edited[sqlcFile+"/under-a-file"] = nil
	before := contents(t, dir)
	if err := p.carryOut(repository); err == nil || !maps.Equal(before, contents(t, dir)) {
		t.Errorf("got %v and the files %v", err, slices.Sorted(maps.Keys(contents(t, dir))))
	}
}

func TestOnlyListedPathsImportTheExample(t *testing.T) {
	isExample := func(path string) bool {
		return slices.ContainsFunc(examplePaths, func(listed string) bool { return strings.HasPrefix(path+"/", listed+"/") })
	}
	err := fs.WalkDir(os.DirFS("../.."), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || isExample(path) || path == "domain/domain.go" {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../"+path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, imported := range file.Imports {
			if isExample(strings.TrimPrefix(strings.Trim(imported.Path.Value, `"`), "example.com/onceward/")) {
				t.Errorf("%s imports the example, which forks delete; list it in %s or do without", path, examplePathsFile)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
