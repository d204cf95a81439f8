package main

import (
	"embed"
	"errors"
	"fmt"
	"go/format"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"text/template"
)

const examplePathsFile = "cmd/newdomain/example-paths.txt"

var (
	// The files under db/ are sqlc's output, so that a new domain builds at once.
	// .ci/fork-rehearsal fails if sqlc would write anything else.
	//
	//go:embed template sqlc-entry.yaml.tmpl
	templates embed.FS

	// A fork gives the same list to `git rm` when it merges upstream.
	//
	//go:embed example-paths.txt
	examplePathList string
	examplePaths    = strings.Fields(examplePathList)
)

// plan is worked out in full before any file is touched, so that a refusal changes nothing.
type plan struct {
	name string
	// added and edited map paths to contents, and originals holds what the edited files were.
	added, edited, originals map[string][]byte
	removed                  []string
}

// blanks are what the templates leave open.
type blanks struct{ Module, Name string }

func makePlan(repository fs.FS, name string, replace bool) (plan, error) {
	p := plan{name: name, edited: map[string][]byte{}, originals: map[string][]byte{}}
	var err error
	for _, file := range []string{wiringFile, sqlcFile} {
		if p.originals[file], err = fs.ReadFile(repository, file); err != nil {
			return p, fmt.Errorf("run this from the root of the repository: %w", err)
		}
	}
	if err := checkName(repository, name); err != nil {
		return p, err
	}
	fill := blanks{Name: name}
	if p.edited[wiringFile], fill.Module, err = rewire(p.originals[wiringFile], name); err != nil {
		return p, err
	}
	if p.added, err = renderDomain(fill); err != nil {
		return p, err
	}
	if replace {
		p.removed = slices.DeleteFunc(slices.Clone(examplePaths), func(file string) bool {
			_, err := fs.Lstat(repository, file)
			return errors.Is(err, fs.ErrNotExist)
		})
	}
	entry, err := render("sqlc-entry.yaml.tmpl", fill)
	if err != nil {
		return p, err
	}
	p.edited[sqlcFile], err = editSQLC(p.originals[sqlcFile], entry, p.removed)
	return p, err
}

func renderDomain(fill blanks) (map[string][]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(templates, "template", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		target := strings.NewReplacer("template/", "", "NAME", fill.Name, ".tmpl", "").Replace(file)
		if files[target], err = render(file, fill); err == nil && path.Ext(target) == ".go" {
			files[target], err = format.Source(files[target])
		}
		return err
	})
	return files, err
}

func render(file string, fill blanks) ([]byte, error) {
	parsed, err := template.ParseFS(templates, file)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	err = parsed.Execute(&text, fill)
	return []byte(text.String()), err
}

// carryOut deletes last, and takes its writes back if one fails.
func (p plan) carryOut(repository *os.Root) error {
	if err := writeFiles(repository, p.added, p.edited); err != nil {
		return errors.Join(err, removePaths(repository, foldersOf(p.name)), writeFiles(repository, p.originals))
	}
	return removePaths(repository, p.removed)
}

func writeFiles(repository *os.Root, sets ...map[string][]byte) error {
	for _, files := range sets {
		for file, content := range files {
			if err := repository.MkdirAll(path.Dir(file), 0o777); err != nil {
				return err
			}
			if err := repository.WriteFile(file, content, 0o666); err != nil {
				return err
			}
		}
	}
	return nil
}

func removePaths(repository *os.Root, paths []string) (err error) {
	for _, file := range paths {
		err = errors.Join(err, repository.RemoveAll(file))
	}
	return err
}

func (p plan) print(out io.Writer) {
	list := func(verb string, files []string) {
		for _, file := range files {
			fmt.Fprintf(out, "%-8s%s\n", verb, file)
		}
	}
	list("added", slices.Sorted(maps.Keys(p.added)))
	list("edited", slices.Sorted(maps.Keys(p.edited)))
	list("removed", p.removed)
}
