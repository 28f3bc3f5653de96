version: "2"
linters:
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      # Closing what was only read, and removing scratch files, cannot lose anything.
      # Writers are closed explicitly, and that error is checked.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (*os.File).Close
        - (*os.Root).Close
        - os.Remove
        - os.RemoveAll
    depguard:
      rules:
        artifact-is-pure:
          files: ["**/artifact/*.go", "!$test"]
          deny:
            - pkg: os
            - pkg: github.com/neutron/neutron/internal/git
        go-git-only-encodes:
          deny:
            - pkg: github.com/go-git/go-git/v5/storage
              desc: go-git ignores git's locks; refs, index and config go through git
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
