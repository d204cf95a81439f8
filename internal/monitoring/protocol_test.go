package monitoring

import (
	"strings"
	"testing"
)

func TestTracingIsOffUnlessSet(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 "
	for _, c := range []struct{ variables, protocol, fault string }{
		{"", "", ""},
		{"SERVICE_NAME=books TRACES_SAMPLER=always_on", "", ""},
		{endpoint, overHTTP, ""},
		{"EXPORTER_OTLP_TRACES_ENDPOINT=https://127.0.0.1/v1/traces", overHTTP, ""},
		{"TRACES_EXPORTER=OTLP", overHTTP, ""},
		{endpoint + "SDK_DISABLED=TRUE", "", ""},
		{endpoint + "TRACES_EXPORTER=none", "", ""},
		{endpoint + "EXPORTER_OTLP_PROTOCOL=grpc", overGRPC, ""},
		{endpoint + "EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf", overHTTP, ""},
		{endpoint + "EXPORTER_OTLP_PROTOCOL=http/json", "", "OTEL_EXPORTER_OTLP_PROTOCOL"},
		{"TRACES_EXPORTER=zipkin", "", "OTEL_TRACES_EXPORTER"},
		{"EXPORTER_OTLP_ENDPOINT=localhost:4318", "", "must be a URL"},
	} {
		env := map[string]string{}
		for variable := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(variable, "=")
			env["OTEL_"+name] = value
		}
		protocol, err := chooseProtocol(func(name string) string { return env[name] })
		if protocol != c.protocol || (err == nil) != (c.fault == "") || (err != nil && !strings.Contains(err.Error(), c.fault)) {
			t.Errorf("%s: got %q, %v", c.variables, protocol, err)
		}
	}
}
