package devstack

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed kafka.pom.xml
var kafkaPOM string

// kafkaJars returns the directory of Apache Kafka's jars in the user's cache,
// and has Maven fetch them the first time.
func kafkaJars(ctx context.Context, w *workspace) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(kafkaPOM))
	jars := filepath.Join(cache, "onceward", fmt.Sprintf("kafka-%x", digest[:6]))
	if _, err := os.Stat(jars); !errors.Is(err, fs.ErrNotExist) {
		return jars, err
	}

	maven, err := exec.LookPath("mvn")
	if err != nil {
		return "", fmt.Errorf("install Maven, which fetches Kafka's jars: %w", err)
	}
	if err := w.writeFile("pom.xml", kafkaPOM); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(jars), 0o750); err != nil {
		return "", err
	}
	// Fetch beside the final place and rename, so that the cache never shows
	// half a download.
	partial, err := os.MkdirTemp(filepath.Dir(jars), "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	err = w.run(ctx, maven, "--batch-mode", "--quiet", "--strict-checksums",
		"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+partial)
	if err != nil {
		return "", fmt.Errorf("fetch Kafka's jars: %w", err)
	}
	// Another process may have finished the same download first.
	if err := os.Rename(partial, jars); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return jars, nil
}
