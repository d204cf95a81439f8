package cli_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

func docsPage(name string) string { return string(must(os.ReadFile("../../docs/" + name))) }

var flagLine = regexp.MustCompile(`(?m)^ +(?:-\w, )?--([a-z-]+).*?(?:\(default "(.*)"\))?$`)

// ownFlags maps the flags of a command, without those it inherits, to their defaults.
func ownFlags(help string) map[string]string {
	_, section, _ := strings.Cut(help, "\nFlags:\n")
	section, _, _ = strings.Cut(section, "\n\n")
	flags := map[string]string{}
	for _, match := range flagLine.FindAllStringSubmatch(section, -1) {
		flags[match[1]] = match[2]
	}
	delete(flags, "help")
	return flags
}

func TestEverySettingIsDocumentedWithItsDefault(t *testing.T) {
	page, settings := docsPage("settings.md"), ownFlags(offline(t).ok("--help"))
	for _, notASetting := range []string{"json", "yes", "version", "kafka-property"} {
		delete(settings, notASetting)
	}
	if settings["workers"] == "" {
		t.Fatalf("help was misread: %v", settings)
	}
	// Their defaults are the domain's.
	settings["topics"], settings["group"] = "", ""
	for name, want := range settings {
		variable := "ONCEWARD_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		row := regexp.MustCompile("(?m)^\\| `" + variable + "` \\| (?:`(.*?)`)?").FindStringSubmatch(page)
		if row == nil {
			t.Errorf("docs/settings.md has no row for %s", variable)
			continue
		}
		if documented, err := time.ParseDuration(row[1]); want != "" && row[1] != want && (err != nil || documented.String() != want) {
			t.Errorf("docs/settings.md gives %s the default %q, and the binary %q", variable, row[1], want)
		}
	}
}

func TestEveryCommandAndFlagIsDocumented(t *testing.T) {
	page := docsPage("commands.md")
	for path, help := range offline(t).helpPages() {
		usages := strings.Join(regexp.MustCompile(`onceward `+path+`\b.*`).FindAllString(page, -1), "\n") + "\n"
		if usages == "\n" {
			t.Errorf("docs/commands.md lacks `onceward %s`", path)
		}
		for name := range ownFlags(help) {
			isFilter := strings.Contains(usages, "FILTER") && strings.Contains(page, "| `--"+name+" ")
			if path != "" && !isFilter && !regexp.MustCompile(`--`+name+`[^a-z-]`).MatchString(usages) {
				t.Errorf("docs/commands.md shows no `onceward %s` with --%s", path, name)
			}
		}
	}
}
