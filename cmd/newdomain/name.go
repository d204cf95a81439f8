package main

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// The limit leaves room for suffixes within Postgres's 63 bytes.
const maxNameLength = 40

var (
	wellFormed = regexp.MustCompile(`^[a-z][a-z0-9]*(_[a-z0-9]+)*$`)
	// Go refuses import paths that Windows could not hold.
	deviceName = regexp.MustCompile(`^(con|prn|aux|nul|com[1-9]|lpt[1-9])$`)

	specialToGo = []string{"main", "init", "internal", "vendor", "testdata", "documentation"}
	// neighbours are the packages that a domain imports, or is imported beside.
	neighbours = []string{"context", "db", "domain", "embed", "errors", "identity", "store", "testing", "worker", "workertest"}
)

// checkName refuses a name that would not do as a package, a folder and the prefix of tables.
func checkName(repository fs.FS, name string) error {
	refuse := func(why string) error { return usageError(fmt.Sprintf("%.60q cannot name a domain: %s", name, why)) }
	switch prefix, _, _ := strings.Cut(name, "_"); {
	case !wellFormed.MatchString(name):
		return refuse("use lower-case letters and digits, a letter first, with single _ between words")
	case len(name) > maxNameLength:
		return refuse(fmt.Sprintf("use at most %d characters", maxNameLength))
	case token.IsKeyword(name):
		return refuse("it is a Go keyword")
	case types.Universe.Lookup(name) != nil, slices.Contains(specialToGo, name), deviceName.MatchString(name), strings.HasSuffix(name, "_test"):
		return refuse("it has a meaning of its own in Go")
	case slices.Contains(neighbours, name):
		return refuse("it clashes with the package " + name)
	case prefix == "onceward", prefix == "pg":
		return refuse("tables named " + prefix + "_* are reserved")
	}
	for _, folder := range foldersOf(name) {
		if _, err := fs.Lstat(repository, folder); err == nil {
			return refuse(folder + " already exists")
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if slices.Contains(examplePaths, folder) {
			return refuse("upstream keeps its example in " + folder + ", so merges would conflict")
		}
	}
	return nil
}

func foldersOf(name string) []string {
	return []string{"domain/" + name, "queries/" + name, "sql/" + name}
}
