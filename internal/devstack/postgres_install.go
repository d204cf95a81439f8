package devstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

// PostgresBinVariable names the environment variable that chooses a Postgres
// installation by its bin directory.
const PostgresBinVariable = "ONCEWARD_PG_BIN"

// postgresAccount returns who runs Postgres, which refuses to run as root.
func postgresAccount() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	return &syscall.Credential{Uid: nobody, Gid: nobody}
}

// postgresBin returns a bin directory whose programs can run in w.
func postgresBin(ctx context.Context, w *workspace) (string, error) {
	if chosen := os.Getenv(PostgresBinVariable); chosen != "" {
		if !hasServer(chosen) {
			return "", fmt.Errorf("%s: %q does not hold postgres and initdb", PostgresBinVariable, chosen)
		}
		return filepath.Abs(chosen)
	}
	for _, dir := range usualPostgresBins() {
		if hasServer(dir) {
			return dir, nil
		}
	}
	dir, err := downloadPostgres(ctx, w)
	if err != nil {
		return "", fmt.Errorf("none is installed and the download failed (install Postgres, or set %s): %w",
			PostgresBinVariable, err)
	}
	return dir, nil
}

// usualPostgresBins lists PATH's installation, then Debian's, newest first.
func usualPostgresBins() []string {
	dirs, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // fails only on a bad pattern
	version := func(dir string) float64 {
		number, _ := strconv.ParseFloat(filepath.Base(filepath.Dir(dir)), 64) // other names sort last
		return number
	}
	slices.SortFunc(dirs, func(a, b string) int { return cmp.Compare(version(b), version(a)) })
	if program, err := exec.LookPath("postgres"); err == nil {
		if program, err = filepath.EvalSymlinks(program); err == nil {
			dirs = slices.Insert(dirs, 0, filepath.Dir(program))
		}
	}
	return dirs
}

func hasServer(dir string) bool {
	_, postgresErr := os.Stat(filepath.Join(dir, "postgres"))
	_, initdbErr := os.Stat(filepath.Join(dir, "initdb"))
	return postgresErr == nil && initdbErr == nil
}

func downloadPostgres(ctx context.Context, w *workspace) (bin string, err error) {
	request := embeddedpostgres.BinaryRequest{Version: embeddedpostgres.V17, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	installation, err := embeddedpostgres.DownloadProvider{}.Acquire(ctx, request)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, installation.Release()) }()
	if w.account == nil {
		return filepath.Join(installation.Dir, "bin"), nil
	}
	// The download sits in root's private cache, out of the account's reach.
	copied := w.path("installation")
	return filepath.Join(copied, "bin"), os.CopyFS(copied, os.DirFS(installation.Dir))
}
