package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// version is set by the linker in a release or an image. Otherwise Go's own, from the git checkout, is shown.
var version string

func describeVersion(domain string) string {
	var stamped string
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		stamped = info.Main.Version
	}
	_, librdkafka := kafka.LibraryVersion()
	return fmt.Sprintf("%s (domain %s, %s %s/%s, librdkafka %s)",
		cmp.Or(version, stamped, "devel"), domain, runtime.Version(), runtime.GOOS, runtime.GOARCH, librdkafka)
}
