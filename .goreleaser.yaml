# scripts/release runs this.
version: 2
project_name: coppice
dist: .tools/dist

before:
  hooks:
    - sh -c 'rm -rf .tools/extras && mkdir -p .tools/extras/completions .tools/extras/man'
    - sh -c 'for shell in bash zsh fish; do go run ./cmd/coppice completion $shell >.tools/extras/completions/coppice.$shell || exit; done'
    - sh -c 'go run ./cmd/coppice completion powershell >.tools/extras/completions/coppice.ps1'
    - go run ./cmd/coppice/internal/manpages .tools/extras/man

builds:
  - main: ./cmd/coppice
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/coppice/coppice/cmd/coppice/internal/cli.released=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs
      - { src: .tools/extras/completions/*, dst: completions, strip_parent: true }
      - { src: .tools/extras/man/*, dst: man, strip_parent: true }

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  disable: true
