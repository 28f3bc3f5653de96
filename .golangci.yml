version: "2"
linters:
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      check-blank: true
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
        the-checker-is-pure:
          list-mode: strict
          files: ["**/verify/internal/landing/*.go", "!$test"]
          allow: [cmp, errors, fmt, maps, slices, strings, github.com/neutron/neutron/artifact]
        go-git-only-encodes:
          deny:
            - pkg: github.com/go-git/go-git/v5/storage
              desc: go-git ignores git's locks; refs, index and config go through git
  exclusions:
    # In the code that decides what may land and what is kept, an error may not be
    # assigned to _ or answered with nil. Elsewhere, and in tests, it may.
    rules:
      - path-except: &deciding '^(verify/|refs/|internal/ops/(push|sync|gc|blob_search)\w*\.go|cmd/neutron/hooks\w*\.go)'
        linters: [nilerr, nilnesserr]
      - path-except: *deciding
        linters: [errcheck]
        source: &blank '\b_\b[^=(]*=[^=]'
      - path: '_test\.go$'
        linters: [nilerr, nilnesserr]
      - path: '_test\.go$'
        linters: [errcheck]
        source: *blank
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
