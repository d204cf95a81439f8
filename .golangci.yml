version: "2"

run:
  timeout: 10m
  build-tags:
    - browser
    - production
    - prometheus
    - realkafka

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - rowserrcheck
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        engine-knows-no-domain:
          files: ["**/worker/**", "**/store/**", "!**/domain/**", "!**/bench/**"]
          deny:
            - pkg: example.com/onceward/domain
              desc: a fork replaces the domain, so the engine and its tests must not need it
    errcheck:
      check-type-assertions: true
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets:
      - std-error-handling # Close, Flush, Print and os.Remove
    rules:
      # Closing a connection, and rolling back what may have committed.
      - linters: [errcheck]
        source: 'defer .*\.(Close|Rollback)\('
      # In a test, a wrong type may as well panic.
      - linters: [errcheck]
        path: _test\.go
        text: Error return value is not checked
        source: '\.\([\w*.\[\]]+\)'

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [example.com/onceward]
  exclusions:
    generated: strict

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
