//go:build production

package production_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/onceward/internal/testenv"
)

// resource holds the fields of a ConfigMap, a Job or a Deployment that concern the binary.
type resource struct {
	Kind string
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct {
				GraceSeconds int `yaml:"terminationGracePeriodSeconds"`
				Containers   []container
			}
		}
	}
}

type container struct {
	Args  []string
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func readManifest(t *testing.T) map[string]resource {
	file := must(os.Open(filepath.Join(root, "deploy/kubernetes/onceward.yaml")))
	defer file.Close()
	byKind := map[string]resource{}
	for documents := yaml.NewDecoder(file); ; {
		var next resource
		err := documents.Decode(&next)
		if errors.Is(err, io.EOF) {
			return byKind
		}
		check(t, err)
		byKind[next.Kind] = next
	}
}

func TestTheManifestFitsTheBinary(t *testing.T) {
	t.Parallel()
	manifest := readManifest(t)
	settings, pod := manifest["ConfigMap"].Data, manifest["Deployment"].Spec.Template.Spec
	setup, worker := manifest["Job"].Spec.Template.Spec.Containers[0], pod.Containers[0]

	grace := time.Duration(pod.GraceSeconds) * time.Second
	if timeout := must(time.ParseDuration(settings["ONCEWARD_SHUTDOWN_TIMEOUT"])); grace <= timeout {
		t.Errorf("the grace period of %s is within the shutdown timeout of %s", grace, timeout)
	}
	for _, probe := range []probe{worker.Startup, worker.Liveness, worker.Readiness} {
		if port := worker.Ports[0]; probe.Get.Port != port.Name || settings["ONCEWARD_HTTP_ADDR"] != fmt.Sprint("0.0.0.0:", port.Number) {
			t.Errorf("the probe of %s does not reach ONCEWARD_HTTP_ADDR", probe.Get.Path)
		}
	}
	for _, c := range []container{setup, worker} {
		if !strings.HasPrefix(settings["ONCEWARD_KAFKA_CONFIG"], c.Mounts[0].Path+"/") {
			t.Errorf("%v has no volume for ONCEWARD_KAFKA_CONFIG", c.Args)
		}
	}

	settings["ONCEWARD_KAFKA_CONFIG"] = writeFile(t, "client.properties", "client.id=pod")
	var env []string
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	postgres := testenv.OwnPostgres(t)
	onceward := newInstalled(t, testenv.Build(t, "./cmd/onceward"), postgres.URL("postgres"), env...)
	command(t, onceward.cmd(setup.Args...))
	logs, stop := onceward.start(worker.Args...)
	awaitPage(t, logs, worker.Startup.Get.Path, "200 OK")
	awaitPage(t, logs, worker.Readiness.Get.Path, "200 OK")
	postgres.Crash()
	awaitPage(t, logs, worker.Readiness.Get.Path, "503")
	awaitPage(t, logs, worker.Liveness.Get.Path, "200 OK")
	stop(grace)
}
