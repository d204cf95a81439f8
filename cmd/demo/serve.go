package main

import (
	"context"
	"fmt"

	"example.com/onceward/internal/console"
)

// serve keeps everything up, with a console, until the context ends.
func (d *demo) serve(ctx context.Context) error {
	site, err := console.Listen("127.0.0.1:0", console.Options{Admin: d.operator, Service: d.service, Group: d.config.Group, Logger: d.config.Logger})
	if err != nil {
		return err
	}
	fmt.Fprintln(d.out)
	site.Access().Print(d.out)
	fmt.Fprintf(d.out, `
Everything stays up until Ctrl-C, which deletes the data. To use the command line, in another terminal:

export ONCEWARD_DATABASE_URL='%s'
export ONCEWARD_BROKERS=%s
export ONCEWARD_TOPICS=%s
export ONCEWARD_GROUP=%s

go run ./cmd/onceward dlq summary
kcat -C -e -b "$ONCEWARD_BROKERS" -t %s
`, d.config.DatabaseURL, d.config.Kafka.Brokers, d.spec.Topic, d.config.Group, d.config.DLQTopicOf(d.spec.Topic))
	return site.Serve(ctx)
}
