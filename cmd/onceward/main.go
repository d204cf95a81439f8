// Command onceward applies Kafka events to Postgres exactly once.
package main

import (
	"example.com/onceward/domain"
	"example.com/onceward/internal/cli"
)

func main() { cli.Main(domain.New()) }
