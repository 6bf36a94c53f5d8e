version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        # Where closing or removing can lose data, the code checks it.
        - (*os.File).Close
        - os.RemoveAll
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        audit-and-worktree-import-nothing-of-ours:
          files: ["${base-path}/audit/**", "${base-path}/worktree/**", "!$test"]
          list-mode: lax
          allow: [github.com/coppice/coppice/worktree/internal]
          deny:
            - pkg: github.com/coppice/coppice
        runner-is-below-its-faces:
          files: ["${base-path}/runner/**"]
          deny:
            - pkg: github.com/coppice/coppice/mcp
            - pkg: github.com/mark3labs/mcp-go
        nothing-in-runner-imports-the-facade:
          files: ["${base-path}/runner/*/**"]
          deny:
            - pkg: github.com/coppice/coppice/runner$
        the-faces-go-through-runner:
          files: ["${base-path}/mcp/**", "${base-path}/cmd/**", "!$test"]
          deny:
            - pkg: github.com/coppice/coppice/audit
            - pkg: github.com/coppice/coppice/worktree
        one-door-to-git:
          files: ["${base-path}/audit/**", "${base-path}/worktree/*.go", "${base-path}/mcp/**", "!$test"]
          deny:
            - pkg: os/exec
  exclusions:
    rules:
      - path: _test\.go
        linters: [noctx]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
