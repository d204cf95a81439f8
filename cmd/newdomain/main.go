// Command newdomain adds a small working domain and makes it the one that the binary runs.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"
)

const usage = `Usage: go run ./cmd/newdomain NAME [--replace]

Adds a small working domain and makes it the one that the binary runs. NAME is
its Go package and its default consumer group, such as wallet. See docs/forking.md.

  --replace   also delete the settlement example: the paths in ` + examplePathsFile + `
`

// usageError is a request that is wrong as it was typed.
type usageError string

func (e usageError) Error() string { return string(e) }

func main() {
	err := run(".", os.Args[1:], os.Stdout)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "newdomain:", err)
	if _, ok := errors.AsType[usageError](err); ok {
		os.Exit(2)
	}
	os.Exit(1)
}

func run(dir string, args []string, out io.Writer) error {
	flags := pflag.NewFlagSet("newdomain", pflag.ContinueOnError)
	flags.Usage = func() { fmt.Fprint(out, usage) }
	replace := flags.Bool("replace", false, "")
	switch err := flags.Parse(args); {
	case errors.Is(err, pflag.ErrHelp):
		return nil
	case err != nil:
		return usageError(err.Error())
	case flags.NArg() != 1:
		return usageError("give one name, as in: go run ./cmd/newdomain wallet --replace")
	}
	repository, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer repository.Close()

	name := flags.Arg(0)
	p, err := makePlan(repository.FS(), name, *replace)
	if err != nil {
		return err
	}
	if err := p.carryOut(repository); err != nil {
		return err
	}
	p.print(out)
	fmt.Fprintf(out, "\nNext:\n  go test ./domain/%s\n  go run ./cmd/demo\nThen make it yours, as docs/forking.md shows.\n", name)
	return nil
}
