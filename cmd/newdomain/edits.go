package main

import (
	"bytes"
	"fmt"
	"go/format"
	"regexp"
	"slices"
)

// The two files that a fork shares with upstream. They are edited as text, since each line that stays as it
// was is a line that merges cleanly.
const (
	wiringFile = "domain/domain.go"
	sqlcFile   = "sqlc.yaml"
)

var domainImport = regexp.MustCompile(`"([^"\s]+)/domain/(\w+)"`)

// rewire makes domain.New call the new domain. It also returns the module's path.
func rewire(source []byte, name string) (rewired []byte, module string, err error) {
	imports := domainImport.FindAllSubmatch(source, -1)
	if len(imports) != 1 {
		return nil, "", fmt.Errorf("%s must import exactly one domain; it imports %d", wiringFile, len(imports))
	}
	module, current := string(imports[0][1]), string(imports[0][2])
	call := regexp.MustCompile(`\b` + current + `\.New\(\)`)
	if !call.Match(source) {
		return nil, "", fmt.Errorf("%s does not call %s.New(), so there is nothing to point at %s", wiringFile, current, name)
	}
	source = domainImport.ReplaceAll(source, []byte(`"${1}/domain/`+name+`"`))
	rewired, err = format.Source(call.ReplaceAllLiteral(source, []byte(name+".New()")))
	return rewired, module, err
}

var (
	// An entry of the sql list, with the blank lines after it.
	sqlcEntry   = regexp.MustCompile(`(?m)^  - .*\n(?:    .*\n|\r?\n)*`)
	sqlcSchema  = regexp.MustCompile(`\bschema: *"?([^"\s]+)`)
	topLevelKey = regexp.MustCompile(`(?m)^\w+:`)
)

// editSQLC appends an entry, and drops those whose schema is being removed.
func editSQLC(config, entry []byte, removed []string) ([]byte, error) {
	keys := topLevelKey.FindAll(config, -1)
	if len(keys) == 0 || string(keys[len(keys)-1]) != "sql:" || !sqlcEntry.Match(config) {
		return nil, fmt.Errorf("%s must end with its sql list, indented by two spaces", sqlcFile)
	}
	config = sqlcEntry.ReplaceAllFunc(slices.Concat(bytes.TrimRight(config, "\r\n"), []byte("\n"), entry), func(entry []byte) []byte {
		if schema := sqlcSchema.FindSubmatch(entry); schema != nil && slices.Contains(removed, string(schema[1])) {
			return nil
		}
		return entry
	})
	return config, nil
}
