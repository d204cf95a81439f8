package faulttest

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

const testName = `((?:Test|Fuzz|Benchmark)[A-Z]\w*)`

func TestThePromisesPageCitesTestsThatExist(t *testing.T) {
	t.Parallel()
	checkout, declaration, declared := os.DirFS("../.."), regexp.MustCompile(`(?m)^func `+testName+`\(`), map[string]bool{}
	// A fork replaces the example domain, so its tests do not count.
	for _, root := range []string{"worker", "store", "internal"} {
		err := fs.WalkDir(checkout, root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(checkout, path)
			for _, match := range declaration.FindAllSubmatch(source, -1) {
				declared[string(match[1])] = true
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}

	page, err := fs.ReadFile(checkout, "docs/promises.md")
	if err != nil {
		t.Fatal(err)
	}
	cited := regexp.MustCompile(`\b`+testName).FindAllString(string(page), -1)
	if len(cited) == 0 {
		t.Fatal("the page cites no test")
	}
	for _, name := range cited {
		if !declared[name] {
			t.Errorf("docs/promises.md cites %s, which does not exist", name)
		}
	}
}
