version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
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
    forbidigo:
      forbid:
        - pattern: ^os\.MkdirAll$
          msg: use mkdir.All, which does not bring back a deleted state folder
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        audit-and-worktree-import-nothing-else-of-ours:
          files: ["${base-path}/audit/**", "${base-path}/worktree/**", "!$test"]
          list-mode: lax
          allow: [github.com/coppice/coppice/worktree]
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
          files: ["${base-path}/audit/**", "${base-path}/worktree/{*,pool/*,snapshot/*}.go", "${base-path}/mcp/**", "!$test"]
          deny:
            - pkg: os/exec
        only-tests-use-the-forge-mocks:
          files: ["!$test"]
          deny:
            - pkg: github.com/coppice/coppice/runner/forgemock
        only-tests-and-scripts-drive-a-browser:
          files: ["!$test", "!${base-path}/scripts/**"]
          deny:
            - pkg: github.com/chromedp
            - pkg: github.com/coppice/coppice/scripts
        only-the-facade-uses-fleet:
          files: ["${base-path}/runner/internal/**"]
          deny:
            - pkg: github.com/coppice/coppice/runner/internal/fleet
        no-search-of-path-at-start-up: # these import a clipboard package that does
          deny:
            - pkg: charm.land/bubbles/v2/list
            - pkg: charm.land/bubbles/v2/textarea
            - pkg: charm.land/bubbles/v2/textinput
        # Inside runner, in the rows of docs/architecture.md from the bottom up.
        leaves:
          files: ["${base-path}/runner/internal/{agentconfig,checkline,config,confine,forge,owncode,planfile,policy,poolworker,proc,queue,schema,secret,wake}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/coppice/coppice/runner/internal/config
            - github.com/coppice/coppice/runner/internal/proc
          deny:
            - pkg: github.com/coppice/coppice/runner/internal
        state-does-no-io:
          files: ["${base-path}/runner/internal/state/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/coppice/coppice/runner/internal/proc
            - github.com/coppice/coppice/runner/internal/queue
          deny:
            - pkg: github.com/coppice/coppice/runner/internal
            - pkg: os
            - pkg: net
            - pkg: syscall
        agents:
          files: ["${base-path}/runner/internal/{backend,transcript}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/coppice/coppice/runner/internal/agentconfig
            - github.com/coppice/coppice/runner/internal/backend
            - github.com/coppice/coppice/runner/internal/config
            - github.com/coppice/coppice/runner/internal/policy
            - github.com/coppice/coppice/runner/internal/proc
            - github.com/coppice/coppice/runner/internal/secret
            - github.com/coppice/coppice/runner/internal/store
          deny:
            - pkg: github.com/coppice/coppice/runner/internal
        store:
          files: ["${base-path}/runner/internal/store/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/coppice/coppice/runner/internal/config
            - github.com/coppice/coppice/runner/internal/queue
            - github.com/coppice/coppice/runner/internal/state
            - github.com/coppice/coppice/runner/internal/transcript
          deny:
            - pkg: github.com/coppice/coppice/runner/internal
        parts:
          files: ["${base-path}/runner/internal/{batch,control,landing,notify,project,propose,recipe,workspace}/**", "!$test"]
          deny:
            - pkg: github.com/coppice/coppice/runner/internal/cleanup
            - pkg: github.com/coppice/coppice/runner/internal/diff
            - pkg: github.com/coppice/coppice/runner/internal/health
            - pkg: github.com/coppice/coppice/runner/internal/lookup
            - pkg: github.com/coppice/coppice/runner/internal/merge
            - pkg: github.com/coppice/coppice/runner/internal/publish
            - pkg: github.com/coppice/coppice/runner/internal/revise
            - pkg: github.com/coppice/coppice/runner/internal/submit
            - pkg: github.com/coppice/coppice/runner/internal/supervisor
            - pkg: github.com/coppice/coppice/runner/internal/watch
            - pkg: github.com/coppice/coppice/runner/internal/workspace
        supervisor-and-lookup:
          files: ["${base-path}/runner/internal/{detached,health,lookup,supervisor}/**", "!$test"]
          deny:
            - pkg: github.com/coppice/coppice/runner/internal/cleanup
            - pkg: github.com/coppice/coppice/runner/internal/diff
            - pkg: github.com/coppice/coppice/runner/internal/health
            - pkg: github.com/coppice/coppice/runner/internal/merge
            - pkg: github.com/coppice/coppice/runner/internal/publish
            - pkg: github.com/coppice/coppice/runner/internal/revise
            - pkg: github.com/coppice/coppice/runner/internal/submit
            - pkg: github.com/coppice/coppice/runner/internal/watch
        only-merge-and-revise-use-other-calls:
          files: ["${base-path}/runner/internal/{cleanup,diff,submit,watch}/**", "!$test"]
          deny:
            - pkg: github.com/coppice/coppice/runner/internal/cleanup
            - pkg: github.com/coppice/coppice/runner/internal/diff
            - pkg: github.com/coppice/coppice/runner/internal/merge
            - pkg: github.com/coppice/coppice/runner/internal/publish
            - pkg: github.com/coppice/coppice/runner/internal/revise
            - pkg: github.com/coppice/coppice/runner/internal/submit
            - pkg: github.com/coppice/coppice/runner/internal/watch
  exclusions:
    rules:
      - path: _test\.go
        linters: [noctx, forbidigo]
      - path: ^(cmd|scripts)/
        linters: [forbidigo]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
