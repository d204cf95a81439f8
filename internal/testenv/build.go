package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// packageDir is read before any test can change directory.
var packageDir, errPackageDir = os.Getwd()

var builds = struct {
	mu        sync.Mutex
	byPackage map[string]func() (string, error)
}{byPackage: map[string]func() (string, error){}}

// Build compiles a main package, once per test binary, and returns the
// program's path. pkg is an import path, or a path from the module's root such
// as "./cmd/onceward". Under go test -race the program has the detector too.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	builds.mu.Lock()
	program, ok := builds.byPackage[pkg]
	if !ok {
		program = sync.OnceValues(func() (string, error) { return build(pkg) })
		builds.byPackage[pkg] = program
	}
	builds.mu.Unlock()
	return shared(t, program)
}

func build(pkg string) (string, error) {
	if errPackageDir != nil {
		return "", errPackageDir
	}
	goMod, err := runGo(packageDir, "env", "GOMOD")
	if err != nil {
		return "", err
	}
	root := filepath.Dir(goMod)
	if err := dependOnSources(root, pkg); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "onceward-build-")
	if err != nil {
		return "", err
	}
	afterAllTests(func() error { return os.RemoveAll(dir) })

	program := filepath.Join(dir, path.Base(pkg))
	if _, err := runGo(root, "build", fmt.Sprint("-race=", raceDetectorOn()), "-o", program, pkg); err != nil {
		return "", err
	}
	return program, nil
}

// dependOnSources looks at each of the program's files. go test notes the files
// a test looks at, and otherwise would reuse a pass from before they changed.
func dependOnSources(root, pkg string) error {
	const format = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{println .}}{{end}}` +
		`{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}{{end}}`
	files, err := runGo(root, "list", "-deps", "-f", format, pkg)
	if err != nil {
		return err
	}
	for file := range strings.Lines(files) {
		if _, err := os.Stat(strings.TrimSuffix(file, "\n")); err != nil {
			return err
		}
	}
	return nil
}

func raceDetectorOn() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func runGo(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, stderr.String())
	}
	return strings.TrimSpace(string(output)), nil
}
