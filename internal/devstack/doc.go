// Package devstack starts throwaway servers on loopback for the demo, the tests
// and the benchmarks: Postgres, an in-process broker, and Apache Kafka itself.
//
// No server outlives the process that started it, however that process ends.
// The context given to a function bounds that call, not the server's life.
// The package needs a Unix system with sh.
package devstack
